// One rule's routes in this process: which one a request belongs to, and what share of the work each usually is.
import { OTHER_ROUTES, type RouteUsage } from '../../store/routes/reports.ts';
import { flooredShares, floorOf } from '../../store/routes/shares.ts';
import type { LearnedRoute } from '../../store/routes/tables.ts';
import { Classifier } from './classifier.ts';
import type { Route } from './route.ts';
import { tokensOf, tokensOfName } from './shape.ts';

/** How long usual shares take to move. A launch looks just like a flood, so in overload they move over hours. */
const CALM_MEMORY_MS = 300_000;
const OVERLOAD_MEMORY_MS = 6 * 3_600_000;
const OVERLOAD_DENIED = 0.02;
/** The fleet's shares count for as much as this many requests seen here. */
const FLEET_PRIOR = 200;
/** The fleet also lists rare routes that some process has not merged yet. Those are not taken over. */
const MIN_ADOPTED_SHARE = 0.005;
const AGEING_MS = 600_000;
const MAX_CACHED = 1024;
const MAX_CACHED_CHARS = 128;
const UNKNOWN_MS = 10;
/** The shared delay is the least of the routes on which a request ended this recently. */
const ACTIVE_MS = 500;
const SHARED_DELAY_LIFE_MS = 10;
const OWN_DELAY_MARGIN_MS = 50;

export class RouteTable {
  /** The calm service time of a request, at the usual mix of routes. */
  usualMs = UNKNOWN_MS;
  readonly #classifier = new Classifier();
  /** The tokens of recent targets. */
  readonly #tokens = new Map<string, { method: string | undefined; pattern: string | undefined; tokens: string[] }>();
  #fleet: readonly LearnedRoute[] = [];
  #calmDemand = 0;
  #wasOverloaded = false;
  #sinceAgeingMs = 0;
  #sharedDelayMs = 0;
  #sharedDelayUntilMs = 0;

  get routes(): ReadonlySet<Route> {
    return this.#classifier.routes;
  }

  /** `pattern` is the framework's own. One with a `*` may hide any number of routes, so then the path decides. */
  classify(method: string | undefined, target: string, pattern?: string): Route {
    if (method === undefined && target === '' && pattern === undefined) return this.#classifier.other;
    const trusted = pattern?.includes('*') ? undefined : pattern;
    let cached = this.#tokens.get(target);
    if (!cached || cached.method !== method || cached.pattern !== trusted) {
      cached = { method, pattern: trusted, tokens: tokensOf(method, target, trusted) };
      if (this.#tokens.size < MAX_CACHED && target.length <= MAX_CACHED_CHARS) this.#tokens.set(target, cached);
    }
    const { tokens } = cached;
    const hasQuery = tokens[tokens.length - 1]?.[0] === '?';
    return this.#classifier.classify(tokens, trusted === undefined ? 0 : tokens.length - Number(hasQuery));
  }

  /** Learns from a request that went through no admission queue. */
  observe(route: Route, tookMs: number, cost: number): void {
    if (!this.#wasOverloaded && route.observe(0, tookMs, cost, 1)) route.learn(tookMs, cost);
  }

  /** The calm service time of one unit of a route's declared cost. */
  unitMsOf(route: Route): number {
    return route.calmMs === undefined ? (route.fleet?.calmMs ?? this.usualMs) : route.calmMs / route.meanCost;
  }

  /**
   * The work in one unit of a route's declared cost. Time on a bottleneck of the route's own counts as work. Delay that
   * all routes share does not, or it would make the cheap ones look costly.
   */
  unitWorkOf(route: Route, nowMs: number): number {
    if (nowMs >= this.#sharedDelayUntilMs) this.#findSharedDelay(nowMs);
    const ownMs = ((route.recentMs ?? 0) - 2 * this.#sharedDelayMs - OWN_DELAY_MARGIN_MS) / route.meanCost;
    return Math.max(route.usualUnitMs ?? this.unitMsOf(route), ownMs, 0.001);
  }

  weightOf(route: Route): number {
    return route.weight ?? floorOf(this.routes.size);
  }

  /** True if a route has under half its usual share of the work that is being asked for, because others have grown. */
  isCrowdedOut(route: Route): boolean {
    const workOf = (each: Route): number =>
      (each.lastDemand + each.usage.served + each.usage.denied) * (each.usualUnitMs ?? this.unitMsOf(each));
    let work = 0;
    for (const each of this.routes) work += workOf(each);
    return workOf(route) < (work * this.weightOf(route)) / 2;
  }

  /** Takes over the fleet's names, so that all processes name routes alike, and what it has learned about them. */
  adopt(fleet: readonly LearnedRoute[]): void {
    this.#fleet = fleet;
    const byName = new Map(fleet.map((learned) => [learned.route, learned]));
    for (const { route, share } of fleet) {
      if (route === OTHER_ROUTES || share < MIN_ADOPTED_SHARE) continue;
      const tokens = tokensOfName(route.includes('/') ? route : route.replace(/^[^? ]+(?=\?|$)/, '$& '));
      this.#classifier.classify(tokens, tokens.length);
    }
    for (const route of this.routes) route.fleet = byName.get(route.name);
    this.#weigh();
  }

  /** Ends a period of `spanMs`, learns from it, and returns its traffic. */
  closePeriod(spanMs: number, queueStood: boolean): RouteUsage[] {
    let [served, denied] = [0, 0];
    for (const { usage } of this.routes) [served, denied] = [served + usage.served, denied + usage.denied];
    const overloaded = queueStood || denied > OVERLOAD_DENIED * served;
    // An overload is noticed a little after it starts, so a period is learned only once the next one is over.
    this.#learnShares(spanMs, overloaded || this.#wasOverloaded);
    this.#wasOverloaded = overloaded;
    const usage: RouteUsage[] = [];
    for (const route of this.routes) {
      route.lastDemand = route.usage.served + route.usage.denied;
      if (route.lastDemand + route.usage.calmCost === 0) continue;
      usage.push({ route: route.name, ...route.usage });
      route.usage = { served: 0, denied: 0, calmCost: 0, calmMs: 0 };
    }
    this.#tokens.clear();
    this.#sinceAgeingMs += spanMs;
    if (this.#sinceAgeingMs >= AGEING_MS) {
      this.#sinceAgeingMs = 0;
      this.#classifier.age();
      this.adopt(this.#fleet);
    }
    this.#weigh();
    return usage;
  }

  #findSharedDelay(nowMs: number): void {
    let leastMs = Number.POSITIVE_INFINITY;
    for (const { recentMs = 0, confirmedMs, usualUnitMs, meanCost, endedAtMs } of this.routes) {
      if (usualUnitMs === undefined || nowMs - endedAtMs > ACTIVE_MS) continue;
      leastMs = Math.min(leastMs, Math.max(recentMs, confirmedMs) - usualUnitMs * meanCost);
    }
    this.#sharedDelayMs = Math.max(0, leastMs);
    this.#sharedDelayUntilMs = nowMs + SHARED_DELAY_LIFE_MS;
  }

  #learnShares(spanMs: number, overloaded: boolean): void {
    let demand = 0;
    let requests = 0;
    for (const route of this.routes) {
      demand += route.lastDemand;
      requests += route.lastDemand / route.meanCost;
    }
    if (demand === 0 || (overloaded && this.#calmDemand === 0)) return;
    if (!overloaded) this.#calmDemand += requests;
    // Early on it is the plain mean of all calm traffic.
    const gain = overloaded
      ? spanMs / OVERLOAD_MEMORY_MS
      : Math.min(1, Math.max(spanMs / CALM_MEMORY_MS, requests / this.#calmDemand));
    for (const route of this.routes) route.usualDemand += gain * (route.lastDemand / demand - route.usualDemand);
  }

  #weigh(): void {
    const trust = this.#fleet.length === 0 ? 0 : FLEET_PRIOR / (FLEET_PRIOR + this.#calmDemand);
    const works: number[] = [];
    let [work, requests] = [0, 0];
    for (const route of this.routes) {
      const fleetDemand = route.fleet ? route.fleet.share / route.fleet.work : 0;
      const demand = route.longRunning ? 0 : (1 - trust) * route.usualDemand + trust * fleetDemand;
      // A route that has become costlier has grown too, and gets no larger share for it.
      if (!this.#wasOverloaded && route.measured) route.usualUnitMs = this.unitMsOf(route);
      const own = demand * (route.usualUnitMs ?? this.unitMsOf(route));
      works.push(own);
      work += own;
      requests += demand / route.meanCost;
    }
    const weights = flooredShares(works);
    for (const [index, route] of [...this.routes].entries()) route.weight = weights[index];
    if (work > 0 && !this.#wasOverloaded) this.usualMs = work / requests;
  }
}
