import { burstOf, hasDefaultBurst } from '../../config/burst.ts';
import { performance } from '../../store/client/timers.ts';
import type { BatchCounter } from '../../store/counters/batch.ts';
import {
  type Adjustment,
  type Delivery,
  GRANTED,
  type IdempotencyKey,
  needOf,
} from '../../store/counters/operation.ts';
import { Kind, Protocol } from '../../store/counters/protocol.ts';
import type { Claim } from '../claim.ts';
import type { Decision } from '../decision.ts';
import { refusalOf, UNKNOWN_WAIT_MS } from '../outcome.ts';
import { decisionOf } from '../pending-check.ts';
import type { Batcher } from '../redis/batcher.ts';
import type { Counter } from './algorithms/counter.ts';
import { createCounter } from './algorithms/index.ts';
import { LastSeen, type Seen } from './last-seen.ts';
import { MemoryStore, type Terms, termsOf } from './memory-store.ts';
import { OutageCharges, type Refund } from './outage-charges.ts';

const MAX_COUNTERS = 100_000;
/** The longest `retryAfterMs` that rests on local counts alone. Redis may be back by then, with the true count. */
const MAX_RETRY_MS = 5000;
const CHARGES_AT_ONCE = 2048;

/** A steady clock that counts from the epoch, so that fixed windows end when they do in Redis. */
const now = (): number => performance.timeOrigin + performance.now();

/**
 * Decides without Redis, as each rule's `onOutage` says, and charges Redis for it afterwards. Under `local` a counter
 * goes on from what Redis last said of it. A key has all that was left of its limit, since its requests may reach no
 * other process. A counter that all requests share is divided among the processes by their recent demand.
 */
export class Fallback {
  /** How many processes share the limits, as last seen. */
  processes = 1;
  readonly #store = new MemoryStore(MAX_COUNTERS);
  readonly #lastSeen = new LastSeen();
  /** For each local counter, the time of the Redis reply that it was started from. */
  readonly #seenAtMs = new WeakMap<Counter, number>();
  readonly #charges: OutageCharges[];

  constructor(batchers: Batcher[], sendRefund: (refund: Refund, atMs: number) => unknown) {
    this.#charges = batchers.map((batcher) => new OutageCharges(batcher, now, sendRefund));
  }

  remember(counter: BatchCounter, atMs: number): void {
    this.#lastSeen.set(counter, atMs);
  }

  /** The claims are all of one partition. `delivery` says whether Redis may have charged them already. */
  decide(claims: readonly Claim[], idempotency: IdempotencyKey | undefined, delivery: Delivery): Decision {
    const closed = claims.find(
      ({ state: { rule } }) => idempotency?.retriesOutages || (!rule.shadow && rule.onOutage === 'refuse'),
    );
    if (closed) return refusalOf(closed, 'outage', UNKNOWN_WAIT_MS, true);

    const nowMs = now();
    const charges = this.#charges[(claims[0] as Claim).partition] as OutageCharges;
    const seen = claims.map((claim) => this.#lastSeen.get(claim));
    const terms = claims.map((claim, i) => this.#resume(claim, seen[i], nowMs));
    if (idempotency && charges.has(idempotency)) {
      const looks = claims.map((claim) => claim.forAmount(0));
      this.#store.check(looks, terms, nowMs);
      return decisionOf(looks, GRANTED);
    }

    const verdict = this.#store.check(claims, terms, nowMs);
    const refusing = claims[verdict.refusedBy];
    if (!refusing) {
      const decision = decisionOf(claims, verdict);
      charges.add(claims, idempotency, delivery);
      return decision;
    }
    const last = seen[verdict.refusedBy];
    const need = needOf(refusing);
    const knownSpent = last && last.used + need > last.capacity + Protocol.EPSILON;
    const certain = knownSpent || refusing.reading.bannedForMs > 0 || verdict.waitMs === Number.POSITIVE_INFINITY;
    return decisionOf(claims, certain ? verdict : { ...verdict, waitMs: Math.min(verdict.waitMs, MAX_RETRY_MS) });
  }

  /** Gives back part of what a claim was allowed without Redis, or a slot, in this process's own counter. */
  refund(claim: Claim, amount: number): void {
    this.#store.refund(claim, this.#termsOf(claim, undefined, now()), amount, claim.reading.nowMs);
  }

  /** Sends a refund to Redis, once, when it is back. `delivery` says whether it may have arrived already. */
  refundLater(refund: Refund, delivery?: Delivery): void {
    this.#charges[refund.claim.partition]?.refund(refund, delivery);
  }

  /** Settles or clears a counter that Redis could not be told about. What is added is charged later. */
  adjust(claim: Claim, adjustment: Adjustment, delivery: Delivery): void {
    const terms = this.#resume(claim, this.#lastSeen.get(claim), now());
    const added = claim.forAmount(this.#store.adjust(claim, terms, adjustment));
    added.charged = added.amount;
    added.reading = terms.reading;
    this.#charges[claim.partition]?.add([added], undefined, delivery);
  }

  /** Counts a slot that Redis gave, since in an outage a process goes by the slots that it holds itself. */
  holdSlot(claim: Claim): void {
    this.#store.adjust(claim, this.#termsOf(claim, undefined, now()), { kind: Kind.SETTLE, amount: 1 });
  }

  /** Charges a partition for all but the last few of what was allowed so far, a little at a time. */
  async catchUp(partition: number): Promise<void> {
    const charges = this.#charges[partition] as OutageCharges;
    for (let left = charges.size; left > CHARGES_AT_ONCE; left -= CHARGES_AT_ONCE) await charges.send(CHARGES_AT_ONCE);
  }

  /** Sends all of a partition's charges and refunds, ahead of any later check. */
  flush(partition: number): Promise<void> {
    return (this.#charges[partition] as OutageCharges).send(Number.POSITIVE_INFINITY);
  }

  expire(): void {
    this.#store.expire(now());
  }

  /** Starts the claim's counter again from what Redis said, if it has said anything since the counter was started. */
  #resume(claim: Claim, seen: Seen | undefined, nowMs: number): Terms {
    const terms = this.#termsOf(claim, seen, nowMs);
    if (claim.state.rule.algorithm === 'concurrency') return terms;
    const running = this.#store.get(claim, nowMs);
    if (!seen || (running && this.#seenAtMs.get(running) === seen.atMs)) return terms;
    // When it was spent is not known. Taking it all as spent at the latest moment never admits too much.
    const [counter, atMs] = [createCounter(claim.state.rule), performance.timeOrigin + seen.atMs];
    const used = (seen.used / seen.fraction) * this.#shareOf(claim);
    counter.used(atMs, terms.refill);
    if (used > 0) counter.spend(atMs, used);
    // Checks are still decided here while the charges go out, so the reply to a charge can be behind this process.
    const unconfirmed = this.#charges[claim.partition]?.unconfirmed(claim);
    if (unconfirmed) {
      counter.used(nowMs, terms.refill);
      counter.spend(nowMs, unconfirmed);
    }
    this.#seenAtMs.set(counter, seen.atMs);
    this.#store.set(claim, counter, nowMs);
    return terms;
  }

  #shareOf({ state }: Claim): number {
    return state.rule.per.length > 0 ? 1 : state.demand.among(this.processes);
  }

  #termsOf(claim: Claim, seen: Seen | undefined, nowMs: number): Terms {
    const { rule, limit } = claim.shard;
    // A static rule's live limit is under its own only while it is pinned, which lowers keys' own limits too.
    const pinned = rule.adaptive || limit >= rule.limit ? 1 : limit / rule.limit;
    const own = claim.options.ownLimit === undefined ? limit : Math.ceil(claim.options.ownLimit * pinned) || 0;
    const ageMs = seen ? nowMs - performance.timeOrigin - seen.atMs : 0;
    const overrideForMs = Math.max(0, (seen?.overrideForMs ?? 0) - ageMs);
    const bannedForMs = Math.max(0, (seen?.bannedForMs ?? 0) - ageMs);
    const whole =
      overrideForMs > 0 ? termsOf(rule, seen?.limit, nowMs) : termsOf(rule, claim.options.ownLimit, nowMs, own);
    const share = this.#shareOf(claim);
    // A default burst is there to let light traffic through, which a share of it would not.
    const floor = hasDefaultBurst(rule) ? Math.min(burstOf(rule).floor, whole.reading.capacity) : 0;
    const capacity = Math.max(floor, Math.ceil(whole.reading.capacity * share - Protocol.EPSILON));
    return {
      reading: { ...whole.reading, capacity, degraded: true, overrideForMs, bannedForMs },
      refill: whole.refill * share,
      maxCost: whole.maxCost,
      enforced: whole.enforced && rule.onOutage === 'local',
    };
  }
}
