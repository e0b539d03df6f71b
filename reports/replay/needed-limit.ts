// The smallest limit at which a rule would refuse none of one key's requests.
import type { Rule } from '../../config/rule.ts';
import type { Counter } from '../../limiter/memory/algorithms/counter.ts';
import { createCounter, lifetimeMsOf } from '../../limiter/memory/algorithms/index.ts';

export interface NeededLimit {
  /** For the requests so far. Infinity when a token bucket's `burst` is too small for any limit. */
  readonly limit: number;
  /** A request must find room for `cost`, and then uses up `charge`. Time never steps back. */
  add(nowMs: number, cost: number, charge: number): void;
}

/** What a window counts does not depend on its limit, so this is the most that a counter with no limit ever holds. */
class WindowPeak implements NeededLimit {
  limit = 0;
  readonly #counter: Counter;

  constructor(rule: Rule) {
    this.#counter = createCounter(rule);
  }

  add(nowMs: number, cost: number, charge: number): void {
    this.limit = Math.max(this.limit, this.#counter.used(nowMs, Number.POSITIVE_INFINITY) + cost);
    if (charge > 0) this.#counter.spend(nowMs, charge);
  }
}

/** A moment at which a request came, and what had been charged before it. */
interface Point {
  atMs: number;
  total: number;
}

/**
 * A bucket refills at its limit, so no one counter can stand for all limits. It refuses nothing if, from every earlier
 * request to now, `charged ≤ burst + limit × elapsed ÷ window`, where the burst is the limit unless the rule sets one.
 * Only the lower convex hull of the running total can hold the worst start, and a start stops mattering once the edge
 * after it is no steeper than the limit found so far.
 */
class BucketRate implements NeededLimit {
  limit = 0;
  readonly #rule: Rule;
  readonly #hull: Point[] = [];
  #total = 0;

  constructor(rule: Rule) {
    this.#rule = rule;
  }

  add(nowMs: number, cost: number, charge: number): void {
    const hull = this.#hull;
    if (hull.at(-1)?.atMs !== nowMs) {
      const point = { atMs: nowMs, total: this.#total };
      while (
        hull.length > 1 &&
        this.#slope(hull.at(-2) as Point, hull.at(-1) as Point) >= this.#slope(hull.at(-1) as Point, point)
      )
        hull.pop();
      hull.push(point);
    }
    for (; ; hull.shift()) {
      const start = hull[0] as Point;
      this.limit = Math.max(this.limit, this.#limitFor(this.#total + cost - start.total, nowMs - start.atMs));
      if (!hull[1] || this.#slope(start, hull[1]) > this.limit) break;
    }
    this.#total += charge;
  }

  #limitFor(amount: number, elapsedMs: number): number {
    const { burst, windowMs } = this.#rule;
    if (burst === undefined) return amount / (1 + elapsedMs / windowMs);
    // A limit of 0 refuses everything, whatever the burst.
    return amount > burst ? Math.max(1, ((amount - burst) * windowMs) / elapsedMs) : 1;
  }

  #slope(from: Point, to: Point): number {
    return ((to.total - from.total) * this.#rule.windowMs) / (to.atMs - from.atMs);
  }
}

export const neededLimitOf = (rule: Rule): NeededLimit =>
  rule.algorithm === 'token-bucket' ? new BucketRate(rule) : new WindowPeak(rule);

/** After this long without a request, a key starts afresh under any limit. A bucket refills slowest at a limit of 1. */
export const idleMsOf = (rule: Rule): number =>
  rule.algorithm === 'token-bucket' ? rule.windowMs * (rule.burst ?? 1) : lifetimeMsOf(rule);
