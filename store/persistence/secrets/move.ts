// Moves what was spent under clear keys to the counters of their digests. Any number of processes may do so at once.
import { groupBy } from '../../../config/collections.ts';
import type { Rule } from '../../../config/rule.ts';
import type { Store } from '../../client/store.ts';
import { counterIdOf, hashOf } from '../../counters/counter-key.ts';
import { counterKeys, requestFor } from '../../counters/request.ts';
import { RuleCounters } from '../../counters/rule-counters.ts';
import { KEY } from '../../keys.ts';
import { hasLegacyProcesses } from '../../nodes/legacy.ts';
import { decodeCounters, encodeCounters, type SavedCounter } from '../encoding.ts';
import { earlierFormsOf, unclaimedOf, withAuxiliaries } from '../ledgers.ts';
import { digestKeyOf, hashInKey } from './clear-keys.ts';
import { msUntilDigests, withCounters } from './switch.ts';

const MOVER_LOCK_MS = 3000;

/** Moves the counters of one earlier form of a rule with `secrets`. */
class CounterMover {
  readonly #store: Store;
  readonly #digests: RuleCounters;
  readonly #clear: RuleCounters;
  readonly #unclaimed: RuleCounters;

  constructor(store: Store, rule: Rule, from: Rule) {
    const countersOf = (variant: Rule) => new RuleCounters(variant, store.partitions.length, !rule.auxiliary);
    this.#store = store;
    this.#digests = countersOf(rule);
    this.#clear = countersOf(from);
    this.#unclaimed = countersOf(unclaimedOf(rule));
  }

  /** Moves every counter of a partition. Yields before each batch. */
  async *moveAll(partition: number): AsyncGenerator {
    const [keys, request] = [counterKeys(this.#store, partition), requestFor(this.#clear.shards[0], [])];
    for (let done: Buffer | '' = ''; ; ) {
      const batch: [Buffer, Buffer] | null = await this.#store.runBinary('secrets/take', keys, [request, done]);
      if (!batch) return;
      yield;
      await this.#deliver(partition, ...batch);
      [done] = batch;
    }
  }

  /** Moves one counter ahead of the rest. Without `inClear`, looks only among those whose key was cut short. */
  async moveOne(keyUnder: KeyUnder, inClear: boolean): Promise<void> {
    const [clearKey, digestKey] = [keyUnder(this.#clear.rule), keyUnder(this.#digests.rule)];
    const hash = this.#clear.rule.per.length > 1 ? hashInKey(clearKey) : undefined;
    if (inClear) await this.#take(this.#clear, clearKey, digestKey);
    if (hash) await this.#take(this.#unclaimed, hash, digestKey);
  }

  async #take(from: RuleCounters, key: string, digestKey: string): Promise<void> {
    const hash = hashOf(key);
    for (const shard of from.shards) {
      const partition = from.partitionOf(hash, shard.number);
      const request = requestFor(shard, [{ key, hash, wanted: 0, number: 0 }]);
      const keys = counterKeys(this.#store, partition);
      const [state, serial, batch] = await this.#store.runBinary<[Buffer, Buffer, Buffer | null]>(
        'secrets/take-one',
        keys,
        [request],
      );
      if (state.length > 0)
        await this.#add(this.#digests, [{ key: Buffer.from(digestKey), shard: shard.number, state }]);
      else if (batch) await this.#deliver(partition, serial, batch);
    }
  }

  async #deliver(partition: number, serial: Buffer, batch: Buffer): Promise<void> {
    const [named, unnamed]: [SavedCounter[], SavedCounter[]] = [[], []];
    for (const counter of decodeCounters(batch, this.#clear, partition)) {
      if (counter.state.length === 0) continue;
      const clearKey = counter.key.toString();
      const key = digestKeyOf(this.#digests.rule, clearKey, this.#clear.rule);
      (key === undefined ? unnamed : named).push({ ...counter, key: Buffer.from(key ?? hashInKey(clearKey) ?? '') });
    }
    const source = `${partition}:${this.#clear.id}`;
    await Promise.all([
      this.#add(this.#digests, named, source, serial),
      this.#add(this.#unclaimed, unnamed, source, serial),
    ]);
  }

  async #add(
    to: RuleCounters,
    counters: SavedCounter[],
    ...batch: [] | [source: string, serial: Buffer]
  ): Promise<void> {
    const byPartition = groupBy(counters, ({ key, shard }) => to.partitionOf(hashOf(key.toString()), shard));
    const calls = [...byPartition].map(([partition, share]) =>
      this.#store.run('secrets/add', counterKeys(this.#store, partition), [...encodeCounters(to, share), ...batch]),
    );
    await Promise.all(calls);
  }
}

/** A request's key under one form of its rule. */
type KeyUnder = (form: Rule) => string;

/** Moves one key's counter, overrides and bans ahead of the rest. See `CounterMover.moveOne`. */
export type KeyMover = (keyUnder: KeyUnder, inClear: boolean) => Promise<unknown>;

export function keyMoverOf(store: Store, rule: Rule): KeyMover {
  const movers = withAuxiliaries(rule).flatMap((each) =>
    earlierFormsOf(each).map((from) => new CounterMover(store, each, from)),
  );
  return (...key) => Promise.all(movers.map((mover) => mover.moveOne(...key)));
}

/** `moving`: another process is at it. `blocked`: a process of 0.1 may still be counting under clear keys. */
export type MoveResult = 'done' | 'moving' | 'blocked';

/** `rules` have `secrets`. `throwIfStopped` is called between batches. */
export async function moveClearCounters(
  store: Store,
  rules: Rule[],
  throwIfStopped = (): void => {},
): Promise<MoveResult> {
  if ((await msUntilDigests(store, rules)) > 0) return 'blocked';
  const all = rules.flatMap(withAuxiliaries);
  const ids = (await withCounters(store, all.flatMap(earlierFormsOf))).map((rule) => counterIdOf(rule));
  if (ids.length === 0) return 'done';
  if (await hasLegacyProcesses(store)) return 'blocked';
  const movers = all.flatMap((rule) =>
    earlierFormsOf(rule).flatMap((from) =>
      ids.includes(counterIdOf(from)) ? new CounterMover(store, rule, from) : [],
    ),
  );
  // The lock only saves a large fleet from sending every batch many times.
  const lock = store.key(KEY.digestsMover);
  let held = false;
  try {
    for (const mover of movers) {
      for (const partition of store.partitions) {
        for await (const _ of mover.moveAll(partition)) {
          throwIfStopped();
          held ||= (await store.redis.set(lock, '', 'PX', MOVER_LOCK_MS, 'NX')) !== null;
          if (!held) return 'moving';
          await store.redis.pexpire(lock, MOVER_LOCK_MS);
        }
      }
    }
    return 'done';
  } finally {
    if (held) await store.redis.del(lock);
  }
}
