// Decisions, built from what a request's claims found.
import { fixedWindowAt } from '../config/calendar.ts';
import { Protocol } from '../store/counters/protocol.ts';
import type { Claim } from './claim.ts';
import type { Decision, Quota, RefusalReason } from './decision.ts';

/** An allowed request. It keeps its claims for `refund` out of sight, so it reads and serialises as plain data. */
export class Allowance implements Decision {
  readonly allowed = true;
  readonly rule: string | null;
  readonly limit: number;
  readonly remaining: number;
  readonly retryAfterMs: number;
  readonly resetMs: number;
  readonly degraded: boolean;
  readonly #claims: readonly Claim[];
  readonly #quota: Quota | undefined;

  /** `tightest` is the claim that the decision names. */
  constructor(claims: readonly Claim[], tightest: Claim | undefined, degraded: boolean, quota?: Quota) {
    this.rule = tightest ? tightest.state.rule.name : null;
    this.limit = tightest ? tightest.reading.limit : Number.POSITIVE_INFINITY;
    this.remaining = tightest ? remainingOf(tightest, tightest.amount) : Number.POSITIVE_INFINITY;
    this.retryAfterMs = 0;
    this.resetMs = tightest ? wholeMs(resetMsOf(tightest)) : 0;
    this.degraded = degraded;
    this.#claims = claims;
    this.#quota = quota;
  }

  get quota(): Quota | undefined {
    return this.#quota;
  }

  static claimsOf(decision: Decision): readonly Claim[] {
    return #claims in decision ? decision.#claims : [];
  }
}

const wholeMs = (ms: number): number => Math.max(0, Math.ceil(ms - Protocol.EPSILON));

/** A shard's room stands for the whole rule's. */
function remainingOf({ room, reading }: Claim, spent: number): number {
  return room > spent ? Math.floor((room - spent + Protocol.EPSILON) / (reading.fraction || 1)) : 0;
}

/** How soon an allowed claim's counter is empty again. */
export function resetMsOf({ state, reading, used, amount, clearMs }: Claim): number {
  const { algorithm, windowMs } = state.rule;
  if (amount === 0 || algorithm === 'concurrency') return clearMs;
  if (algorithm === 'token-bucket') return ((used + amount) * windowMs) / (reading.limit * reading.fraction || 1);
  return algorithm === 'fixed-window' ? fixedWindowAt(state.rule, reading.nowMs).endMs - reading.nowMs : windowMs;
}

export function unlimited(degraded: boolean): Allowance {
  return new Allowance([], undefined, degraded);
}

const tighter = (best: Claim | undefined, claim: Claim): Claim =>
  best && remainingOf(best, best.amount) <= remainingOf(claim, claim.amount) ? best : claim;

/** Names the enforced rule with the least left. If that one is adaptive, `quota` names the tightest of the others. */
export function allowanceOf(claims: readonly Claim[]): Allowance {
  let tightest: Claim | undefined;
  let tightestStatic: Claim | undefined;
  let degraded = false;
  for (let i = 0; i < claims.length; i++) {
    const claim = claims[i] as Claim;
    const { shadow, adaptive } = claim.state.rule;
    degraded ||= claim.reading.degraded;
    if (shadow) continue;
    tightest = tighter(tightest, claim);
    if (!adaptive) tightestStatic = tighter(tightestStatic, claim);
  }
  const quota = tightestStatic !== tightest && tightestStatic && new Allowance([], tightestStatic, degraded);
  return new Allowance(claims, tightest, degraded, (quota as Quota) || undefined);
}

/** What a refusal says to wait when no counter can tell. */
export const UNKNOWN_WAIT_MS = 1000;

/** A refusal that no counter made. */
export function refusalOf(claim: Claim | undefined, reason: RefusalReason, waitMs: number, degraded = false): Decision {
  return {
    allowed: false,
    rule: claim?.state.rule.name ?? null,
    limit: claim ? (claim.options.ownLimit ?? claim.shard.limit) : 0,
    remaining: 0,
    retryAfterMs: Math.max(1, wholeMs(waitMs)),
    resetMs: wholeMs(waitMs),
    degraded,
    reason,
  };
}

/** The refusal of a claim whose counter had no room. */
export function refusalBy(claim: Claim, waitMs: number): Decision {
  return {
    allowed: false,
    rule: claim.state.rule.name,
    limit: claim.reading.limit,
    remaining: claim.reading.bannedForMs > 0 ? 0 : remainingOf(claim, 0),
    retryAfterMs: Math.max(1, wholeMs(waitMs)),
    resetMs: wholeMs(claim.clearMs),
    degraded: claim.reading.degraded,
    reason: claim.reading.bannedForMs > 0 ? 'banned' : waitMs === Number.POSITIVE_INFINITY ? 'never-fits' : 'limit',
  };
}
