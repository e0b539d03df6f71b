// A check whose rules cannot share one script call, because they live in different slots of a cluster or are too many.

import { performance } from '../../store/client/timers.ts';
import { hashOf } from '../../store/counters/counter-key.ts';
import { type Delivery, type IdempotencyKey, MAX_STEPS, NOT_SENT } from '../../store/counters/operation.ts';
import type { Claim } from '../claim.ts';
import type { Decision } from '../decision.ts';
import type { Fallback } from '../memory/fallback.ts';
import { PendingCheck } from '../pending-check.ts';
import type { Batcher } from './batcher.ts';

const rateOf = ({ state: { rule } }: Claim): number => rule.limit / rule.windowMs;
const isSharded = ({ state }: Claim): boolean => state.counters.shards.length > 1;

/**
 * Splits claims into stages that one script call can each decide. Per-key rules and low limits come first: they refuse
 * most often, and a refusal in the first stage has nothing to give back.
 */
export function stagesOf(claims: readonly Claim[]): Claim[][] {
  const stages: Claim[][] = [];
  const shared = (claim: Claim): number => Number(claim.state.rule.per.length === 0);
  for (const claim of claims.toSorted((a, b) => shared(a) - shared(b) || rateOf(a) - rateOf(b))) {
    const takes = (stage: Claim[]): boolean =>
      stage[0]?.partition === claim.partition && !isSharded(stage[0]) && stage.length < MAX_STEPS;
    const stage = isSharded(claim) ? undefined : stages.find(takes);
    if (stage) stage.push(claim);
    else stages.push([claim]);
  }
  return stages;
}

/** Decides the stages of one check. */
export class StagedCheck {
  /** True when the last stage that Redis decided had seen its id before. */
  repeated = false;
  readonly #batchers: Batcher[];
  readonly #fallback: Fallback;
  readonly #idempotency: IdempotencyKey | undefined;
  #timedOut = false;

  constructor(batchers: Batcher[], fallback: Fallback, idempotency: IdempotencyKey | undefined) {
    this.#batchers = batchers;
    this.#fallback = fallback;
    this.#idempotency = idempotency;
  }

  /** A sharded rule refuses only when every shard that answers does, and falls back only when none answers. */
  async decide(stage: Claim[], counts: number): Promise<Decision> {
    const claim = stage[0] as Claim;
    const { state } = claim;
    const shards = claim.options.onlyShard ? 1 : state.counters.shards.length;
    const key = this.#idempotency && { ...this.#idempotency, id: `${this.#idempotency.id}:${state.rule.name}:stage` };
    const askedAtMs = performance.now();
    // A check with an id must visit shards in the same order wherever it is asked again.
    const start = key ? hashOf(key.id) : state.nextShard();
    let refusal: Decision | undefined;
    let failure = { shard: claim.shard.number, delivery: NOT_SENT };
    for (let i = 0; i < shards && !this.#timedOut; i++) {
      if (shards > 1) claim.moveToShard((start + i) % shards);
      const answer = await this.#ask(stage, counts, key);
      if ('serial' in answer) {
        failure = { shard: claim.shard.number, delivery: answer };
        // With an id, a shard that could not be asked may be the one that has charged it.
        if (!key) continue;
        refusal = undefined;
        break;
      }
      if (answer.allowed) return answer;
      if (!refusal || answer.retryAfterMs < refusal.retryAfterMs) refusal = answer;
    }
    if (refusal && shards > 1 && !key) state.refusals.set(claim, refusal, refusal.retryAfterMs - 1, askedAtMs);
    if (refusal) return refusal;
    claim.moveToShard(failure.shard);
    return this.#fallback.decide(stage, key, failure.delivery);
  }

  /** Resolves to the Delivery when Redis could not be asked. */
  async #ask(stage: Claim[], counts: number, key: IdempotencyKey | undefined): Promise<Decision | Delivery> {
    const batcher = this.#batchers[(stage[0] as Claim).partition] as Batcher;
    const waits = batcher.up;
    const check = new PendingCheck<Delivery>(stage, counts, key, (_, delivery) => {
      // A check waits out one silence, not one for each stage.
      this.#timedOut ||= waits;
      return delivery;
    });
    const answering = check.result();
    batcher.add(check);
    const answer = await answering;
    if ('allowed' in answer) this.repeated = check.repeated;
    return answer;
  }
}
