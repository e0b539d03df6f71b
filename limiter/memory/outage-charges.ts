import { type Delivery, type IdempotencyKey, NOT_SENT } from '../../store/counters/operation.ts';
import { Kind, Protocol } from '../../store/counters/protocol.ts';
import type { Claim } from '../claim.ts';
import type { Batcher } from '../redis/batcher.ts';
import type { Counter } from './algorithms/counter.ts';
import { createCounter } from './algorithms/index.ts';

/** What was allowed without Redis on one counter, or on those of one check with an id. */
export interface OutageCharge {
  readonly name: string;
  /** Each amount is kept in a counter of its rule's algorithm, so that it lapses as it would have in Redis. */
  readonly parts: Part[];
  readonly idempotency: IdempotencyKey | undefined;
  /** The batch that has charged it, or may have. */
  delivery: Delivery;
  spentAtMs: number;
  /** When Redis was charged, on its clock. */
  chargedAtMs: number;
}

interface Part {
  readonly claim: Claim;
  readonly counter: Counter;
}

export interface Refund {
  readonly claim: Claim;
  readonly amount: number;
  readonly idempotency: IdempotencyKey | undefined;
}

/** Of charges, and of refunds. */
const MAX_KEPT = 100_000;
const IN_FLIGHT: Delivery = { serial: 0, ran: undefined };
const ANSWERED: Delivery = { serial: 0, ran: true };

const counterOf = ({ shard, key }: Claim): string => `${shard.id}:${key}`;

/** What a process allowed and refunded while one partition was out of reach, until Redis has it. */
export class OutageCharges {
  readonly #batcher: Batcher;
  readonly #now: () => number;
  readonly #sendRefund: (refund: Refund, atMs: number) => unknown;
  readonly #charges = new Set<OutageCharge>();
  /** Those that a later check may join or repeat. */
  readonly #byName = new Map<string, OutageCharge>();
  readonly #byCounter = new Map<string, Set<Part>>();
  /** Each with the batch that may have made it already. */
  readonly #refunds: [Refund, Delivery][] = [];

  /** `sendRefund` takes when the amount was charged, on Redis's clock, and calls `refund` again if it fails. */
  constructor(batcher: Batcher, now: () => number, sendRefund: (refund: Refund, atMs: number) => unknown) {
    this.#batcher = batcher;
    this.#now = now;
    this.#sendRefund = sendRefund;
  }

  get size(): number {
    return this.#charges.size;
  }

  /** True when a check with this id has been allowed already. */
  has({ id }: IdempotencyKey): boolean {
    return this.#byName.has(id);
  }

  /** Leaves out adaptive rules, for which past load no longer matters, and concurrency slots, which are renewed separately. */
  add(allowed: readonly Claim[], idempotency: IdempotencyKey | undefined, delivery: Delivery): void {
    const claims = allowed.filter(
      ({ state, charged }) => charged > 0 && !state.rule.adaptive && state.rule.algorithm !== 'concurrency',
    );
    if (claims.length === 0) return;
    if (idempotency) this.#add(idempotency.id, claims, idempotency, delivery);
    else {
      for (const claim of claims)
        this.#add(`${delivery.serial}:${delivery.ran}:${counterOf(claim)}`, [claim], undefined, delivery);
    }
  }

  /** What was allowed on this counter, and no reply from Redis includes yet. */
  unconfirmed(claim: Claim): number {
    const nowMs = this.#now();
    let sum = 0;
    for (const part of this.#byCounter.get(counterOf(claim)) ?? [])
      sum += part.counter.used(nowMs, part.claim.reading.limit);
    return sum;
  }

  /** Lowers the claim's charge if Redis surely lacks it, and refunds it there if Redis has it. Waits while that is unknown. */
  refund(refund: Refund, delivery = NOT_SENT): void {
    if (delivery.ran) return;
    const { outageCharge: charge, reading, shard } = refund.claim;
    if (charge?.delivery.ran === false) {
      const counter = charge.parts.find((part) => part.claim.shard.id === shard.id)?.counter;
      counter?.used(this.#now(), reading.limit);
      counter?.refund(this.#now(), refund.amount, reading.nowMs);
    } else if (this.#batcher.up && delivery.ran === false && !(charge && this.#charges.has(charge)))
      this.#sendRefund(refund, charge?.chargedAtMs ?? reading.nowMs);
    else if (this.#refunds.length < MAX_KEPT) this.#refunds.push([refund, delivery]);
  }

  /** Sends up to `count` charges. Resolves when Redis has answered or failed; those that fail are kept. */
  async send(count: number): Promise<void> {
    for (const charge of this.#charges) if (charge.delivery.ran) this.#finish(charge, this.#onRedisClock(charge));
    this.#retryRefunds();
    const sending: Promise<void>[] = [];
    for (const charge of this.#charges) {
      if (sending.length >= count) break;
      if (charge.delivery.ran === false) sending.push(this.#send(charge));
    }
    await Promise.all(sending);
    this.#retryRefunds();
  }

  #retryRefunds(): void {
    for (const kept of this.#refunds.splice(0)) this.refund(...kept);
  }

  #onRedisClock({ spentAtMs }: OutageCharge): number {
    return this.#batcher.nowMs - (this.#now() - spentAtMs);
  }

  #add(name: string, claims: Claim[], idempotency: IdempotencyKey | undefined, delivery: Delivery): void {
    // A refund looks for the amount at the time of its decision.
    const { nowMs } = (claims[0] as Claim).reading;
    let charge = this.#byName.get(name);
    if (!charge) {
      if (this.#charges.size >= MAX_KEPT) return;
      const parts = claims.map((claim) => ({ claim, counter: createCounter(claim.state.rule) }));
      charge = { name, parts, idempotency, delivery, spentAtMs: nowMs, chargedAtMs: 0 };
      this.#charges.add(charge);
      this.#byName.set(name, charge);
      for (const part of parts) {
        const counter = counterOf(part.claim);
        this.#byCounter.set(counter, (this.#byCounter.get(counter) ?? new Set<Part>()).add(part));
      }
    }
    charge.spentAtMs = nowMs;
    for (const [i, claim] of claims.entries()) {
      const counter = charge.parts[i]?.counter;
      counter?.used(nowMs, claim.reading.limit);
      counter?.spend(nowMs, claim.charged);
      claim.outageCharge = charge;
    }
  }

  async #send(charge: OutageCharge): Promise<void> {
    const { name, parts, idempotency } = charge;
    const steps = parts.map(({ claim, counter }) => claim.forAmount(counter.used(this.#now(), claim.reading.limit)));
    // With 0 as its time, a refund of what has lapsed changes nothing.
    if (steps.every(({ amount }) => amount < Protocol.EPSILON)) return this.#finish(charge, 0);
    charge.delivery = IN_FLIGHT;
    // What is allowed from now on is not part of this batch.
    if (!idempotency && this.#byName.get(name) === charge) this.#byName.delete(name);
    return new Promise((resolve) => {
      this.#batcher.add({
        kind: Kind.CHARGE,
        steps,
        counts: 0,
        idempotency,
        atMs: this.#onRedisClock(charge),
        answer: () => resolve(this.#finish(charge, (steps[0] as Claim).reading.nowMs)),
        fail: (delivery) => {
          charge.delivery = delivery;
          resolve();
        },
      });
    });
  }

  #finish(charge: OutageCharge, chargedAtMs: number): void {
    charge.delivery = ANSWERED;
    charge.chargedAtMs = chargedAtMs;
    this.#charges.delete(charge);
    if (this.#byName.get(charge.name) === charge) this.#byName.delete(charge.name);
    for (const part of charge.parts) {
      const parts = this.#byCounter.get(counterOf(part.claim));
      if (parts?.delete(part) && parts.size === 0) this.#byCounter.delete(counterOf(part.claim));
    }
  }
}
