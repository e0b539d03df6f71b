import type { Rule } from '../config/rule.ts';
import type { Ask, Once, Step } from './ask.ts';
import type { Batch } from './batch.ts';
import { hashOf, keyOfValues } from './counter-key.ts';
import { RuleMeters } from './meter.ts';
import { counterKeys, requestFor } from './request.ts';
import type { Store } from './store.ts';

/** One partition's counters. */
export class Counters {
  readonly #store: Store;
  readonly #keys: string[];

  constructor(store: Store, partition: number) {
    this.#store = store;
    this.#keys = counterKeys(store, partition);
  }

  /** Resolves to the reply that `batch.decode` reads. */
  decide<A extends Ask>(batch: Batch<A>, deadlineMs: number): Promise<Buffer> {
    return this.#store.runBinary('decide', this.#keys, batch.encode(deadlineMs));
  }

  /** `atMs` is the meter's clock when the amount was spent. */
  async refund({ meter, key, hash }: Step, amount: number, atMs: number, once?: Once): Promise<void> {
    const request = requestFor(meter, [{ key, hash, number: 0 }], [amount, atMs]);
    await this.#store.run('refund', this.#keys, once ? [request, once.id, once.keepMs] : [request]);
  }
}

/** Empties the counter of these values of the rule's `per` attributes, spelled as the limiter spells them. */
export async function resetCounter(store: Store, rule: Rule, values: (string | undefined)[]): Promise<void> {
  const meters = new RuleMeters(rule, store.partitions.length, true);
  const key = keyOfValues(values);
  const hash = hashOf(key);
  const resets = Array.from({ length: meters.shards }, (_, shard) => {
    const request = requestFor(meters.meter(shard), [{ key, hash, number: 0 }]);
    return store.run('reset', counterKeys(store, meters.partitionOf(hash, shard)), [request]);
  });
  await Promise.all(resets);
}
