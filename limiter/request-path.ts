import { setImmediate as nextTurn } from 'node:timers/promises';
import { HeadgateError } from '../config/errors.ts';
import { COUNT_ALL } from '../store/counters/operation.ts';
import type { Backend } from './backend.ts';
import { assertOptions, type CheckOptions, idempotencyKeyOf, patternOf } from './call-options.ts';
import { type Cost, readCost, requestCostOf } from './cost.ts';
import type { Attributes, Decision } from './decision.ts';
import { DENIED, NO_RULES } from './matching/rule-set.ts';
import type { LimiterSettings } from './options.ts';
import { refusalOf, UNKNOWN_WAIT_MS, unlimited } from './outcome.ts';
import { BegunRequest, LimitedRequest, SELECT_CLAIMS, type SelectsClaims } from './request.ts';
import { awaitsEnd, type EndOptions, readValidEnding, settle } from './settlement.ts';
import { traced } from './tracing.ts';
import type { Warnings } from './warnings.ts';

/** Stands for options that the caller left out, which need no validation. */
export const NO_OPTIONS: CheckOptions = {};

export const closedError = (): HeadgateError =>
  new HeadgateError('HEADGATE_CLOSED', 'This limiter is closed. Create another, or close it after the last check.');

/** The one path of every request: its rules, admission control, the counters of all its rules, and its end. */
export class RequestPath {
  closed = false;
  readonly #backend: Backend;
  readonly #settings: LimiterSettings;
  readonly #warnings: Warnings;

  constructor(backend: Backend, settings: LimiterSettings, warnings: Warnings) {
    this.#backend = backend;
    this.#settings = settings;
    this.#warnings = warnings;
  }

  get #hasRules(): boolean {
    return this.#backend.rules.policy !== NO_RULES;
  }

  /** Throws once the limiter is closed. */
  open(): Backend {
    if (this.closed) throw closedError();
    return this.#backend;
  }

  readEnding(call: string, options: EndOptions | undefined, names?: string[]): EndOptions {
    const ending = readValidEnding(call, options, this.#warnings, names);
    if (typeof ending.cost === 'object') this.#warnings.unknownUnits(ending.cost, this.#backend.rules.units);
    return ending;
  }

  match(attributes: Attributes, cost: Cost, counts: number): LimitedRequest {
    return new LimitedRequest(attributes, this.#backend.rules.claimsOf(attributes, cost), requestCostOf(cost), counts);
  }

  /** Validates a call, and samples it. `names` are the options that the call takes. */
  requestOf<Request extends LimitedRequest>(
    Type: new (...given: ConstructorParameters<typeof LimitedRequest>) => Request,
    attributes: Attributes,
    options: CheckOptions & SelectsClaims,
    names: string[],
  ): Request {
    const { rules, traffic } = this.open();
    const cost = options === NO_OPTIONS ? 1 : this.#costOf(options, names);
    const request = new Type(attributes, rules.claimsOf(attributes, cost), requestCostOf(cost), COUNT_ALL);
    if (options !== NO_OPTIONS) this.#applyOptions(request, options);
    if (request.cost > 0) traffic?.see(request, options[SELECT_CLAIMS] !== undefined);
    return request;
  }

  #costOf(options: CheckOptions, names: string[]): Cost {
    assertOptions(options, names);
    const cost = readCost(options.cost);
    if (typeof cost === 'object' && this.#hasRules) this.#warnings.unknownUnits(cost, this.#backend.rules.units);
    return cost;
  }

  #applyOptions(request: LimitedRequest, options: CheckOptions & SelectsClaims): void {
    const { rules, byDigest } = this.#backend;
    if (request.claims !== DENIED) request.claims = options[SELECT_CLAIMS]?.(request.claims) ?? request.claims;
    request.pattern = patternOf(options);
    request.idempotency = idempotencyKeyOf(request.attributes, options, byDigest ? rules.policy.identity : undefined);
  }

  /** `begin`, published to those who trace decisions. */
  decide(request: LimitedRequest): Promise<Decision> {
    return traced(this.begin(request), this.#settings.namespace, request);
  }

  begin(request: LimitedRequest): Promise<Decision> {
    if (request.claims.length === 0) return this.#withoutClaims(request);
    const endless = this.#backend.rules.awaitsEnds && request.cost > 0 && !(request instanceof BegunRequest);
    return endless && request.claims.some(awaitsEnd) ? this.#admitAndEnd(request) : this.#admit(request);
  }

  #admit(request: LimitedRequest): Promise<Decision> {
    const backend = this.#backend;
    return backend.prepare(request)?.then(() => backend.admission.admit(request)) ?? backend.admission.admit(request);
  }

  /** For a `check` that matches a `concurrency` or `count: failures` rule. Its caller reports no end, so it ends at once. */
  async #admitAndEnd(request: LimitedRequest): Promise<Decision> {
    this.#warnings.noEnd(request.claims.filter(awaitsEnd).map(({ state }) => state.rule));
    request.claims = request.claims.filter(({ state }) => state.rule.algorithm !== 'concurrency');
    const decision = await (request.claims.length > 0 ? this.#admit(request) : this.#withoutClaims(request));
    if (decision.allowed) void this.end(request, undefined);
    return decision;
  }

  readonly end = async (request: LimitedRequest, options: EndOptions | undefined): Promise<void> => {
    const ending = this.readEnding('end', options);
    const settles = ending.cost !== undefined || request.claims.some(awaitsEnd);
    if (settles && !this.closed) await settle(request.claims, ending, this.#backend.counters);
  };

  #withoutClaims(request: LimitedRequest): Promise<Decision> {
    if (request.claims !== DENIED) return this.#hasRules ? Promise.resolve(unlimited(false)) : this.#withoutRules();
    if (request.cost > 0) this.#backend.traffic?.seeRefusal(request, 'denied');
    return Promise.resolve({ ...refusalOf(undefined, 'denied', Number.POSITIVE_INFINITY), resetMs: 0 });
  }

  async #withoutRules(): Promise<Decision> {
    this.#warnings.noRules();
    // Rules can arrive only if a caller in a tight loop lets the event loop turn.
    await nextTurn();
    return this.#settings.onNoRules === 'allow'
      ? unlimited(true)
      : refusalOf(undefined, 'outage', UNKNOWN_WAIT_MS, true);
  }
}
