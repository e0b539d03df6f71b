import { clearInterval, performance, setInterval } from '../../store/client/timers.ts';
import type { Operation, Verdict } from '../../store/counters/operation.ts';
import { Kind } from '../../store/counters/protocol.ts';
import type { Claim } from '../claim.ts';
import { resetMsOf } from '../outcome.ts';
import type { RuleState } from '../rule-state.ts';
import type { Batcher } from './batcher.ts';

/** A counter is worth a lease once this many checks want it within one lease's time. */
const HOT_CHECKS = 4;
const MAX_LEASES = 10_000;
const MAX_LATE_TOKENS = 16;

/** Tokens that this process has taken from one counter, and the request for them. */
class Slice implements Operation {
  readonly kind = Kind.LEASE;
  readonly counts = 0;
  readonly idempotency = undefined;
  /** Its cost is the tokens asked for, and its charge those that are still unused. */
  readonly claim: Claim;
  readonly steps: [Claim];
  settled = false;
  granted = 0;
  untilMs = 0;
  #trustedDownTo = Number.POSITIVE_INFINITY;

  constructor(claim: Claim) {
    this.claim = claim;
    this.steps = [claim];
  }

  answer({ granted }: Verdict, askedAtMs: number): void {
    const { state } = this.claim;
    this.settled = true;
    this.granted = this.claim.charged = granted;
    // A fixed window's tokens end with it.
    const endsMs = state.rule.algorithm === 'fixed-window' ? resetMsOf(this.claim) : Number.POSITIVE_INFINITY;
    this.untilMs = askedAtMs + Math.min(state.leaseMs as number, endsMs);
  }

  fail(): void {
    this.settled = true;
  }

  /** Reading the clock is a quarter of a leased check's work, so a large slice trusts a reading for a few tokens. */
  isCurrent(cost: number): boolean {
    if (this.claim.charged - cost >= this.#trustedDownTo) return true;
    if (performance.now() >= this.untilMs) return false;
    this.#trustedDownTo = this.claim.charged - Math.min(MAX_LATE_TOKENS, this.granted / 100);
    return true;
  }

  /** Answers a claim as Redis would have, had it been asked one check at a time. */
  spend(claim: Claim): void {
    const source = this.claim;
    const spent = this.granted - source.charged;
    claim.shard = source.shard;
    claim.reading = source.reading;
    claim.room = source.room - spent;
    claim.used = source.used + spent;
    claim.spent = true;
    claim.charged = claim.amount;
    source.charged -= claim.amount;
  }
}

interface Lease {
  readonly state: RuleState;
  readonly key: string;
  slice: Slice | undefined;
  /** Checks and their cost in this lease period, and the cost in the one before. */
  checks: number;
  wanted: number;
  wantedBefore: number;
  timer: NodeJS.Timeout;
}

/**
 * Takes slices of hot counters ahead of demand. No check waits for one: while there is none, checks go to Redis one by
 * one, so a lease changes how fast a rule is decided and hardly what is decided.
 */
export class Leases {
  readonly #batchers: Batcher[];
  readonly #refund: (claim: Claim) => Promise<unknown>;
  readonly #byRule = new Map<RuleState, Map<string, Lease>>();
  #count = 0;
  /** A hot counter is asked for many times in a row. */
  #latest: Lease | undefined;

  constructor(batchers: Batcher[], refund: (claim: Claim) => Promise<unknown>) {
    this.#batchers = batchers;
    this.#refund = refund;
  }

  /** Charges the claim to a slice. False when it must go to Redis. */
  take(claim: Claim): boolean {
    if (this.#latest?.state !== claim.state || this.#latest.key !== claim.key) {
      this.#latest = this.#byRule.get(claim.state)?.get(claim.key) ?? this.#open(claim);
    }
    const lease = this.#latest;
    if (!lease) return false;
    lease.checks++;
    lease.wanted += claim.amount;
    const { slice } = lease;
    if (slice) {
      const current = slice.isCurrent(claim.amount);
      if (current && slice.claim.charged >= claim.amount) {
        slice.spend(claim);
        return true;
      }
      // A slice that came up short means that the counter is nearly spent, and asking again would get no more.
      if (!slice.settled || (current && slice.granted < Math.floor(slice.claim.cost))) return false;
      void this.#release(lease);
    }
    if (lease.checks < HOT_CHECKS) return false;
    const source = claim.forAmount(Math.ceil(Math.max(lease.wanted, lease.wantedBefore)));
    source.moveToShard(claim.state.nextShard());
    lease.slice = new Slice(source);
    this.#batchers[source.partition]?.add(lease.slice);
    return false;
  }

  /** Returns the tokens of a claim that `take` charged and another rule then refused, if their slice is still held. */
  putBack(claim: Claim): void {
    const source = this.#byRule.get(claim.state)?.get(claim.key)?.slice?.claim;
    if (source?.reading !== claim.reading) return;
    source.charged += claim.charged;
    claim.charged = 0;
  }

  async close(): Promise<void> {
    const leases = [...this.#byRule.values()].flatMap((byKey) => [...byKey.values()]);
    for (const lease of leases) clearInterval(lease.timer);
    await Promise.all(leases.map((lease) => this.#release(lease)));
  }

  #open({ state, key }: Claim): Lease | undefined {
    if (this.#count >= MAX_LEASES) return undefined;
    const byKey = this.#byRule.get(state) ?? new Map<string, Lease>();
    const endPeriod = (): void => {
      const { slice } = lease;
      if (slice?.settled && (lease.checks === 0 || performance.now() >= slice.untilMs)) void this.#release(lease);
      if (lease.checks === 0 && !lease.slice) {
        clearInterval(lease.timer);
        this.#count--;
        this.#latest = undefined;
        if (byKey.delete(key) && byKey.size === 0) this.#byRule.delete(state);
      }
      lease.wantedBefore = lease.wanted;
      lease.checks = lease.wanted = 0;
    };
    const timer = setInterval(endPeriod, state.leaseMs);
    const lease: Lease = { state, key, slice: undefined, checks: 0, wanted: 0, wantedBefore: 0, timer };
    this.#byRule.set(state, byKey.set(key, lease));
    this.#count++;
    return lease;
  }

  async #release(lease: Lease): Promise<void> {
    const { slice } = lease;
    lease.slice = undefined;
    if (slice) await this.#refund(slice.claim);
  }
}
