import { Protocol } from '../store/counters/protocol.ts';
import type { Claim, LimitSource } from './claim.ts';
import type { CounterStore } from './counter-store.ts';

/** Where a key stands with one rule. */
export interface RuleUsage {
  rule: string;
  /** Infinity for `unlimited`, and so is `remaining`. */
  limit: number;
  used: number;
  remaining: number;
  /** How long until nothing spent so far counts any more. */
  resetMs: number;
  /** Only while the key is banned. */
  bannedForMs?: number;
  /** Only while an override that was set at run time applies, and has an end. */
  overrideForMs?: number;
  /** Only when Redis could not be asked, so that these are this process's own figures. */
  degraded?: true;
  /** The setting that gives the limit. Not enumerable. */
  readonly source: LimitSource | 'override';
}

/** Looks at every shard of a claim's counter, on its own, so that no other rule's ban can cut the look short. */
export async function usageOf(claim: Claim, store: CounterStore): Promise<RuleUsage> {
  const shards = claim.state.counters.shards.map((_, shard) => {
    const look = claim.forAmount(0);
    look.moveToShard(shard);
    look.edit().onlyShard = true;
    return look;
  });
  await Promise.all(shards.map((look) => store.decide([look], 0, undefined)));
  const [{ reading }] = shards as [Claim];
  const { limit, overrideForMs, bannedForMs, degraded } = reading;
  // Without Redis all shards have one stand-in.
  const sum = (part: (look: Claim) => number): number =>
    (degraded ? shards.slice(0, 1) : shards).reduce((total, look) => total + part(look), 0);
  const used = sum((look) => look.used);
  const usage = {
    rule: claim.state.rule.name,
    limit,
    used: Math.max(0, Math.ceil(used - Protocol.EPSILON)),
    remaining:
      bannedForMs > 0 ? 0 : Math.max(0, Math.floor(sum((look) => look.reading.capacity) - used + Protocol.EPSILON)),
    resetMs: Math.max(0, ...shards.map((look) => Math.ceil(look.clearMs - Protocol.EPSILON))),
    ...(bannedForMs > 0 && { bannedForMs: Math.ceil(bannedForMs) }),
    ...(overrideForMs > 0 && Number.isFinite(overrideForMs) && { overrideForMs: Math.ceil(overrideForMs) }),
    ...(degraded && { degraded }),
  };
  return Object.defineProperty(usage, 'source', {
    value: overrideForMs > 0 ? 'override' : claim.options.limitSource,
  }) as RuleUsage;
}
