import type { Rule } from '../../config/rule.ts';
import { hashOf } from '../../store/counters/counter-key.ts';
import { OTHER_ROUTES, type RuleUsage } from '../../store/routes/reports.ts';
import type { LearnedRoute } from '../../store/routes/tables.ts';
import type { Claim } from '../claim.ts';
import type { Attributes, Decision } from '../decision.ts';
import type { Route } from '../routes/route.ts';
import { RouteTable } from '../routes/route-table.ts';
import { ClientUsage } from './client-usage.ts';
import type { Clock } from './clock.ts';
import { AdmissionQueue } from './queue.ts';

const textOf = (value: Attributes[string]): string | undefined => (typeof value === 'string' ? value : undefined);

/** What this process keeps for one adaptive rule: its routes and its admission queue. It outlives edits to the rule. */
export class RuleAdmission {
  readonly routes = new RouteTable();
  readonly queue: AdmissionQueue;
  /** The cost that went through the queue since the last report. */
  queuedCost = 0;
  readonly #clock: Clock;
  readonly #tenants = new ClientUsage();
  /** The work of a route that the fleet's table does not list. */
  #otherWork = 1;

  constructor(clock: Clock, watchEventLoop: boolean) {
    this.#clock = clock;
    this.queue = new AdmissionQueue(clock, this.routes, watchEventLoop);
  }

  classify({ method, path }: Attributes, pattern: string | undefined): Route {
    return this.routes.classify(textOf(method), textOf(path) ?? '', pattern);
  }

  /** Names the claim's route for Lua, and charges it the route's work: the controller's limit is in that unit. */
  weigh(claim: Claim, route: Route): void {
    const { adaptive, per } = claim.state.rule;
    if (per.length > 0 || adaptive?.strategy !== 'capacity') return;
    claim.route = route.fleet ? route.name : OTHER_ROUTES;
    claim.amount = claim.cost * (route.fleet?.work ?? this.#otherWork);
  }

  /** Counts a final decision. Another rule's refusal is no demand on the service. */
  count({ cost, state }: Claim, route: Route, decision: Decision): boolean {
    if (decision.allowed) route.usage.served += cost;
    else if (decision.rule === state.rule.name) route.usage.denied += cost;
    else return false;
    return true;
  }

  /** Counts a request that cannot wait. Within its class, a tenant that sends less than the average is shed later. */
  shedRankOf({ options: { priority, tenant }, state: { rule } }: Claim): number {
    if (!rule.fair) return priority;
    const client = hashOf(tenant ?? '');
    this.#tenants.add(client, 1, this.#clock.now());
    const steps = 2 * Math.max(0, rule.priorities.length - 1);
    return (priority * steps + Number(this.#tenants.of(client) >= this.#tenants.mean)) / (steps + 1);
  }

  adopt(fleet: readonly LearnedRoute[]): void {
    this.routes.adopt(fleet);
    this.#otherWork = fleet.find(({ route }) => route === OTHER_ROUTES)?.work ?? 1;
  }

  closePeriod(rule: Rule, spanMs: number): RuleUsage {
    const { overloaded, saturated } = this.queue.closePeriod();
    const queue = this.queuedCost > 0 ? { cost: this.queuedCost, saturated } : undefined;
    this.queuedCost = 0;
    return { rule: rule.name, routes: this.routes.closePeriod(spanMs, overloaded), queue };
  }
}
