// A request may meet several `rateLimit`s of one limiter, such as one before authentication and one after it.
import type { Claim } from '../../limiter/claim.ts';
import type { Cost } from '../../limiter/cost.ts';
import type { Attributes, Decision } from '../../limiter/decision.ts';
import type { Limiter } from '../../limiter/limiter.ts';
import { Allowance } from '../../limiter/outcome.ts';
import type { EndOptions } from '../../limiter/settlement.ts';
import type { Answer } from '../answer.ts';
import type { RequestEnd } from './request-end.ts';

/** What a handler knows better than the middleware. */
export type Settlement = Pick<EndOptions, 'cost' | 'outcome'>;

const remainingIn = (decision: Decision): number => (decision.quota ?? decision).remaining;
const isEmpty = (headers: Answer['headers']): boolean => Object.keys(headers).length === 0;

const NONE: readonly never[] = [];
/** A push would reserve room for 17 items, where most requests have one. */
const appended = <Item>(list: readonly Item[], item: Item): Item[] => (list.length > 0 ? [...list, item] : [item]);

/** A request's property, with one entry for each limiter that has seen it. A WeakMap would cost more than the decision. */
const CHARGES = Symbol('headgate charges');
type Charged = object & { [CHARGES]?: RequestCharges[] };

/**
 * Reports a request's real `cost`, or an `outcome` in place of its status. `request` is what the options' functions get.
 * A cost is settled at once, also after the answer; an outcome must come no later than that. It never rejects.
 */
export async function settle(request: object, settlement: Settlement): Promise<void> {
  await Promise.all((request as Charged | undefined)?.[CHARGES]?.map((charges) => charges.settle(settlement)) ?? []);
}

/** What the middlewares that a request has passed have learned of it, and charged it. */
export class RequestCharges {
  attributes: Attributes | undefined;
  cost: Cost = 1;
  readonly #limiter: Limiter;
  #middlewares: readonly unknown[] = NONE;
  #steps: readonly { decision: Decision; end: RequestEnd }[] = NONE;
  #outcome: Settlement['outcome'];
  #shown: { decision: Decision; headers: Answer['headers'] } | undefined;

  /** `request` is the framework's object, and `rawRequest` the one that it wraps. Either finds the same charges. */
  static of(limiter: Limiter, request: Charged, rawRequest: Charged): RequestCharges {
    const all = rawRequest[CHARGES] ?? request[CHARGES];
    const known = all?.find((charges) => charges.#limiter === limiter);
    const charges = known ?? new RequestCharges(limiter);
    if (!known) all?.push(charges);
    rawRequest[CHARGES] = request[CHARGES] = all ?? [charges];
    return charges;
  }

  private constructor(limiter: Limiter) {
    this.#limiter = limiter;
  }

  /** False when the request has met this middleware before. */
  meets(middleware: unknown): boolean {
    if (this.#middlewares.includes(middleware)) return false;
    this.#middlewares = appended(this.#middlewares, middleware);
    return true;
  }

  /** The claims that are not charged yet. Where a rule's key has changed, the old key gets its charge back. */
  uncharged(claims: Claim[]): Claim[] {
    return claims.filter(({ state: { rule }, key }) => {
      for (const { decision } of this.#steps.toReversed()) {
        const earlier = Allowance.claimsOf(decision).find(({ state }) => state.rule.name === rule.name);
        if (!earlier) continue;
        if (earlier.cost > 0 && earlier.key === key) return false;
        if (earlier.cost > 0) this.#limiter.refund(decision, { rule: rule.name }).catch(() => {});
        // The real cost is for the new claim alone.
        earlier.spent = false;
        break;
      }
      return true;
    });
  }

  /** Records a decision and its headers. Returns the headers of a refusal, else of the tightest quota so far. */
  add(decision: Decision, end: RequestEnd, headers: Answer['headers']): Answer['headers'] {
    const shown = this.#shown;
    // The 429 is no failure of the client's, nor the 403. An outcome that the app has reported stands.
    if (!decision.allowed) for (const step of this.#steps) step.end.outcome ??= 'ignore';
    end.outcome = this.#outcome;
    this.#steps = appended(this.#steps, { decision, end });
    if (shown && decision.allowed && !isEmpty(shown.headers)) {
      if (isEmpty(headers) || remainingIn(shown.decision) <= remainingIn(decision)) return shown.headers;
    }
    // One object for all, since Hono's outermost middleware is the last to set its headers.
    this.#shown = { decision, headers: shown ? Object.assign(shown.headers, headers) : headers };
    return this.#shown.headers;
  }

  settle(settlement: Settlement): Promise<unknown> {
    const { cost, outcome = this.#outcome } = this.#limiter.readEnding('settle', settlement, ['cost', 'outcome']);
    this.#outcome = outcome;
    if (outcome) for (const { end } of this.#steps) end.outcome = outcome;
    return Promise.all(
      cost === undefined ? [] : this.#steps.map(({ decision }) => this.#limiter.settleCost(decision, cost)),
    );
  }
}
