import type { Store } from '../../store/client/store.ts';
import { performance } from '../../store/client/timers.ts';
import { Counters } from '../../store/counters/counters.ts';
import {
  type Adjustment,
  COUNT_ALL,
  COUNT_ALLOWED,
  COUNT_REFUSED,
  type Delivery,
  type IdempotencyKey,
  MAX_STEPS,
} from '../../store/counters/operation.ts';
import { Kind } from '../../store/counters/protocol.ts';
import type { Shard } from '../../store/counters/rule-counters.ts';
import type { Claim } from '../claim.ts';
import type { CounterStore } from '../counter-store.ts';
import type { Decision } from '../decision.ts';
import { BanCheck } from '../lockouts.ts';
import { Fallback } from '../memory/fallback.ts';
import type { Refund } from '../memory/outage-charges.ts';
import { allowanceOf } from '../outcome.ts';
import { PendingCheck } from '../pending-check.ts';
import { sampleRefusal } from '../traffic/refusals.ts';
import { Batcher } from './batcher.ts';
import { HeldSlots } from './held-slots.ts';
import { Leases } from './leases.ts';
import { LocalUsage } from './local-usage.ts';
import { StagedCheck, stagesOf } from './stages.ts';

export interface DeciderEvents {
  /** A rule's running total of demand in one partition, just before and after a batch of this process's. */
  onDemand(shard: Shard, partition: number, before: number, after: number, atMs: number): void;
  onDown(cause: string): void;
  onUp(): void;
  onNewerRule(rule: string): void;
}

function fitOneCall(claims: readonly Claim[]): boolean {
  const { partition } = claims[0] as Claim;
  return claims.length <= MAX_STEPS && claims.every((claim) => claim.state.direct && claim.partition === partition);
}

/** Turns a request's claims into a decision on the counters in Redis, by the shortest way that is still exact. */
export class Decider implements CounterStore {
  readonly usage: LocalUsage;
  readonly fallback: Fallback;
  readonly #batchers: Batcher[];
  readonly #leases: Leases;
  readonly #slots = new HeldSlots((claim, adjustment) => this.#send(claim, adjustment));
  #unfinished = 0;

  constructor(store: Store, timeoutMs: number, events: DeciderEvents) {
    this.#batchers = store.partitions.map(
      (partition) =>
        new Batcher(new Counters(store, partition), timeoutMs, {
          ...events,
          onDemand: (shard, before, after, atMs) => events.onDemand(shard, partition, before, after, atMs),
          onCounter: (counter, atMs) => this.fallback.remember(counter, atMs),
          onRecovering: () => this.fallback.catchUp(partition),
          onUp: () => {
            this.maintain();
            if (this.up) events.onUp();
          },
        }),
    );
    this.usage = new LocalUsage(this.#batchers);
    this.fallback = new Fallback(this.#batchers, (refund, atMs) => this.#sendRefund(refund, atMs));
    this.#leases = new Leases(this.#batchers, (claim) => this.refund(claim, claim.charged));
  }

  get up(): boolean {
    return this.#batchers.every((batcher) => batcher.up);
  }

  get idle(): boolean {
    return this.#unfinished === 0 && this.#batchers.every((batcher) => batcher.idle);
  }

  /** Resolves when every partition has answered or failed. */
  async start(): Promise<void> {
    await Promise.all(this.#batchers.map((batcher) => batcher.start()));
  }

  decide(claims: readonly Claim[], counts: number, idempotency: IdempotencyKey | undefined): Promise<Decision> {
    let hasBansOrSlots = false;
    for (let i = 0; i < claims.length; i++) {
      const claim = claims[i] as Claim;
      const refusal = idempotency ? undefined : claim.state.refusals.get(claim);
      if (refusal) return Promise.resolve(this.count(refusal, claims, counts));
      hasBansOrSlots ||= claim.state.hasBansOrSlots;
    }
    return hasBansOrSlots
      ? this.#withBansAndSlots(claims, counts, idempotency)
      : this.#ask(claims, counts, idempotency);
  }

  async #withBansAndSlots(
    claims: readonly Claim[],
    counts: number,
    idempotency: IdempotencyKey | undefined,
  ): Promise<Decision> {
    const bans = BanCheck.of(claims);
    const slots = claims.filter(({ state, cost }) => state.rule.algorithm === 'concurrency' && cost > 0);
    for (const claim of slots) this.#slots.ask(claim);
    const answer = await this.#ask(bans?.claims ?? claims, counts, idempotency);
    for (const claim of slots) {
      claim.holdsSlot = answer.allowed && claim.charged > 0;
      if (claim.holdsSlot && !claim.reading.degraded) this.fallback.holdSlot(claim);
      this.#slots.answered(claim, answer.degraded);
    }
    const decision = bans?.conclude(answer, this) ?? answer;
    if (bans?.starting.length) await Promise.all(bans.starting);
    const banned = decision.degraded
      ? undefined
      : claims.find((claim) => claim.reading.bannedForMs > 0 && claim.state.rule.name === decision.rule);
    banned?.state.refusals.set(banned, decision, banned.reading.bannedForMs, performance.now());
    return decision;
  }

  #ask(claims: readonly Claim[], counts: number, idempotency: IdempotencyKey | undefined): Promise<Decision> {
    const first = claims[0] as Claim;
    if (claims.length > 1) {
      if (!fitOneCall(claims)) return this.#inStages(claims, counts, idempotency, true);
    } else if (!first.state.direct) {
      if (this.#takeLease(first, idempotency)) return Promise.resolve(this.count(allowanceOf(claims), claims, counts));
      if (first.state.counters.shards.length > 1) return this.#inStages(claims, counts, idempotency, false);
    }
    return this.#inBatch(claims, counts, idempotency);
  }

  #inBatch(claims: readonly Claim[], counts: number, idempotency: IdempotencyKey | undefined): Promise<Decision> {
    const check = new PendingCheck(claims, counts, idempotency, this.#withoutRedis);
    const result = check.result();
    this.#batchers[(claims[0] as Claim).partition]?.add(check);
    return result;
  }

  count(decision: Decision, claims: readonly Claim[], counts: number): Decision {
    if (!(counts & (decision.allowed ? COUNT_ALLOWED : COUNT_REFUSED))) return decision;
    if (!decision.allowed) sampleRefusal(claims, decision);
    for (let i = 0; i < claims.length; i++) {
      const { state, cost } = claims[i] as Claim;
      if (!state.rule.auxiliary) this.usage.count(state, cost, decision);
    }
    return decision;
  }

  async refund(claim: Claim, wanted: number, idempotency?: IdempotencyKey): Promise<boolean> {
    const amount = claim.takeCharge(wanted);
    if (amount === 0) return false;
    const { rule } = claim.state;
    if (claim.reading.degraded || claim.holdsSlot) this.fallback.refund(claim, amount);
    if (rule.algorithm === 'concurrency') return this.#slots.release(claim);
    const once = idempotency && { ...idempotency, id: `${idempotency.id}:${rule.name}` };
    const refund = { claim, amount, idempotency: once };
    if (!claim.reading.degraded) return this.#sendRefund(refund, claim.reading.nowMs);
    if (claim.outageCharge) this.fallback.refundLater(refund);
    return true;
  }

  #sendRefund(refund: Refund, atMs: number): Promise<boolean> {
    const { claim, amount, idempotency } = refund;
    const onFailure = (delivery: Delivery): void => this.fallback.refundLater(refund, delivery);
    return this.#send(claim, { kind: Kind.REFUND, amount, atMs, idempotency }, onFailure);
  }

  adjust(claim: Claim, adjustment: Adjustment): Promise<boolean> {
    const counted = adjustment.kind === Kind.SETTLE || adjustment.kind === Kind.CLEAR;
    return this.#send(claim, adjustment, (delivery) => counted && this.fallback.adjust(claim, adjustment, delivery));
  }

  /** Periodic upkeep. A check that waited out one partition's silence leaves charges for the others. */
  maintain(): void {
    this.fallback.expire();
    this.#slots.renew((partition) => this.#batchers[partition]?.up === true);
    for (const [partition, batcher] of this.#batchers.entries()) if (batcher.up) void this.fallback.flush(partition);
  }

  /** Returns leased tokens and slots, and reports the last counts. */
  async finish(): Promise<void> {
    await Promise.all([this.#leases.close(), this.#slots.close(), this.usage.close()]);
  }

  stop(): void {
    for (const batcher of this.#batchers) batcher.stop();
  }

  readonly #withoutRedis = ({ steps, counts, idempotency }: PendingCheck, delivery: Delivery): Decision =>
    this.count(this.fallback.decide(steps, idempotency, delivery), steps, counts);

  #send(claim: Claim, adjustment: Adjustment, onFailure?: (delivery: Delivery) => void): Promise<boolean> {
    const { refusals } = claim.state;
    refusals.forget(claim);
    return new Promise((resolve) => {
      this.#batchers[claim.partition]?.add({
        steps: [claim],
        adjustment,
        answer: () => {
          // A batch that was ahead of this one may have cached a refusal meanwhile.
          refusals.forget(claim);
          resolve(true);
        },
        fail: (delivery) => {
          onFailure?.(delivery);
          resolve(false);
        },
      });
    });
  }

  #takeLease(claim: Claim, idempotency: IdempotencyKey | undefined): boolean {
    return claim.state.leaseMs !== undefined && claim.cost > 0 && !idempotency && this.#leases.take(claim);
  }

  /** Asks one stage after another, and gives back what the earlier ones took when a later one refuses. */
  async #inStages(
    claims: readonly Claim[],
    counts: number,
    idempotency: IdempotencyKey | undefined,
    mayLease: boolean,
  ): Promise<Decision> {
    this.#unfinished++;
    const check = new StagedCheck(this.#batchers, this.fallback, idempotency);
    const enforced = claims.filter(({ state }) => !state.rule.shadow);
    const leased = mayLease ? enforced.filter((claim) => this.#takeLease(claim, idempotency)) : [];
    const passed = [...leased];
    let refusal: Decision | undefined;
    // These scripts count nothing, since no stage knows the outcome.
    for (const stage of stagesOf(enforced.filter((claim) => !leased.includes(claim)))) {
      const decision = await check.decide(stage, 0);
      if (!decision.allowed) {
        refusal = decision;
        break;
      }
      passed.push(...stage);
    }
    const { repeated } = check;
    // A stage that had seen the id was charged by an earlier attempt, which this one completes or undoes.
    if (idempotency) for (const claim of passed) claim.charged = repeated && !refusal ? 0 : claim.amount;
    if (!refusal) {
      const shadows = claims.filter((claim) => {
        if (!claim.state.rule.shadow) return false;
        if (!mayLease || !this.#takeLease(claim, idempotency)) return true;
        if (counts) this.usage.allowed(claim.state, claim.cost);
        return false;
      });
      await Promise.all(stagesOf(shadows).map((stage) => check.decide(stage, counts && COUNT_ALL)));
    } else if (!(idempotency?.retriesOutages && refusal.degraded)) {
      // A check that is asked again after an outage must then find the earlier stages still charged.
      for (const claim of leased) this.#leases.putBack(claim);
      for (const claim of passed) void this.refund(claim, claim.charged, idempotency);
    }
    this.#unfinished--;
    return this.count(refusal ?? allowanceOf(claims), enforced, repeated ? 0 : counts);
  }
}
