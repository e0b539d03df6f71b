import type { Counter } from './counter.ts';

// A slice holds the hits of a tenth of the window: their count, the time of the last, and the shortest gap between two
// (the pace). Its hits are taken to lie that gap apart, ending at the last. Slices are runs of three numbers in one
// array: as objects, each costs several cache misses.
const LAST_MS = 0;
const PACE_MS = 1;
const COUNT = 2;
const SLICE = 3;

/** The pace of a slice with one hit: the most that Redis stores. */
const NO_PACE = 2 ** 24 - 1;

/** No hit is taken to be earlier than it was, so no window admits more than the limit. */
export class SlidingWindow implements Counter {
  readonly #windowMs: number;
  /** Oldest first. */
  readonly #slices: number[] = [];

  constructor(windowMs: number) {
    this.#windowMs = windowMs;
  }

  used(nowMs: number): number {
    const edgeMs = Math.floor(nowMs) - this.#windowMs;
    let expired = 0;
    while (expired < this.#slices.length && this.#at(expired + LAST_MS) <= edgeMs) expired += SLICE;
    if (expired > 0) this.#slices.splice(0, expired);
    let used = 0;
    for (let slice = 0; slice < this.#slices.length; slice += SLICE) used += this.#hitsAfter(slice, edgeMs);
    return used;
  }

  spend(nowMs: number, amount: number): void {
    const lastMs = Math.floor(nowMs);
    const paceMs = amount === 1 ? NO_PACE : 0;
    const newest = this.#slices.length - SLICE;
    if (newest < 0 || this.#tenthOf(this.#at(newest + LAST_MS)) < this.#tenthOf(lastMs)) {
      this.#slices.push(lastMs, paceMs, amount);
      return;
    }
    this.#slices[newest + PACE_MS] = Math.min(this.#at(newest + PACE_MS), paceMs, lastMs - this.#at(newest + LAST_MS));
    this.#slices[newest + LAST_MS] = lastMs;
    this.#slices[newest + COUNT] = this.#at(newest + COUNT) + amount;
  }

  waitMs(nowMs: number, need: number): number {
    const edgeMs = Math.floor(nowMs) - this.#windowMs;
    let left = need;
    for (let slice = 0; slice < this.#slices.length; slice += SLICE) {
      const count = this.#hitsAfter(slice, edgeMs);
      if (left <= count) return this.#at(slice + LAST_MS) - (count - left) * this.#at(slice + PACE_MS) - edgeMs;
      left -= count;
    }
    return this.#windowMs;
  }

  refund(nowMs: number, amount: number, atMs: number): void {
    const edgeMs = Math.floor(nowMs) - this.#windowMs;
    const slice = this.#slices.findIndex((ms, i) => i % SLICE === LAST_MS && this.#tenthOf(ms) === this.#tenthOf(atMs));
    if (slice < 0 || Math.floor(atMs) <= edgeMs) return;
    const count = this.#hitsAfter(slice, edgeMs) - amount;
    if (count > 0) this.#slices[slice + COUNT] = count;
    else this.#slices.splice(slice, SLICE);
  }

  #at(index: number): number {
    return this.#slices[index] as number;
  }

  #tenthOf(ms: number): number {
    return Math.floor(ms / Math.ceil(this.#windowMs / 10));
  }

  #hitsAfter(slice: number, edgeMs: number): number {
    const sinceEdgeMs = this.#at(slice + LAST_MS) - edgeMs;
    const paceMs = this.#at(slice + PACE_MS);
    const count = this.#at(slice + COUNT);
    return (count - 1) * paceMs < sinceEdgeMs ? count : Math.ceil(sinceEdgeMs / paceMs);
  }
}
