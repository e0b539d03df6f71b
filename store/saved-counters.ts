// Counters on their way to SQL and back. Only rules whose window is a minute or more keep a journal of changes.
import { randomUUID } from 'node:crypto';
import type { Rule } from '../config/rule.ts';
import { hashOf, keyOfValue } from './counter-key.ts';
import { type Meter, RuleMeters } from './meter.ts';
import { type Cell, counterKeys, finishRequest, requestFor, writeCells } from './request.ts';
import type { Store } from './store.ts';

export interface SavedCounter {
  /** `counterIdOf` its rule. */
  counterId: string;
  shard: number;
  /** Well-formed text of at most 240 bytes. */
  key: string;
  /** In the algorithm's own format, with absolute times. Empty for a counter that was reset. */
  state: Buffer;
}

export interface ChangedPage {
  counters: SavedCounter[];
  /** When they were read, and when they stop mattering, on Redis's clock. */
  atMs: number;
  expiresAtMs: number;
  /** Call once they are saved. Until then, the next read gives the same counters with their latest state. */
  acknowledge(): Promise<void>;
}

const JOURNALED_WINDOW_MS = 60_000;

/** The rules whose counters are saved, by counter id. */
export function savedRulesOf(store: Store, rules: Rule[]): Map<string, RuleMeters> {
  const saved = rules.filter((rule) => rule.windowMs >= JOURNALED_WINDOW_MS);
  return new Map(
    saved.map((rule) => new RuleMeters(rule, store.partitions.length, true)).map((each) => [each.id, each]),
  );
}

/** The next page of a rule's changed counters in one partition; undefined when there is none. */
export async function readChanged(
  store: Store,
  meters: RuleMeters,
  partition: number,
): Promise<ChangedPage | undefined> {
  const shards = Array.from({ length: meters.shards }, (_, each) => each);
  const shard = shards.find((each) => meters.partitionOf(partition, each) === partition);
  if (shard === undefined) return undefined;
  const ticket = randomUUID();
  const args = [requestFor(meters.meter(shard), []), ticket];
  const reply = await store.runBinary<[number, number, ...Buffer[]] | null>(
    'read-journal',
    counterKeys(store, partition),
    args,
  );
  if (!reply) return undefined;
  const [atMs, expiresAtMs, ...pairs] = reply;
  const counters: SavedCounter[] = [];
  for (let i = 0; i < pairs.length; i += 2) {
    counters.push({ counterId: meters.id, shard, key: String(pairs[i]), state: pairs[i + 1] as Buffer });
  }
  const pending = store.keyIn(partition, `${meters.id}:pending`);
  return { counters, atMs, expiresAtMs, acknowledge: () => store.run('ack-journal', [pending], [ticket]) };
}

/** Where a saved counter belongs now, which need not be where it was: Redis may have become a cluster. */
export function partitionOfSaved(meters: RuleMeters, { key, shard }: SavedCounter): number {
  return meters.partitionOf(hashOf(key), shard % meters.shards);
}

/** '' in a partition that no restore has touched since it was last emptied. */
export async function readRestoreCursor(store: Store, partition: number): Promise<string> {
  return (await store.redis.get(store.keyIn(partition, 'restored'))) ?? '';
}

/**
 * Adds up to 500 distinct saved counters of at most 100 rules to one partition's, and moves its cursor from `from`
 * to `to`. Resolves to false, having done nothing, when the cursor is not `from`.
 */
export async function mergeSaved(
  store: Store,
  partition: number,
  rules: Map<string, RuleMeters>,
  counters: SavedCounter[],
  { from, to }: { from: string; to: string },
): Promise<boolean> {
  const byMeter = new Map<Meter, (Cell & { state: Buffer })[]>();
  for (const { counterId, shard, key, state } of counters) {
    const meters = rules.get(counterId);
    if (!meters) continue;
    const override = meters.rule.overrides.find(([value]) => keyOfValue(value) === key)?.[1];
    const meter = meters.meter(shard % meters.shards, override);
    const cell = { key, hash: hashOf(key), number: 0, state };
    byMeter.get(meter)?.push(cell) ?? byMeter.set(meter, [cell]);
  }
  writeCells(
    Number.POSITIVE_INFINITY,
    [...byMeter].map(([meter, cells]) => ({ meter, cells })),
  );
  const request = finishRequest();
  const states = [...byMeter.values()].flat().sort((a, b) => a.number - b.number);
  const keys = [...counterKeys(store, partition), store.keyIn(partition, 'restored')];
  return (await store.run('merge-counters', keys, [request, from, to, ...states.map((cell) => cell.state)])) === 1;
}
