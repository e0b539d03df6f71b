// Reads changed counters out of Redis. Each table of counters has a journal, which lists those changed since their last save.
import type { Store } from '../client/store.ts';
import { counterKeys, requestFor } from '../counters/request.ts';
import type { RuleCounters } from '../counters/rule-counters.ts';
import { decodeCounters, overrideOf, type SavedCounter } from './encoding.ts';

const IDS_PER_CALL = 100;

/** A counter that has used this share of its capacity is among the first to be restored. */
const EXHAUSTED_SHARE = 0.9;

export type ChangedCounter = SavedCounter & { exhausted: boolean };

/** One of a rule's tables in one partition, and how many entries its journal held when it was listed. */
export interface Journal {
  ledger: RuleCounters;
  table: string;
  bits: number;
  entries: number;
}

export async function listJournals(store: Store, partition: number, rules: RuleCounters[]): Promise<Journal[]> {
  const journals: Journal[] = [];
  for (let from = 0; from < rules.length; from += IDS_PER_CALL) {
    const byId = new Map(rules.slice(from, from + IDS_PER_CALL).map((ledger) => [ledger.id, ledger]));
    const keys = counterKeys(store, partition);
    const tables = await store.run<[string, string, number, number][]>('saved/list-tables', keys, [...byId.keys()]);
    for (const [id, table, bits, entries] of tables) {
      journals.push({ ledger: byId.get(id) as RuleCounters, table, bits, entries });
    }
  }
  return journals;
}

/** Lists all of a table's counters in its journal. Yields between calls, so that the caller can stop. */
export async function* relist(store: Store, partition: number, { ledger, table, bits }: Journal): AsyncGenerator {
  for (let hash = 0; hash < 2 ** bits; hash++) {
    let cursor = '0';
    do {
      const args = [ledger.id, table, bits, hash, cursor];
      cursor = await store.run<string>('saved/relist', counterKeys(store, partition), args);
      yield;
    } while (cursor !== '0');
  }
}

const NOT_RESTORED = 'Redis has lost counters that must be restored before any is saved';

/** One pass over a partition's journals. What it read stays in them until it is acknowledged. */
export class JournalReading {
  readonly serial: number;
  readonly #store: Store;
  readonly #partition: number;
  /** How far each journal was read: whole entries, and bytes of the next. */
  readonly #places = new Map<Journal, { entry: number; byte: number }>();

  /** `committed` is the last serial that the database holds. Rejects unless the partition was restored from it. */
  static async begin(store: Store, partition: number, databaseId: string, committed: number): Promise<JournalReading> {
    const serial = await store.run<number | null>('saved/begin-save', counterKeys(store, partition), [
      databaseId,
      committed,
    ]);
    if (serial === null) throw new Error(NOT_RESTORED);
    return new JournalReading(store, partition, serial);
  }

  private constructor(store: Store, partition: number, serial: number) {
    this.#store = store;
    this.#partition = partition;
    this.serial = serial;
  }

  entriesRead(journal: Journal): number {
    return this.#places.get(journal)?.entry ?? 0;
  }

  /** The journal's next few counters, and when they stop mattering. */
  async read(journal: Journal): Promise<{ counters: ChangedCounter[]; expiresAtMs: number }> {
    const { ledger, table, entries } = journal;
    const place = this.#places.get(journal) ?? { entry: 0, byte: 0 };
    const reply = await this.#store.runBinary<[number, number, number, Buffer, Buffer] | null>(
      'saved/read-journal',
      counterKeys(this.#store, this.#partition),
      [requestFor(ledger.shards[0], []), this.serial, table, place.entry, place.byte, entries],
    );
    if (!reply) throw new Error(NOT_RESTORED);
    const [entry, byte, expiresAtMs, bytes, amounts] = reply;
    // A negative byte means that the journal has fewer entries than when it was listed.
    if (byte < 0) journal.entries = entry;
    this.#places.set(journal, { entry, byte });
    // `amounts` is doubles: the rule's limit and capacity, then what each counter has used.
    const [limit, capacity] = [amounts.readDoubleLE(0), amounts.readDoubleLE(8)];
    const counters = decodeCounters(bytes, ledger, this.#partition).map(({ key, shard, state, index }) => {
      const own = overrideOf(ledger.rule, key.toString());
      const full = own === undefined ? capacity : own * (limit > 0 ? capacity / limit : 1);
      const used = amounts.readDoubleLE(16 + 8 * index);
      return { key, shard, state, exhausted: used > 0 && used >= EXHAUSTED_SHARE * full };
    });
    return { counters, expiresAtMs };
  }

  /** Call it once SQL has committed. Rejects when another reading has begun since. */
  async acknowledge(): Promise<void> {
    const read = [...this.#places].flatMap(([{ ledger, table }, { entry }]) => [ledger.id, table, entry]);
    const keys = counterKeys(this.#store, this.#partition);
    const done = await this.#store.run<number>('saved/acknowledge', keys, [this.serial, ...read]);
    if (!done) throw new Error('Redis was emptied, or another daemon began saving');
  }
}
