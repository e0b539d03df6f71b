// Chooses the next request: by priority, then route, then client.
//
// Routes take turns by start-time fair queuing (Goyal, Vin and Cheng). The route with the lowest tag goes next, and
//
//   tag += estimated work / the route's usual share of the work
//
// So in a general spike all routes shrink together, and in a flood only the route that grew is held back. Equal weights
// would give half of the service to a rare, costly route.
import type { Route } from '../routes/route.ts';
import type { RouteTable } from '../routes/route-table.ts';
import { ClientQueue } from './client-queue.ts';
import { ClientUsage } from './client-usage.ts';
import type { Entry } from './entry.ts';

/** A route that uses less than its share saves up turns, for as long as this many usual requests take. */
const CREDIT_REQUESTS = 200;
/**
 * A route's turn comes later by up to this part of the credit when its next client sends most of the traffic. Else an
 * ordinary user of a rare route would wait for that route's turn behind a client that floods every route.
 */
const HEAVY_CLIENT_PENALTY = 0.5;
/** A client's part of fewer requests than this is chance. */
const MIN_DEMAND = 20;

/** A request is entitled when it ranks ahead of those that are held back by this part of the credit. */
const ENTITLED_LEAD = 0.125;
/** For this long after traffic was last held back, others are compared with it. */
const FRONTIER_MS = 1000;
/** A client is heavy when it asks for this many times the mean. */
const HEAVY_CLIENT = 8;
const MIN_FLOOD = 6;
/** A flooding route loses this part of the credit at a time, since by chance any route looks like one for a moment. */
const FORFEIT = 0.125;
const LULL_MS = 50;

interface Flow {
  readonly route: Route;
  readonly clients: ClientQueue;
  tag: number;
}

interface PriorityClass {
  readonly priority: number;
  readonly flows: WeakMap<Route, Flow>;
  readonly backlogged: Set<Flow>;
  virtualTime: number;
  highestTag: number;
  /** When a request last joined it or was taken from it. */
  activeAtMs: number;
}

export class FairQueue {
  readonly #routes: RouteTable;
  /** The work that each client was given, which orders the clients of a route. */
  readonly #usage = new ClientUsage();
  /** The requests that each sent. They show a flood at once, and however little is left over for it. */
  readonly #demand = new ClientUsage();
  /** Most important first. */
  readonly #classes: PriorityClass[] = [];
  /** The rank of the last request that was first in line and not entitled. */
  #frontier: { priority: number; rank: number; untilMs: number } | undefined;

  constructor(routes: RouteTable) {
    this.#routes = routes;
  }

  add(entry: Entry, nowMs: number): void {
    this.#demand.add(entry.client, 1, nowMs);
    this.putBack(entry, nowMs);
  }

  /** For a request that was taken, and is to wait again. */
  putBack(entry: Entry, nowMs: number): void {
    const level = this.#classOf(entry);
    // After a lull all routes start level, with full credit: what one used before says nothing of this backlog.
    if (level.backlogged.size === 0 && nowMs - level.activeAtMs > LULL_MS) {
      level.virtualTime = level.highestTag + this.#credit;
      if (this.#classes.every(({ backlogged }) => backlogged.size === 0)) this.#frontier = undefined;
    }
    level.activeAtMs = nowMs;
    const flow = this.#flowOf(entry);
    // A route with no past has saved nothing, so made-up routes do not get ahead.
    const { usualDemand, fleet } = entry.request.route;
    const credit = usualDemand > 0 || fleet ? this.#credit : 0;
    if (flow.clients.size === 0) flow.tag = Math.max(flow.tag, level.virtualTime - credit);
    flow.clients.add(entry);
    level.backlogged.add(flow);
  }

  remove(entry: Entry): void {
    const flow = this.#flowOf(entry);
    flow.clients.remove(entry);
    if (flow.clients.size === 0) this.#classOf(entry).backlogged.delete(flow);
  }

  /** The next request, or the next of the routes that are `eligible`. */
  peek(lifo: boolean, eligible?: (route: Route) => boolean): Entry | undefined {
    let next: Entry | undefined;
    let lowest = Number.POSITIVE_INFINITY;
    for (const { route, clients, tag } of this.#classes.find((level) => level.backlogged.size > 0)?.backlogged ?? []) {
      if (eligible && !eligible(route)) continue;
      const entry = clients.peek(lifo) as Entry;
      const rank = tag + this.#penaltyOf(entry);
      if (next && rank >= lowest) continue;
      next = entry;
      lowest = rank;
    }
    return next;
  }

  /** For the request that is first in line: true if it ranks well ahead of the traffic that is being held back. */
  isEntitled(entry: Entry, nowMs: number): boolean {
    const { priority } = entry.request;
    const rank = Math.min(this.#flowOf(entry).tag, this.#classOf(entry).virtualTime) + this.#penaltyOf(entry);
    const frontier = this.#frontier && nowMs < this.#frontier.untilMs ? this.#frontier : undefined;
    if (frontier && priority < frontier.priority) return true;
    if (priority === frontier?.priority && rank < frontier.rank - ENTITLED_LEAD * this.#credit) return true;
    this.#frontier = { priority, rank, untilMs: nowMs + FRONTIER_MS };
    return false;
  }

  /** Removes a request, and charges its route and client for it. */
  take(entry: Entry, nowMs: number): void {
    entry.startTag = this.#flowOf(entry).tag;
    this.#charge(entry, entry.workMs, nowMs);
    this.remove(entry);
  }

  served(entry: Entry): void {
    const level = this.#classOf(entry);
    level.virtualTime = Math.max(level.virtualTime, entry.startTag);
  }

  isHeavy({ client }: Entry): boolean {
    return this.#demand.of(client) > HEAVY_CLIENT * this.#demand.mean;
  }

  /** For a request that the rate limit refused. If far more than usual of those that wait are of its route, it loses credit. */
  forfeitIfFlooding(entry: Entry): void {
    const flow = this.#flowOf(entry);
    const { backlogged, virtualTime } = this.#classOf(entry);
    const floodShare = (1 + entry.request.route.usualDemand) / 2;
    let waiting = 0;
    for (const { clients } of backlogged) waiting += clients.size;
    if (flow.clients.size < Math.max(MIN_FLOOD, waiting * floodShare) || flow.tag >= virtualTime) return;
    flow.tag = Math.min(virtualTime, flow.tag + FORFEIT * this.#credit);
  }

  /** Undoes the charge for a request that did not run. */
  refund(entry: Entry, nowMs: number): void {
    this.#charge(entry, -entry.workMs, nowMs);
  }

  get #credit(): number {
    return CREDIT_REQUESTS * this.#routes.usualMs;
  }

  #penaltyOf({ client }: Entry): number {
    return (HEAVY_CLIENT_PENALTY * this.#credit * this.#demand.of(client)) / Math.max(this.#demand.total, MIN_DEMAND);
  }

  #charge(entry: Entry, workMs: number, nowMs: number): void {
    const level = this.#classOf(entry);
    const flow = this.#flowOf(entry);
    flow.tag += workMs / this.#routes.weightOf(entry.request.route);
    level.highestTag = Math.max(level.highestTag, flow.tag);
    level.activeAtMs = nowMs;
    this.#usage.add(entry.client, workMs, nowMs);
  }

  #classOf({ request: { priority } }: Entry): PriorityClass {
    let level = this.#classes.find((each) => each.priority === priority);
    if (!level) {
      level = { priority, flows: new WeakMap(), backlogged: new Set(), virtualTime: 0, highestTag: 0, activeAtMs: 0 };
      this.#classes.push(level);
      this.#classes.sort((a, b) => a.priority - b.priority);
    }
    return level;
  }

  #flowOf(entry: Entry): Flow {
    const { flows } = this.#classOf(entry);
    const { route } = entry.request;
    let flow = flows.get(route);
    if (!flow) {
      flow = { route, clients: new ClientQueue(this.#usage), tag: Number.NEGATIVE_INFINITY };
      flows.set(route, flow);
    }
    return flow;
  }
}
