// Admission control: stands between a request and its counters. It names the request's route for each adaptive rule,
// and has it wait in an admission queue if its end will be reported, or else sheds it while the event loop lags.
import { AsyncLocalStorage } from 'node:async_hooks';
import { DEFAULT_IDENTITY } from '../../config/rule.ts';
import { COUNT_REFUSED } from '../../store/counters/operation.ts';
import type { RuleUsage } from '../../store/routes/reports.ts';
import type { RouteTables } from '../../store/routes/tables.ts';
import type { Claim } from '../claim.ts';
import type { CounterStore } from '../counter-store.ts';
import type { Decision } from '../decision.ts';
import type { RuleSet } from '../matching/rule-set.ts';
import { refusalOf } from '../outcome.ts';
import { BegunRequest, type LimitedRequest } from '../request.ts';
import type { Route } from '../routes/route.ts';
import type { RuleState } from '../rule-state.ts';
import type { Clock } from './clock.ts';
import type { Entry } from './entry.ts';
import { LoopLagShedder } from './loop-lag.ts';
import { QueuedRequest } from './queued-request.ts';
import { RuleAdmission } from './rule-admission.ts';

const SHED_RETRY_MS = 100;

/** One adaptive rule's view of a request. */
interface Routed {
  readonly claim: Claim;
  readonly rule: RuleAdmission;
  readonly route: Route;
}

/** A request waits in one queue: that of its broadest rule, where it meets the most of its competitors. */
const breadthOf = ({ claim }: Routed): number =>
  -Object.keys(claim.state.rule.match).length - 100 * claim.state.rule.per.length;

export class Admission {
  readonly decider: CounterStore;
  ipv6Prefix = DEFAULT_IDENTITY.ipv6Prefix;
  readonly #clock: Clock;
  readonly #lag: LoopLagShedder | undefined;
  readonly #running = new AsyncLocalStorage<Entry>();
  #rules = new Map<string, { state: RuleState; admission: RuleAdmission }>();
  #periodFromMs: number;
  #fleet: RouteTables | undefined;
  /** Tracking async context slows every promise, so it starts only once the app itself has called `begin`. */
  #mayNest = false;

  constructor(clock: Clock, watchEventLoop: boolean, decider: CounterStore) {
    this.decider = decider;
    this.#clock = clock;
    this.#lag = watchEventLoop ? new LoopLagShedder() : undefined;
    this.#periodFromMs = clock.now();
  }

  /** Follows a new set of rules. One that keeps its name keeps what was learned. */
  setRules({ states, policy }: RuleSet): void {
    this.ipv6Prefix = policy.identity.ipv6Prefix;
    const known = this.#rules;
    this.#rules = new Map();
    for (const state of states.values()) {
      const { name, adaptive } = state.rule;
      if (!adaptive) continue;
      const admission = known.get(name)?.admission ?? new RuleAdmission(this.#clock, this.#lag !== undefined);
      admission.queue.configuredMaxWaitMs = adaptive.maxWaitMs;
      state.admission = admission;
      this.#rules.set(name, { state, admission });
    }
    if (this.#fleet) this.adopt(this.#fleet);
  }

  /** True if the fleet's route tables are of any use here. */
  get hasRules(): boolean {
    return this.#rules.size > 0;
  }

  adopt(fleet: RouteTables): void {
    this.#fleet = fleet;
    for (const [name, { admission }] of this.#rules) admission.adopt(fleet.rules.get(name) ?? []);
  }

  /** The traffic of each service-wide rule since the last call. */
  closePeriod(): RuleUsage[] {
    const spanMs = this.#clock.now() - this.#periodFromMs;
    this.#periodFromMs += spanMs;
    return [...this.#rules.values()].flatMap(({ state: { rule }, admission }) => {
      const usage = admission.closePeriod(rule, spanMs);
      return rule.per.length === 0 ? usage : [];
    });
  }

  admit(request: LimitedRequest): Promise<Decision> {
    const routed = request.cost > 0 && this.hasRules ? this.#route(request) : undefined;
    return routed
      ? this.#admitRouted(request, routed)
      : this.decider.decide(request.claims, request.counts, request.idempotency);
  }

  #admitRouted(request: LimitedRequest, routed: Routed[]): Promise<Decision> {
    let queued: Routed | undefined;
    for (const each of routed) {
      each.rule.weigh(each.claim, each.route);
      if (each.claim.state.guarded && (!queued || breadthOf(each) > breadthOf(queued))) queued = each;
    }
    return queued && request instanceof BegunRequest
      ? this.#enqueue(request, routed, queued)
      : this.#decideNow(request, routed);
  }

  /** Refuses what still waits. */
  close(): void {
    for (const { admission } of this.#rules.values()) admission.queue.drop(true);
    this.#lag?.close();
  }

  #runnerOf(entry: Entry): BegunRequest['run'] {
    return (work) => this.#running.run(entry, work);
  }

  #route({ claims, attributes, pattern }: LimitedRequest): Routed[] | undefined {
    let routed: Routed[] | undefined;
    for (const claim of claims) {
      const rule = claim.state.admission;
      if (!rule) continue;
      const each = { claim, rule, route: rule.classify(attributes, pattern) };
      if (routed) routed.push(each);
      else routed = [each];
    }
    return routed;
  }

  async #decideNow(request: LimitedRequest, routed: Routed[]): Promise<Decision> {
    const { claims, counts, cost } = request;
    const shed = routed.find(({ claim, rule }) => claim.state.guarded && this.#lag?.sheds(rule.shedRankOf(claim)));
    const decision = shed
      ? this.decider.count(refusalOf(shed.claim, 'overload', SHED_RETRY_MS), claims, counts)
      : await this.decider.decide(claims, counts, request.idempotency);
    if (decision.allowed || counts & COUNT_REFUSED) {
      for (const { claim, rule, route } of routed) rule.count(claim, route, decision);
    }
    if (!decision.allowed || !(request instanceof BegunRequest)) return decision;
    const startedAtMs = this.#clock.now();
    request.onRelease((ending) => {
      if (ending !== 'done') return;
      for (const { rule, route } of routed) rule.routes.observe(route, this.#clock.now() - startedAtMs, cost);
    });
    return decision;
  }

  #enqueue(request: BegunRequest, routed: Routed[], queued: Routed): Promise<Decision> {
    const { claims, counts, signal, cost } = request;
    const { claim, route, rule } = queued;
    // A key that is known to be spent takes no place in the queue. The service's own limit is for the queue to share out.
    for (const other of request.idempotency ? [] : claims) {
      const refusal = other === claim && claim.key === '' ? undefined : other.state.refusals.get(other);
      if (refusal) return Promise.resolve(this.decider.count(refusal, claims, counts));
    }
    this.#mayNest ||= request.connection === undefined;
    const nested = this.#running.getStore()?.state === 'running';
    const onAbort = signal && ((): void => rule.queue.drop());
    if (onAbort) signal.addEventListener('abort', onAbort);

    return rule.queue.admit(new QueuedRequest(request, claim, route, nested, this)).then((entry) => {
      if (onAbort) signal.removeEventListener('abort', onAbort);
      if (entry.resolve) request.queuedMs = this.#clock.now() - entry.arrivedAtMs;
      const decision = entry.decision ?? refusalOf(claim, 'overload', SHED_RETRY_MS);
      for (const each of routed) {
        if (each.rule.count(each.claim, each.route, decision)) each.rule.queuedCost += cost;
      }
      if (!decision.allowed) {
        this.decider.count(decision, claims, counts);
        signal?.throwIfAborted();
        return decision;
      }
      request.onRelease((ending) => {
        rule.queue.end(entry, nested ? 'ignore' : ending);
        if (!entry.calm || entry.tookMs === undefined) return;
        for (const other of routed) if (other !== queued) other.rule.routes.observe(other.route, entry.tookMs, cost);
      });
      if (this.#mayNest && !nested) request.run = this.#runnerOf(entry);
      return decision;
    });
  }
}
