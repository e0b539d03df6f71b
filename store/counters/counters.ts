import { randomBytes, randomInt } from 'node:crypto';
import { messageOf } from '../../config/errors.ts';
import type { Rule } from '../../config/rule.ts';
import type { Store } from '../client/store.ts';
import { bansOf, endedFailuresOf } from './auxiliary.ts';
import { Batch } from './batch.ts';
import { hashOf, keyOfValues } from './counter-key.ts';
import { Protocol, Reply } from './protocol.ts';
import { counterKeys, NO_RECEIPT, requestFor } from './request.ts';
import { RuleCounters } from './rule-counters.ts';

/** Limiters pick one of these fields at random for their receipts, so those of dead processes need no sweeping. */
const RECEIPT_FIELDS = 1024;

/** One limiter's way to one partition's counters. */
export class Counters {
  readonly #store: Store;
  readonly #keys: string[];
  readonly #decide: (request: Buffer, withSource: boolean) => Promise<Buffer | number>;
  readonly #receiptField = `:receipt:${randomInt(RECEIPT_FIELDS)}`;
  readonly #sender = randomBytes(Protocol.SENDER_CHARS).toString('base64url').slice(0, Protocol.SENDER_CHARS);
  #serial = 0;
  /** As of the last probe. Another limiter's receipt that is still there has written over none of ours since. */
  #receipts: string[] = [];

  constructor(store: Store, partition: number) {
    this.#store = store;
    this.#keys = counterKeys(store, partition);
    this.#decide = store.prepare('decide', this.#keys);
  }

  /** Defined while the connection is being checked after the process was frozen. */
  reconnecting(timeoutMs: number): Promise<void> | undefined {
    return this.#store.thaw.reconnecting(timeoutMs);
  }

  /**
   * Resolves to the reply that `batch.decode` reads, or to Redis's time if that was past the deadline. `unanswered` is
   * how many earlier batches are still on their way.
   */
  send(batch: Batch, nowMs: number, deadlineMs: number, unanswered: number): Promise<Buffer | number> {
    const serial = ++this.#serial;
    batch.delivery = { serial, ran: undefined };
    const receipt = { field: this.#receiptField, text: `${this.#sender}${serial};`, keep: unanswered };
    return this.#decide(batch.encode(nowMs, deadlineMs, receipt), batch.needsSource);
  }

  /** For a batch that nobody will ask after: it has no deadline, and leaves no receipt. */
  sendUntracked(batch: Batch, nowMs: number): Promise<Buffer> {
    const receipt = { ...NO_RECEIPT, field: this.#receiptField };
    return this.#store.runBinary('decide', this.#keys, [batch.encode(nowMs, Number.POSITIVE_INFINITY, receipt)]);
  }

  /**
   * Rejects where a batch would. Resolves to Redis's time, and whether it ran each of our unanswered batches. All count
   * as run when another limiter has written over the receipts, so that a batch in doubt is never charged twice.
   */
  async probe(): Promise<{ nowMs: number; ran: (serial: number) => boolean }> {
    const reply = await this.sendUntracked(new Batch(), 0);
    const receipts = reply.toString('latin1', Reply.bytes).split(';').filter(Boolean);
    const overwritten = receipts.some(
      (receipt) => !receipt.startsWith(this.#sender) && !this.#receipts.includes(receipt),
    );
    this.#receipts = receipts;
    const ran = (serial: number): boolean => overwritten || receipts.includes(this.#sender + serial);
    return { nowMs: Reply.decode(reply).nowMs, ran };
  }
}

/** The rule, when a script failed because a newer Headgate has stored it in a format that this one does not know. */
export function newerRuleOf(error: unknown): string | undefined {
  return /HEADGATE_UPGRADE: .* rule "([^"]+)"/.exec(messageOf(error))?.[1];
}

/**
 * Empties the counter of these values of the rule's `per` attributes, spelled as the limiter spells them, and lifts its
 * bans. Resolves to false when there was neither.
 */
export async function resetCounter(store: Store, rule: Rule, values: (string | undefined)[]): Promise<boolean> {
  const key = keyOfValues(values);
  const hash = hashOf(key);
  const resets = [rule, bansOf(rule) ?? [], endedFailuresOf(rule) ?? []].flat().flatMap((each) => {
    const counters = new RuleCounters(each, store.partitions.length, each === rule);
    return counters.shards.map((shard) => {
      const request = requestFor(shard, [{ key, hash, wanted: 0, number: 0 }]);
      return store.run<number>('reset', counterKeys(store, counters.partitionOf(hash, shard.number)), [request]);
    });
  });
  return (await Promise.all(resets)).includes(1);
}
