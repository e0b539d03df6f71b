// Rules with `ban`. A ban is an auxiliary counter that is decided with the request's others (store/counters/auxiliary.ts).
import { needOf, UNREAD } from '../store/counters/operation.ts';
import { Kind, Protocol } from '../store/counters/protocol.ts';
import type { Claim } from './claim.ts';
import type { CounterStore } from './counter-store.ts';
import type { Decision } from './decision.ts';
import { allowanceOf, refusalBy } from './outcome.ts';
import type { RuleState } from './rule-state.ts';

/** The counter that requests with no key share is never banned, or one client could lock out all such others. */
const mayBeBanned = ({ state, options }: Claim): boolean => state.bans !== undefined && !options.anonymous;

/** Notes a failure that has ended, which unlike an attempt in progress can start a ban. */
export function countFailure(claim: Claim, amount: number, store: CounterStore): Promise<boolean> | undefined {
  const { endedFailures, refusals } = claim.state;
  if (!endedFailures || claim.options.anonymous || amount <= 0) return undefined;
  refusals.forget(claim);
  return store.adjust(claim.sibling(endedFailures), { kind: Kind.SETTLE, amount });
}

/** One request's look at the bans of its keys. */
export class BanCheck {
  /** The request's claims, and those on the auxiliary counters. Decide these. */
  readonly claims: Claim[];
  /** The bans that `conclude` started, on their way to the store. */
  readonly starting: Promise<boolean>[] = [];
  readonly #own: readonly Claim[];
  readonly #watched: { claim: Claim; ban: Claim; failures: Claim | undefined }[];

  /** Undefined when no rule of the request can ban it. */
  static of(claims: readonly Claim[]): BanCheck | undefined {
    return claims.some(mayBeBanned) ? new BanCheck(claims) : undefined;
  }

  private constructor(claims: readonly Claim[]) {
    this.#own = claims;
    this.#watched = claims.filter(mayBeBanned).map((claim) => {
      const { bans, endedFailures } = claim.state;
      const ban = claim.sibling(bans as RuleState);
      ban.edit().minRoom = 1;
      return { claim, ban, failures: endedFailures && claim.sibling(endedFailures) };
    });
    this.claims = [...claims, ...this.#watched.flatMap(({ ban, failures }) => (failures ? [ban, failures] : [ban]))];
  }

  /** Takes the decision on `claims`. Starts the bans that it calls for, and returns the request's own decision. */
  conclude(decision: Decision, store: CounterStore): Decision {
    if (decision.allowed) return allowanceOf(this.#own);
    let refusal = decision;
    for (const { claim, ban, failures } of this.#watched) {
      // A cached refusal, or one by a rule in another slot, did not get as far as this rule.
      if (ban.reading === UNREAD) continue;
      const need = needOf(claim) - Protocol.EPSILON;
      // A cost that could never fit, as under a pin of 0, says nothing of what the key has spent.
      const spent = need > 0 && claim.used > 0 && claim.room < need && need <= claim.reading.capacity;
      const exceeded = spent && !claim.options.waits && claim.reading.bannedForMs === 0;
      if (ban.used <= 0) {
        if (!exceeded || (failures && failures.used + need <= claim.reading.capacity)) continue;
        this.starting.push(store.adjust(ban, { kind: Kind.SETTLE, amount: 1, max: 1 }));
        // The same failures start only one ban.
        if (failures) this.starting.push(store.adjust(failures, { kind: Kind.CLEAR }));
      }
      const bannedForMs = Math.max(claim.reading.bannedForMs, ban.used > 0 ? ban.clearMs : ban.state.rule.windowMs);
      claim.reading = { ...claim.reading, bannedForMs };
      refusal = refusalBy(claim, Math.max(bannedForMs, refusal.retryAfterMs));
    }
    return refusal;
  }
}
