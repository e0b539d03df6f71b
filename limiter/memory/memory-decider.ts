import type { Adjustment, IdempotencyKey } from '../../store/counters/operation.ts';
import { Kind } from '../../store/counters/protocol.ts';
import type { Claim } from '../claim.ts';
import type { CounterStore } from '../counter-store.ts';
import type { Decision } from '../decision.ts';
import { BanCheck } from '../lockouts.ts';
import { decisionOf } from '../pending-check.ts';
import { MemoryStore, type Terms, termsOf } from './memory-store.ts';

/** How often every ban and override is looked at, to free those that have ended. */
const SWEEP_MS = 60_000;

interface KeySettings {
  limit: number;
  overrideEndsMs: number;
  banEndsMs: number;
}

/** Decides on counters in this process alone. Its async methods do all their work before they return. */
export class MemoryDecider implements CounterStore {
  readonly #clock: () => number;
  readonly #store = new MemoryStore();
  readonly #settings = new Map<string, KeySettings>();
  readonly #answered = new Map<string, { decision: Decision; untilMs: number }>();
  #nowMs = Number.NEGATIVE_INFINITY;
  #sweptAtMs = Number.NEGATIVE_INFINITY;

  /** `clock` gives milliseconds since the epoch. When it steps back, time stands still until it has caught up. */
  constructor(clock: () => number) {
    this.#clock = clock;
  }

  check(claims: readonly Claim[]): Decision {
    const [nowMs, bans] = [this.#now(), BanCheck.of(claims)];
    const all = bans?.claims ?? claims;
    const terms = all.map((claim) => this.#termsOf(claim, nowMs));
    const decision = decisionOf(all, this.#store.check(all, terms, nowMs));
    return bans ? bans.conclude(decision, this) : decision;
  }

  async decide(claims: readonly Claim[], _counts: number, idempotency: IdempotencyKey | undefined): Promise<Decision> {
    const earlier = idempotency && this.#answered.get(idempotency.id);
    // A copy has no claims, so it cannot be refunded.
    if (earlier && earlier.untilMs > this.#now()) return { ...earlier.decision };
    const decision = this.check(claims);
    if (idempotency) this.#answered.set(idempotency.id, { decision, untilMs: this.#nowMs + idempotency.keepMs });
    return decision;
  }

  count(decision: Decision): Decision {
    return decision;
  }

  async refund(claim: Claim, wanted: number): Promise<boolean> {
    const amount = claim.takeCharge(wanted);
    if (amount > 0) this.#store.refund(claim, this.#termsOf(claim, this.#now()), amount, claim.reading.nowMs);
    return amount > 0;
  }

  async adjust(claim: Claim, adjustment: Adjustment): Promise<boolean> {
    const { kind, amount = 0, forMs = 0 } = adjustment;
    const [nowMs, name] = [this.#now(), `${claim.shard.id}\n${claim.key}`];
    if (kind === Kind.OVERRIDE || kind === Kind.BAN) {
      const change =
        kind === Kind.BAN ? { banEndsMs: nowMs + forMs } : { limit: amount, overrideEndsMs: nowMs + forMs };
      this.#settings.set(name, { limit: 0, overrideEndsMs: 0, banEndsMs: 0, ...this.#settings.get(name), ...change });
    } else this.#store.adjust(claim, this.#termsOf(claim, nowMs), adjustment);
    return true;
  }

  /** Empties a claim's counter and lifts its bans. False when there was neither. */
  reset(claim: Claim): boolean {
    const [nowMs, settings] = [this.#now(), this.#settingsOf(claim)];
    const { bans, endedFailures } = claim.state;
    const claims = [claim.state, bans, endedFailures].flatMap((state) => (state ? claim.sibling(state) : []));
    const held = claims.map((each) => {
      // Running requests keep their slots, as in Redis, where their limiter claims them again.
      if (each.shard.rule.algorithm === 'concurrency') return this.#store.get(each, nowMs)?.used(nowMs, 0) ?? 0;
      return this.#store.adjust(each, this.#termsOf(each, nowMs), { kind: Kind.CLEAR });
    });
    const banned = settings !== undefined && settings.banEndsMs > nowMs;
    if (settings) settings.banEndsMs = 0;
    return banned || held.some((amount) => amount !== 0);
  }

  /** Frees what no longer counts. */
  maintain(): void {
    const nowMs = this.#now();
    this.#store.expire(nowMs);
    // Ids are kept in the order in which they came, and most for equally long.
    for (const [id, { untilMs }] of this.#answered) {
      if (untilMs > nowMs) break;
      this.#answered.delete(id);
    }
    if (nowMs - this.#sweptAtMs < SWEEP_MS) return;
    this.#sweptAtMs = nowMs;
    for (const [name, { overrideEndsMs, banEndsMs }] of this.#settings) {
      if (overrideEndsMs <= nowMs && banEndsMs <= nowMs) this.#settings.delete(name);
    }
  }

  #now(): number {
    this.#nowMs = Math.max(this.#nowMs, this.#clock());
    return this.#nowMs;
  }

  #settingsOf({ state, key }: Claim): KeySettings | undefined {
    return this.#settings.size > 0 ? this.#settings.get(`${state.settings?.counters.id}\n${key}`) : undefined;
  }

  #termsOf(claim: Claim, nowMs: number): Terms {
    const settings = this.#settingsOf(claim);
    if (!settings) return termsOf(claim.shard.rule, claim.options.ownLimit, nowMs);
    const overrideForMs = Math.max(0, settings.overrideEndsMs - nowMs);
    const terms = termsOf(claim.shard.rule, overrideForMs > 0 ? settings.limit : claim.options.ownLimit, nowMs);
    return {
      ...terms,
      reading: { ...terms.reading, overrideForMs, bannedForMs: Math.max(0, settings.banEndsMs - nowMs) },
    };
  }
}
