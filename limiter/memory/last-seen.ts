import type { BatchCounter } from '../../store/counters/batch.ts';
import type { Reading, Step } from '../../store/counters/operation.ts';

/** What Redis last said of a counter. `atMs` is by `performance.now()`. */
export interface Seen extends Omit<Reading, 'nowMs' | 'degraded'> {
  readonly used: number;
  readonly atMs: number;
}

const SETS = 16_384;
const WAYS = 4;
const [UNTIL_MS, FULLNESS, USED, AT_MS, LIMIT, CAPACITY, FRACTION, OVERRIDE_MS, BAN_MS, FIELDS] = [
  0, 1, 2, 3, 4, 5, 6, 7, 8, 9,
] as const;

/**
 * Remembers how much of each counter was used, for an outage to start from. Every reply writes here, so it is a
 * set-associative cache in flat arrays, which allocates nothing. Within a set, the emptiest counter gives way first.
 */
export class LastSeen {
  /** Apart from the rest, so that a search reads one cache line. */
  readonly #tags = new Int32Array(SETS * WAYS);
  readonly #numbers = new Float64Array(SETS * WAYS * FIELDS);
  readonly #keys = new Array<string | undefined>(SETS * WAYS);

  set({ rule: { shard }, key, hash, used, reading }: BatchCounter, atMs: number): void {
    const tag = hash ^ shard.idHash;
    const fullness = used < reading.capacity && reading.bannedForMs === 0 ? used / reading.capacity : 1;
    let entry = this.#find(tag);
    if (entry < 0) entry = this.#emptiest(tag, fullness, atMs);
    if (entry < 0) return;
    const numbers = this.#numbers;
    const at = entry * FIELDS;
    numbers[at + UNTIL_MS] = atMs + Math.max(shard.rule.windowMs, reading.bannedForMs);
    numbers[at + FULLNESS] = fullness;
    numbers[at + USED] = used;
    numbers[at + AT_MS] = atMs;
    numbers[at + LIMIT] = reading.limit;
    numbers[at + CAPACITY] = reading.capacity;
    numbers[at + FRACTION] = reading.fraction;
    numbers[at + OVERRIDE_MS] = reading.overrideForMs;
    numbers[at + BAN_MS] = reading.bannedForMs;
    this.#tags[entry] = tag;
    this.#keys[entry] = key;
  }

  get({ shard, key, hash }: Step): Seen | undefined {
    const entry = this.#find(hash ^ shard.idHash);
    if (entry < 0 || this.#keys[entry] !== key) return undefined;
    return {
      used: this.#field(entry, USED),
      limit: this.#field(entry, LIMIT),
      capacity: this.#field(entry, CAPACITY),
      fraction: this.#field(entry, FRACTION),
      overrideForMs: this.#field(entry, OVERRIDE_MS),
      bannedForMs: this.#field(entry, BAN_MS),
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
