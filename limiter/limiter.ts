import { HeadgateError } from '../config/errors.ts';
import { withSecretsOf } from '../config/redact-policy.ts';
import type { Policy, Rule } from '../config/rule.ts';
import { isSecret } from '../config/secrets.ts';
import { withTimeout } from '../store/client/timeout.ts';
import { COUNT_ALLOWED, COUNT_REFUSED } from '../store/counters/operation.ts';
import type { Backend } from './backend.ts';
import {
  assertOptions,
  BEGIN_OPTIONS,
  type BeginOptions,
  CHECK_OPTIONS,
  type CheckOptions,
  millisecondsOf,
  type RefundOptions,
  refundOf,
  signalOf,
  WAIT_OPTIONS,
  type WaitOptions,
} from './call-options.ts';
import type { Claim } from './claim.ts';
import { type Cost, readCost } from './cost.ts';
import type { Attributes, Decision } from './decision.ts';
import { type JoinedDecision, JoinedRequest, type Part } from './joined-request.ts';
import { assertRealValues, banOf, type KeySettingOptions, noRedis, overrideOf, storeSetting } from './key-settings.ts';
import { NO_RULES } from './matching/rule-set.ts';
import { MemoryBackend } from './memory/memory-backend.ts';
import type { LimiterSettings, Warning } from './options.ts';
import { refusalOf, UNKNOWN_WAIT_MS } from './outcome.ts';
import { RedisBackend } from './redis/redis-backend.ts';
import { type Begun, BegunRequest, LimitedRequest, type SelectsClaims } from './request.ts';
import { closedError, NO_OPTIONS, RequestPath } from './request-path.ts';
import { type EndOptions, refundClaims, settleCost } from './settlement.ts';
import { traced } from './tracing.ts';
import { type RuleUsage, usageOf } from './usage.ts';
import { type WaitingRequest, WaitQueue } from './wait-queue.ts';
import { Warnings } from './warnings.ts';

export class Limiter {
  readonly #settings: LimiterSettings;
  readonly #backend: Backend;
  readonly #path: RequestPath;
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
    this.#path = new RequestPath(this.#backend, settings, this.#warnings);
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
    const request = this.#path.requestOf(BegunRequest, attributes, options, BEGIN_OPTIONS);
    request.signal = signalOf(options);
    request.connection = options.connection;
    return request.begun(await this.#path.decide(request), this.#path.end);
  }

  /** Like `begin`, but never waits. A refusal or an outage is a value; only the caller's own mistake rejects. */
  check(attributes: Attributes, options: CheckOptions = NO_OPTIONS): Promise<Decision> {
    try {
      return this.#path.decide(this.#path.requestOf(LimitedRequest, attributes, options, CHECK_OPTIONS));
    } catch (error) {
      return Promise.reject(error);
    }
  }

  /**
   * Like `check`, for one request that several sets of attributes describe.
   * @internal
   */
  async checkJoined(parts: readonly Part[]): Promise<JoinedDecision> {
    const { rules, traffic, counters } = this.#path.open();
    const request = new JoinedRequest(rules, parts);
    if (request.cost > 0) traffic?.see(request);
    return request.explain(await this.#path.decide(request), counters);
  }

  /**
   * Like `check`, but queues behind earlier callers for the same counters until the request fits. It answers with a
   * refusal as soon as it cannot fit in time, and rejects with the signal's reason when aborted.
   */
  async wait(attributes: Attributes, options: WaitOptions = {}): Promise<Decision> {
    assertOptions(options, WAIT_OPTIONS);
    const cost = readCost(options.cost);
    const { claims } = this.#path.requestOf(LimitedRequest, attributes, { cost }, WAIT_OPTIONS);
    const copy: Record<string, Attributes[string]> = Object.create(null);
    for (const name in attributes) copy[name] = attributes[name];
    const request: WaitingRequest = {
      cost,
      // The rules may change while it waits.
      attempt: () => {
        const attempt = this.#path.match(copy, cost, COUNT_ALLOWED);
        for (const claim of attempt.claims) claim.edit().waits = true;
        return this.#path.begin(attempt);
      },
      refund: (decision) => void this.refund(decision).catch(() => {}),
      giveUp: (last) => {
        const enforced = claims.find(({ state }) => !state.rule.shadow);
        return this.#backend.counters.count(
          last ?? refusalOf(enforced, 'queue-full', UNKNOWN_WAIT_MS),
          claims,
          COUNT_REFUSED,
        );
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
    const { rules, counters } = this.#path.open();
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
    return this.#path.readEnding(call, options, names);
  }

  /** Where these attributes stand with each rule that matches them. It spends nothing. */
  async usage(attributes: Attributes): Promise<RuleUsage[]> {
    const backend = this.#path.open();
    const request = this.#path.match(attributes, 0, 0);
    await backend.prepare(request);
    return Promise.all(request.claims.map((claim) => usageOf(claim, backend.counters)));
  }

  /**
   * Like `usage`, for one rule, whether or not its `match` holds.
   * @internal
   */
  async usageOn(rule: string, key: Attributes): Promise<RuleUsage> {
    const { rules, counters } = this.#path.open();
    return usageOf(rules.claimOn(rule, key), counters);
  }

  /**
   * The list that decides these attributes in place of the rules, if one does.
   * @internal
   */
  listOf(attributes: Attributes): 'exempt' | 'deny' | undefined {
    return this.#path.open().rules.listOf(attributes);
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
    const { rules, byDigest } = this.#path.open();
    const claim = rules.claimOn(rule, key);
    if (!byDigest) assertRealValues(claim.state.rule, key);
    return claim;
  }

  /** Empties one key's counter and lifts its ban. Resolves to false when there was neither. */
  async reset(rule: string, key: Attributes = {}): Promise<boolean> {
    const backend = this.#path.open();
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
    this.#path.closed = true;
    this.#closing ??= this.#backend.close();
    return this.#closing;
  }
}
