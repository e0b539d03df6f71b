import type { BatchCounter } from '../../store/counters/batch.ts';
import type { Reading, Step } from '../../store/counters/operation.ts';

/** What Redis last said of a counter. `atMs` is by `performance.now()`. */
export interface Seen {
  readonly used: number;
  readonly reading: Reading;
  readonly atMs: number;
}

const SETS = 16_384;
const WAYS = 4;
const [USED, AT_MS, UNTIL_MS, FULLNESS, FIELDS] = [0, 1, 2, 3, 4] as const;

/**
 * Remembers how much of each counter was used, for an outage to start from. Every reply writes here, so it is a
 * set-associative cache in flat arrays, which allocates nothing. Within a set, the emptiest counter gives way first.
 */
export class LastSeen {
  /** Apart from the rest, so that a search reads one cache line. */
  readonly #tags = new Int32Array(SETS * WAYS);
  readonly #numbers = new Float64Array(SETS * WAYS * FIELDS);
  readonly #keys = new Array<string | undefined>(SETS * WAYS);
  readonly #readings = new Array<Reading | undefined>(SETS * WAYS);

  set({ rule: { shard }, key, hash, used, reading }: BatchCounter, atMs: number): void {
    const tag = hash ^ shard.idHash;
    const fullness = used < reading.capacity && reading.bannedForMs === 0 ? used / reading.capacity : 1;
    let entry = this.#find(tag);
    if (entry < 0) entry = this.#emptiest(tag, fullness, atMs);
    if (entry < 0) return;
    const numbers = this.#numbers;
    numbers[entry * FIELDS + USED] = used;
    numbers[entry * FIELDS + AT_MS] = atMs;
    numbers[entry * FIELDS + UNTIL_MS] = atMs + Math.max(shard.rule.windowMs, reading.bannedForMs);
    numbers[entry * FIELDS + FULLNESS] = fullness;
    this.#tags[entry] = tag;
    this.#keys[entry] = key;
    this.#readings[entry] = reading;
  }

  get({ shard, key, hash }: Step): Seen | undefined {
    const entry = this.#find(hash ^ shard.idHash);
    if (entry < 0 || this.#keys[entry] !== key) return undefined;
    return {
      used: this.#field(entry, USED),
      reading: this.#readings[entry] as Reading,
      atMs: this.#field(entry, AT_MS),
    };
  }

  #field(entry: number, field: number): number {
    return this.#numbers[entry * FIELDS + field] as number;
  }

  #find(tag: number): number {
    const first = (tag % SETS) * WAYS;
    for (let entry = first; entry < first + WAYS; entry++) if (this.#tags[entry] === tag) return entry;
    return -1;
  }

  /** The entry of the tag's set that gives way to a counter this full, or -1. */
  #emptiest(tag: number, fullness: number, atMs: number): number {
    const first = (tag % SETS) * WAYS;
    let chosen = -1;
    let lowest = fullness;
    for (let entry = first; entry < first + WAYS; entry++) {
      const worth = this.#field(entry, UNTIL_MS) > atMs ? this.#field(entry, FULLNESS) : -1;
      if (worth > lowest) continue;
      chosen = entry;
      lowest = worth;
    }
    return chosen;
  }
}
