import { clientKey } from '../../config/patterns/address.ts';
import { hashOf } from '../../store/counters/counter-key.ts';
import { COUNT_ALLOWED } from '../../store/counters/operation.ts';
import type { Claim } from '../claim.ts';
import type { CounterStore } from '../counter-store.ts';
import type { Decision } from '../decision.ts';
import type { BegunRequest } from '../request.ts';
import type { Route } from '../routes/route.ts';
import type { QueueRequest } from './entry.ts';

/** A nested request goes before every class, since the request around it holds a slot meanwhile. */
const NESTED_PRIORITY = -1;

/** A limiter's request, as the admission queue of `claim`'s rule sees it. */
export class QueuedRequest implements QueueRequest {
  readonly route: Route;
  readonly cost: number;
  readonly priority: number;
  readonly nested: boolean;
  readonly cannotWait: boolean;
  readonly #request: BegunRequest;
  readonly #claim: Claim;
  readonly #context: { readonly decider: CounterStore; readonly ipv6Prefix: number };
  readonly #routeName: string;

  constructor(
    request: BegunRequest,
    claim: Claim,
    route: Route,
    nested: boolean,
    context: { readonly decider: CounterStore; readonly ipv6Prefix: number },
  ) {
    let priority = claim.options.priority;
    // With no classes of its own, the queue follows those of another adaptive rule.
    for (const other of request.claims) {
      if (other.state.guarded && claim.state.rule.priorities.length === 0)
        priority = Math.min(priority, other.options.priority);
    }
    this.route = route;
    this.cost = request.cost;
    this.priority = nested ? NESTED_PRIORITY : priority;
    this.nested = nested;
    this.cannotWait = request.connection !== undefined && 'cannotWait' in request.connection;
    this.#request = request;
    this.#claim = claim;
    this.#routeName = claim.route;
    this.#context = context;
  }

  client(): number {
    const { claims, attributes } = this.#request;
    const tenant =
      this.#claim.options.tenant ??
      claims.find(({ state, options }) => state.guarded && options.tenant)?.options.tenant;
    const ip = (): string => clientKey(String(attributes.ip ?? ''), this.#context.ipv6Prefix);
    return hashOf(tenant ?? (attributes.user?.toString() || ip()));
  }

  /** Only the last refusal counts, so this counts none. */
  attempt(yields: boolean): Promise<Decision> {
    // A claim that names no route cannot reach the tokens that are kept for routes within their threshold. Nor would it
    // keep its class's place among those.
    this.#claim.route = yields && this.#claim.state.rule.priorities.length === 0 ? '' : this.#routeName;
    const { claims, counts, idempotency } = this.#request;
    return this.#context.decider.decide(claims, counts & COUNT_ALLOWED, idempotency);
  }

  /** A request with an id would be given its first answer again. */
  mayRetry({ rule, reason }: Decision): boolean {
    const { name, per } = this.#claim.state.rule;
    return rule === name && reason === 'limit' && per.length === 0 && !this.#request.idempotency;
  }

  isAbandoned(): boolean {
    return this.#request.connection?.destroyed === true || this.#request.signal?.aborted === true;
  }
}
