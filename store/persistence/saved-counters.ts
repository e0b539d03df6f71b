// Puts saved counters back into Redis. Each partition has a marker (lua/saved/marker.lua) that says how far that has got.
import { pairsOf } from '../../config/collections.ts';
import type { Store } from '../client/store.ts';
import { counterKeys } from '../counters/request.ts';
import type { RuleCounters } from '../counters/rule-counters.ts';
import { encodeCounters, type SavedCounter } from './encoding.ts';

/** A cursor starts with this when Redis was emptied, so that saved counters are added to what was spent since. */
const ADD = 'a';
/** The cursor of a finished restore. */
const DONE = '.';
// Decisions wait while a script runs.
const COUNTERS_PER_CALL = 100;
const BYTES_PER_CALL = 8192;
const INTERRUPTED = 'Redis was emptied again, or another daemon took over the restore';

/** What a database knows of its own saves. A serial is the time of a save, and rises with each. */
export interface SavedSerials {
  /** A random name. */
  databaseId: string;
  /** By partition: the last save. */
  serials: Record<number, number>;
  /** For a partition whose counters it is still copying from Redis: the last save before that. */
  incomplete?: Record<number, number>;
}

/** What a partition of Redis knows of its own saves. */
export interface Marker {
  /** The database that it was last saved in or restored from. */
  databaseId: string | null;
  serial: number;
  /** The version of the rules whose counters are all restored. */
  ready: string | null;
  /** Redis lacks whatever was saved between these two serials. */
  restoredSerial: number;
  adoptedSerial: number;
  unsavedResets: number;
}

export async function readMarker(store: Store, partition: number): Promise<Marker> {
  type Text = string | null;
  const keys = counterKeys(store, partition);
  const [databaseId, serial, ready, restored, adopted, unsavedResets] = await store.run<
    [Text, Text, Text, Text, Text, number]
  >('saved/look', keys, []);
  return {
    databaseId,
    serial: Number(serial),
    ready,
    restoredSerial: Number(restored),
    adoptedSerial: Number(adopted),
    unsavedResets,
  };
}

/** True when Redis was restored from another database, or an old dump, and this one holds a later save than that. */
export function isAheadOf(marker: Marker, { databaseId, serials }: SavedSerials, partition: number): boolean {
  const serial = serials[partition] ?? 0;
  if (marker.databaseId === null || marker.databaseId === databaseId) return false;
  return serial > marker.serial || (serial > marker.restoredSerial && serial < marker.adoptedSerial);
}

/** Where a counter comes in a restore: the exhausted ones first, because `!` sorts before `:`, each part by key. */
const positionOf = (key: Buffer, exhausted: boolean): Buffer =>
  Buffer.concat([Buffer.from(exhausted ? '!' : ':'), key]);

/** The restore of one rule's counters in one partition. It resumes where an interrupted one stopped. */
export class LedgerRestore {
  readonly partition: number;
  readonly #store: Store;
  readonly #ledger: RuleCounters;
  /** Redis has the counters that were saved before this serial. */
  readonly #fromSerial: number;
  /** Where an earlier restore stopped. */
  readonly #start: Buffer;
  #cursor: Buffer;

  constructor(store: Store, partition: number, ledger: RuleCounters, cursor: Buffer, fromSerial: number) {
    this.partition = partition;
    this.#store = store;
    this.#ledger = ledger;
    this.#cursor = cursor;
    this.#start = cursor.subarray(1);
    this.#fromSerial = cursor.toString('latin1', 0, 1) === ADD ? 0 : fromSerial;
  }

  /** True when Redis still needs the counter of this key that was saved under this serial. */
  wants(key: Buffer, serial: number, exhausted: boolean): boolean {
    return (
      serial >= this.#fromSerial && (this.#start.length === 0 || positionOf(key, exhausted).compare(this.#start) > 0)
    );
  }

  async merge(counters: SavedCounter[], exhausted: boolean): Promise<void> {
    let chunk: SavedCounter[] = [];
    let bytes = 0;
    for (const [index, counter] of counters.entries()) {
      chunk.push(counter);
      bytes += counter.state.length;
      if (chunk.length < COUNTERS_PER_CALL && bytes < BYTES_PER_CALL && index < counters.length - 1) continue;
      await this.#send(chunk, Buffer.concat([this.#cursor.subarray(0, 1), positionOf(counter.key, exhausted)]));
      [chunk, bytes] = [[], 0];
    }
  }

  finish(): Promise<void> {
    return this.#send([], Buffer.from(DONE));
  }

  async #send(counters: SavedCounter[], cursor: Buffer): Promise<void> {
    const [request, states] = encodeCounters(this.#ledger, counters);
    const args = [request, this.#ledger.id, this.#cursor, cursor, states];
    if (!(await this.#store.run('saved/merge', counterKeys(this.#store, this.partition), args)))
      throw new Error(INTERRUPTED);
    this.#cursor = cursor;
  }
}

export interface PartitionRestore {
  partition: number;
  /** True when the partition's counters have been saved in another database, so that this one lacks some. */
  foreign: boolean;
  /** Every later save has a higher one. */
  serial: number;
  /** Undefined for a ledger that is restored already. */
  restoreOf(ledger: RuleCounters): LedgerRestore | undefined;
  /** From here on the partition may be saved. */
  finish(ready: string, ledgers: RuleCounters[]): Promise<void>;
}

export async function beginRestore(store: Store, partition: number, saved: SavedSerials): Promise<PartitionRestore> {
  const { databaseId, serials, incomplete } = saved;
  const keys = counterKeys(store, partition);
  const committed = serials[partition] ?? 0;
  const ahead = isAheadOf(await readMarker(store, partition), saved, partition);
  const args = [databaseId, committed, incomplete?.[partition] ?? committed, Number(ahead)];
  const reply = await store.runBinary<Buffer[]>('saved/begin-restore', keys, args);
  const marker = new Map(pairsOf(reply).map(([field, value]) => [String(field), value]));
  return {
    partition,
    foreign: String(marker.get('database')) !== databaseId,
    serial: Number(String(marker.get('serial'))),
    restoreOf(ledger) {
      const cursor = marker.get(`at:${ledger.id}`) ?? Buffer.from(ADD);
      if (String(cursor) === DONE) return undefined;
      return new LedgerRestore(store, partition, ledger, cursor, Number(String(marker.get('since'))) || 0);
    },
    async finish(ready, ledgers) {
      const args = [databaseId, ready, ahead ? committed : 0, ...ledgers.map(({ id }) => id)];
      if (!(await store.run('saved/finish-restore', keys, args))) throw new Error(INTERRUPTED);
    },
  };
}
