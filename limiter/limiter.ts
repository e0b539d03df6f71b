import { setImmediate as nextTurn } from 'node:timers/promises';
import { HeadgateError } from '../config/errors.ts';
import { withSecretsOf } from '../config/redact-policy.ts';
import type { Policy, Rule } from '../config/rule.ts';
import { isSecret } from '../config/secrets.ts';
import { withTimeout } from '../store/client/timeout.ts';
import { COUNT_ALL, COUNT_ALLOWED, COUNT_REFUSED } from '../store/counters/operation.ts';
import type { Backend } from './backend.ts';
import {
  assertOptions,
  BEGIN_OPTIONS,
  type BeginOptions,
  CHECK_OPTIONS,
  type CheckOptions,
  idempotencyKeyOf,
  millisecondsOf,
  patternOf,
  type RefundOptions,
  refundOf,
  signalOf,
  WAIT_OPTIONS,
  type WaitOptions,
} from './call-options.ts';
import type { Claim } from './claim.ts';
import { type Cost, readCost, requestCostOf } from './cost.ts';
import type { Attributes, Decision } from './decision.ts';
import { type JoinedDecision, JoinedRequest, type Part } from './joined-request.ts';
import { assertRealValues, banOf, type KeySettingOptions, noRedis, overrideOf, storeSetting } from './key-settings.ts';
import { DENIED, NO_RULES } from './matching/rule-set.ts';
import { MemoryBackend } from './memory/memory-backend.ts';
import type { LimiterSettings, Warning } from './options.ts';
import { refusalOf, unlimited } from './outcome.ts';
import { RedisBackend } from './redis/redis-backend.ts';
import { type Begun, BegunRequest, LimitedRequest, SELECT_CLAIMS, type SelectsClaims } from './request.ts';
import { awaitsEnd, type EndOptions, readValidEnding, refundClaims, settle, settleCost } from './settlement.ts';
import { traced } from './tracing.ts';
import { type RuleUsage, usageOf } from './usage.ts';
import { type WaitingRequest, WaitQueue } from './wait-queue.ts';
import { Warnings } from './warnings.ts';

const RETRY_MS = 1000;
const NO_OPTIONS: CheckOptions = {};

const closedError = (): HeadgateError =>
  new HeadgateError('HEADGATE_CLOSED', 'This limiter is closed. Create another, or close it after the last check.');

export class Limiter {
  readonly #settings: LimiterSettings;
  readonly #backend: Backend;
  readonly #waiting = new WaitQueue();
  readonly #warnings: Warnings;
  #closing: Promise<void> | undefined;

  static async start(settings: LimiterSettings): Promise<Limiter> {
    const limiter = new Limiter(settings);
    await limiter.#backend.start();
    return limiter;
  }

  private constructor(settings: LimiterSettings) {
    const { redis, policy, now, watchEventLoop } = settings;
    this.#settings = settings;
    this.#warnings = new Warnings(settings);
    this.#backend = redis ? new RedisBackend(redis, settings, this.#warnings) : new MemoryBackend(now, watchEventLoop);
    if (policy) this.#backend.follow(policy);
  }

  /** The rules in force and how HTTP clients are identified: a new object after each change, undefined until known. */
  get policy(): Policy | undefined {
    const { policy } = this.#backend.rules;
    return policy === NO_RULES ? undefined : policy;
  }

  /** The attributes that some rule reads. */
  get attributeNames(): ReadonlySet<string> {
    return this.#backend.rules.attributeNames;
  }

  /** True when rules are known and Redis is answering and takes writes. */
  get healthy(): boolean {
    return this.policy !== undefined && this.#backend.up;
  }

  /** @internal */
  get scrapeSecret(): Backend['scrapeSecret'] {
    return this.#backend.scrapeSecret;
  }

  rule(name: string): Rule | undefined {
    return this.#backend.rules.states.get(name)?.rule;
  }

  /** Decides a request whose end the caller reports. Under an adaptive rule it may first wait in the admission queue. */
  async begin(attributes: Attributes, options: BeginOptions & SelectsClaims = NO_OPTIONS): Promise<Begun> {
    const request = this.#requestOf(BegunRequest, attributes, options, BEGIN_OPTIONS);
    request.signal = signalOf(options);
    request.connection = options.connection;
    return request.begun(await this.#decide(request), this.#end);
  }

  /** Like `begin`, but never waits. A refusal or an outage is a value; only the caller's own mistake rejects. */
  check(attributes: Attributes, options: CheckOptions = NO_OPTIONS): Promise<Decision> {
    try {
      return this.#decide(this.#requestOf(LimitedRequest, attributes, options, CHECK_OPTIONS));
    } catch (error) {
      return Promise.reject(error);
    }
  }

  /**
   * Like `check`, for one request that several sets of attributes describe.
   * @internal
   */
  async checkJoined(parts: readonly Part[]): Promise<JoinedDecision> {
    const { rules, traffic, counters } = this.#open();
    const request = new JoinedRequest(rules, parts);
    if (request.cost > 0) traffic?.see(request);
    return request.explain(await this.#decide(request), counters);
  }

  /**
   * Like `check`, but queues behind earlier callers for the same counters until the request fits. It answers with a
   * refusal as soon as it cannot fit in time, and rejects with the signal's reason when aborted.
   */
  async wait(attributes: Attributes, options: WaitOptions = {}): Promise<Decision> {
    assertOptions(options, WAIT_OPTIONS);
    const cost = readCost(options.cost);
    const { claims } = this.#requestOf(LimitedRequest, attributes, { cost }, WAIT_OPTIONS);
    const copy: Record<string, Attributes[string]> = Object.create(null);
    for (const name in attributes) copy[name] = attributes[name];
    const request: WaitingRequest = {
      cost,
      // The rules may change while it waits.
      attempt: () => {
        const attempt = this.#match(copy, cost, COUNT_ALLOWED);
        for (const claim of attempt.claims) claim.edit().waits = true;
        return this.#begin(attempt);
      },
      refund: (decision) => void this.refund(decision).catch(() => {}),
      giveUp: (last) => {
        const enforced = claims.find(({ state }) => !state.rule.shadow);
        return this.#backend.counters.count(last ?? refusalOf(enforced, 'queue-full', RETRY_MS), claims, COUNT_REFUSED);
      },
    };
    const queue = JSON.stringify(
      claims.map(({ state, key, options }) => [state.rule.name, key, options.depth, options.tenant]),
    );
    const timeoutMs = millisecondsOf('timeoutMs', options.timeoutMs, 10_000);
    return traced(this.#waiting.join(queue, request, timeoutMs, signalOf(options)), this.#settings.namespace);
  }

  /**
   * Gives back what an allowed decision spent, unless its window has ended: all that is left of it, or `cost`, to every
   * rule or to `rule` alone. Resolves to false when there was nothing to give, or Redis did not confirm in time.
   */
  async refund(decision: Decision, options: RefundOptions = {}): Promise<boolean> {
    const { rules, counters } = this.#open();
    const refund = refundOf(decision, options, (name) => rules.states.has(name));
    return (await withTimeout(this.#settings.timeoutMs, refundClaims(decision, refund, counters))) ?? false;
  }

  /**
   * Settles what an allowed decision really cost, apart from its end.
   * @internal
   */
  async settleCost(decision: Decision, cost: Cost): Promise<void> {
    if (!this.#closing) await settleCost(decision, cost, this.#backend.counters);
  }

  /** @internal */
  readEnding(call: string, options: EndOptions | undefined, names?: string[]): EndOptions {
    const ending = readValidEnding(call, options, this.#warnings, names);
    if (typeof ending.cost === 'object') this.#warnings.unknownUnits(ending.cost, this.#backend.rules.units);
    return ending;
  }

  /** Where these attributes stand with each rule that matches them. It spends nothing. */
  async usage(attributes: Attributes): Promise<RuleUsage[]> {
    const backend = this.#open();
    const request = this.#match(attributes, 0, 0);
    await backend.prepare(request);
    return Promise.all(request.claims.map((claim) => usageOf(claim, backend.counters)));
  }

  /**
   * Like `usage`, for one rule, whether or not its `match` holds.
   * @internal
   */
  async usageOn(rule: string, key: Attributes): Promise<RuleUsage> {
    const { rules, counters } = this.#open();
    return usageOf(rules.claimOn(rule, key), counters);
  }

  /**
   * The list that decides these attributes in place of the rules, if one does.
   * @internal
   */
  listOf(attributes: Attributes): 'exempt' | 'deny' | undefined {
    return this.#open().rules.listOf(attributes);
  }

  /** Gives one key of a rule a limit that comes before all in the configuration. Null removes it. */
  async override(
    rule: string,
    key: Attributes,
    limit: number | 'unlimited' | null,
    options: KeySettingOptions = {},
  ): Promise<void> {
    await storeSetting(this.#claimToSet(rule, key), overrideOf(limit, options), this.#backend.counters);
  }

  /** Has a rule refuse one key, at any cost, until `forMs` has passed or the key is reset. */
  async ban(rule: string, key: Attributes, options: KeySettingOptions = {}): Promise<void> {
    const claim = this.#claimToSet(rule, key);
    await storeSetting(claim, banOf(claim, options), this.#backend.counters);
  }

  #claimToSet(rule: string, key: Attributes): Claim {
    const { rules, byDigest } = this.#open();
    const claim = rules.claimOn(rule, key);
    if (!byDigest) assertRealValues(claim.state.rule, key);
    return claim;
  }

  /** Empties one key's counter and lifts its ban. Resolves to false when there was neither. */
  async reset(rule: string, key: Attributes = {}): Promise<boolean> {
    const backend = this.#open();
    return backend.reset(backend.rules.claimOn(rule, key), key).catch((error) => {
      throw error instanceof HeadgateError ? error : noRedis(error);
    });
  }

  /**
   * Makes these attributes secret in rules given in code. Published rules must be read alike by every process.
   * @internal
   */
  keepSecret(names: string[]): void {
    this.#backend.traffic?.keepSecret(names);
    const { policy } = this;
    const open = names.filter((name) => this.attributeNames.has(name) && !isSecret(name, policy?.identity ?? {}));
    if (!policy || open.length === 0) return;
    if (this.#settings.followsDaemon) this.#warnings.secretInClear(open);
    else this.#backend.follow(withSecretsOf({ ...policy.identity, secretAttributes: open }, policy));
  }

  /** Passes a warning to `onWarning`, once for each code. */
  warn(code: Warning['code'], message: string): void {
    this.#warnings.once(code, message);
  }

  /** Answers the checks in flight, returns leased tokens and slots, reports the last counts and disconnects. */
  close(): Promise<void> {
    if (!this.#closing) this.#waiting.close(closedError());
    this.#closing ??= this.#backend.close();
    return this.#closing;
  }

  #open(): Backend {
    if (this.#closing) throw closedError();
    return this.#backend;
  }

  #match(attributes: Attributes, cost: Cost, counts: number): LimitedRequest {
    return new LimitedRequest(attributes, this.#backend.rules.claimsOf(attributes, cost), requestCostOf(cost), counts);
  }

  #requestOf<Request extends LimitedRequest>(
    Type: new (...given: ConstructorParameters<typeof LimitedRequest>) => Request,
    attributes: Attributes,
    options: CheckOptions & SelectsClaims,
    names: string[],
  ): Request {
    const { rules, traffic } = this.#open();
    const cost = options === NO_OPTIONS ? 1 : this.#costOf(options, names);
    const request = new Type(attributes, rules.claimsOf(attributes, cost), requestCostOf(cost), COUNT_ALL);
    if (options !== NO_OPTIONS) this.#applyOptions(request, options);
    if (request.cost > 0) traffic?.see(request);
    return request;
  }

  #costOf(options: CheckOptions, names: string[]): Cost {
    assertOptions(options, names);
    const cost = readCost(options.cost);
    if (typeof cost === 'object' && this.policy) this.#warnings.unknownUnits(cost, this.#backend.rules.units);
    return cost;
  }

  #applyOptions(request: LimitedRequest, options: CheckOptions & SelectsClaims): void {
    const { rules, byDigest } = this.#backend;
    if (request.claims !== DENIED) request.claims = options[SELECT_CLAIMS]?.(request.claims) ?? request.claims;
    request.pattern = patternOf(options);
    request.idempotency = idempotencyKeyOf(request.attributes, options, byDigest ? rules.policy.identity : undefined);
  }

  #decide(request: LimitedRequest): Promise<Decision> {
    return traced(this.#begin(request), this.#settings.namespace, request);
  }

  /** The one path of every request: admission control, then the counters of all its rules. */
  #begin(request: LimitedRequest): Promise<Decision> {
    if (request.claims.length === 0) return this.#withoutClaims(request);
    const endless = this.#backend.rules.awaitsEnds && request.cost > 0 && !(request instanceof BegunRequest);
    return endless && request.claims.some(awaitsEnd) ? this.#admitAndEnd(request) : this.#admit(request);
  }

  #admit(request: LimitedRequest): Promise<Decision> {
    const backend = this.#backend;
    return backend.prepare(request)?.then(() => backend.admission.admit(request)) ?? backend.admission.admit(request);
  }

  /** For a request whose end some rule needs, and will not hear of. */
  async #admitAndEnd(request: LimitedRequest): Promise<Decision> {
    this.#warnings.noEnd(request.claims.filter(awaitsEnd).map(({ state }) => state.rule));
    request.claims = request.claims.filter(({ state }) => state.rule.algorithm !== 'concurrency');
    const decision = await (request.claims.length > 0 ? this.#admit(request) : this.#withoutClaims(request));
    if (decision.allowed) void this.#end(request, undefined);
    return decision;
  }

  readonly #end = async (request: LimitedRequest, options: EndOptions | undefined): Promise<void> => {
    const ending = this.readEnding('end', options);
    const settles = ending.cost !== undefined || request.claims.some(awaitsEnd);
    if (settles && !this.#closing) await settle(request.claims, ending, this.#backend.counters);
  };

  #withoutClaims(request: LimitedRequest): Promise<Decision> {
    if (request.claims !== DENIED) return this.policy ? Promise.resolve(unlimited(false)) : this.#withoutRules();
    if (request.cost > 0) this.#backend.traffic?.seeRefusal(request, 'denied');
    return Promise.resolve({ ...refusalOf(undefined, 'denied', Number.POSITIVE_INFINITY), resetMs: 0 });
  }

  async #withoutRules(): Promise<Decision> {
    this.#warnings.noRules();
    // Rules can arrive only if a caller in a tight loop lets the event loop turn.
    await nextTurn();
    return this.#settings.onNoRules === 'allow' ? unlimited(true) : refusalOf(undefined, 'outage', RETRY_MS, true);
  }
}
