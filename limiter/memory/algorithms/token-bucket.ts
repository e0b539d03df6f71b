import { Protocol } from '../../../store/counters/protocol.ts';
import type { Counter } from './counter.ts';

/** Holds what is missing from a full bucket, so that a changed limit keeps what was spent. */
export class TokenBucket implements Counter {
  readonly #windowMs: number;
  readonly #refillMs: number;
  #spent = 0;
  #atMs = 0;
  /** What `used` last returned. Only spending moves `#spent`, so a changed limit applies to all the time since then. */
  #current = 0;

  /** `refillMs` is how long an empty bucket takes to fill. */
  constructor(windowMs: number, refillMs: number) {
    this.#windowMs = windowMs;
    this.#refillMs = refillMs;
  }

  used(nowMs: number, limit: number): number {
    const owes = this.#spent > 0 && nowMs < this.#forgivenAtMs;
    this.#current = owes ? Math.max(0, this.#spent - ((nowMs - this.#atMs) * limit) / this.#windowMs) : 0;
    return this.#current;
  }

  spend(nowMs: number, amount: number): void {
    this.#spent = this.#current = Math.max(0, this.#current + amount);
    this.#atMs = nowMs;
  }

  waitMs(nowMs: number, need: number, limit: number): number {
    return Math.min(limit > 0 ? (need * this.#windowMs) / limit : this.#windowMs, this.#forgivenAtMs - nowMs);
  }

  refund(nowMs: number, amount: number, atMs: number): void {
    if (atMs >= nowMs - this.#refillMs) this.spend(nowMs, -amount);
  }

  /** When any debt is cancelled, so that one wrong cost cannot shut a key out for good. */
  get #forgivenAtMs(): number {
    return this.#atMs + Protocol.MAX_DEBT_REFILLS * this.#refillMs;
  }
}
