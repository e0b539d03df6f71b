// One rule's table of routes, from tick to tick: which routes are in it, their work and their usual shares. Pure.
import { sum } from '../../config/numbers.ts';
import type { RouteRecord } from '../../store/control/records.ts';
import { MAX_ROUTES, OTHER_ROUTES, type RouteUsage } from '../../store/routes/reports.ts';
import { fieldOf, isLike, recall } from '../strategies/memory.ts';
import type { Tick } from '../strategies/strategy.ts';
import { newRoute, type Route } from './route.ts';
import { learnUsual, sharesOf } from './usual-shares.ts';
import { type CpuReading, calmMsOf, learnFromCpu, learnTime, NO_SAMPLE, type Sample, worksOf } from './work.ts';

export interface RouteTable {
  /** The first is `OTHER_ROUTES`. */
  routes: Route[];
  sample: Sample;
  calmMs: number;
  /** The mean work in a unit of cost, over what was last served. */
  workPerCost: number;
  /**
   * The control laws count `scale` for each unit of work. Relearning a route changes the unit of work, and so the
   * scale changes with it: the traffic that the laws were fitted to still counts the same.
   */
  scale: number;
}

/** What the signals say of the service. */
export interface Load {
  overloaded: boolean;
  cpu?: CpuReading;
  /** True when CPU is all that the rule has a target for. */
  byCpu: boolean;
}

const RECENT_MS = 2000;
/** Traffic that nobody reports is charged its plain cost. The last mix fades to that over this long. */
const UNREPORTED_MS = 10_000;
/** The scale returns to 1 more slowly than the laws follow a drift. */
const SCALE_RETURNS_MS = 600_000;
/** In overload, a route must have this share of the demand to enter the table, so that made-up ones stay out. */
const HEAVY_HITTER = 0.05;
/** A route with less than this in a second, and less than this part of the usual cost, leaves the table. */
const NEGLIGIBLE = 0.01;
/** It stays while its cost over about the last hour is above this. A slug's is not: it soon merges into a wildcard. */
const REPEATED = 1.5;

export function recallTable(memory: unknown): RouteTable {
  const other = newRoute(OTHER_ROUTES);
  const stored = fieldOf(memory, 'routes');
  const isRoute = (route: Route): boolean =>
    isLike(route, other) &&
    route.factor > 0 &&
    Object.values(route)
      .flat()
      .every((value) => !(Number(value) < 0));
  const routes = (Array.isArray(stored) ? stored : []).filter(isRoute).map((route: Route) => ({ ...route }));
  const positive = (key: string): number => Math.max(0, recall(memory, key, 1)) || 1;
  return {
    routes: routes[0]?.route === OTHER_ROUTES ? routes : [other, ...routes],
    sample: recall(memory, 'sample', NO_SAMPLE),
    calmMs: recall(memory, 'calmMs', 0),
    workPerCost: positive('workPerCost'),
    scale: positive('scale'),
  };
}

/** Makes room for the busiest new routes by dropping those that matter least, as in the Space-Saving algorithm. */
function admit(routes: Route[], usage: RouteUsage[], calm: boolean): Route[] {
  const least = Math.min(REPEATED, NEGLIGIBLE * sum(routes.map(({ usual }) => usual)));
  const kept = routes.filter(({ usual, demand }, i) => i === 0 || usual > least || demand >= NEGLIGIBLE);
  const known = new Set(kept.map(({ route }) => route));
  const unknown = new Map<string, number>();
  for (const { route, served, denied } of usage) {
    if (!known.has(route)) unknown.set(route, (unknown.get(route) ?? 0) + served + denied);
  }
  if (unknown.size === 0) return kept;
  const total = sum(usage.map(({ served, denied }) => served + denied));
  const [usual, recent] = [sum(kept.map((route) => route.usual)), sum(kept.map((route) => route.demand))];
  const entries = [
    ...kept
      .slice(1)
      .map((route) => ({ route, weight: Math.max(route.usual / usual || 0, route.demand / recent || 0) })),
    ...[...unknown]
      .filter(([, cost]) => (calm ? cost > 0 : cost > 1 && cost >= HEAVY_HITTER * total))
      // A newcomer has shown one tick, not a lasting share.
      .map(([name, cost]) => ({ route: newRoute(name), weight: (HEAVY_HITTER * cost) / total })),
  ];
  if (entries.length >= MAX_ROUTES) entries.sort((a, b) => b.weight - a.weight);
  return [kept[0] as Route, ...entries.slice(0, MAX_ROUTES - 1).map(({ route }) => route)];
}

/** The mean work of a mix of routes, given as each one's name and amount. NaN when there is none. */
function meanWork(routes: Route[], byCpu: boolean, mix: Pick<Route, 'route' | 'served'>[]): number {
  const works = worksOf(routes, byCpu);
  const byName = new Map(routes.map(({ route }, i) => [route, works[i]]));
  return (
    sum(mix.map(({ route, served }) => served * (byName.get(route) ?? works[0] ?? 1))) /
    sum(mix.map(({ served }) => served))
  );
}

function apportion(total: number, parts: number[]): number[] {
  const ratio = total / (sum(parts) || 1);
  return parts.map((part) => part * ratio);
}

/** Changes the routes of `before` in place. */
export function followRoutes(before: RouteTable, tick: Tick, { overloaded, cpu, byCpu }: Load): RouteTable {
  const { elapsedMs } = tick;
  if (elapsedMs === 0) return before;
  const usage = tick.reports.flatMap(({ routes }) => routes);
  const calmMs = overloaded ? 0 : before.calmMs + elapsedMs;
  const fitted = before.routes.map(({ route, served }) => ({ route, served }));
  const fittedWork = meanWork(before.routes, byCpu, fitted);

  const routes = admit(before.routes, usage, !overloaded);
  const places = new Map(routes.map(({ route }, index) => [route, index]));
  const counts = routes.map(() => ({ served: 0, demand: 0 }));
  for (const entry of usage) {
    const index = places.get(entry.route) ?? 0;
    const count = counts[index] as (typeof counts)[number];
    count.served += entry.served;
    count.demand += entry.served + entry.denied;
    learnTime(routes[index] as Route, entry, !overloaded);
  }
  // Reports give the proportions, and the ledger the totals.
  const served = apportion(
    tick.served,
    counts.map((count) => count.served),
  );
  const denied = apportion(
    tick.denied,
    counts.map((count) => count.demand - count.served),
  );
  const gain = 1 - Math.exp(-elapsedMs / RECENT_MS);
  routes.forEach((route, index) => {
    const [servedCost = 0, deniedCost = 0] = [served[index], denied[index]];
    route.demand += gain * (((servedCost + deniedCost) * 1000) / elapsedMs - route.demand);
    route.served += gain * ((servedCost * 1000) / elapsedMs - route.served);
  });
  learnUsual(
    routes,
    counts.map(({ demand }) => demand),
    elapsedMs,
    calmMs,
  );
  const sample = cpu ? learnFromCpu(routes, before.sample, cpu, served, elapsedMs) : NO_SAMPLE;

  const change = fittedWork / meanWork(routes, byCpu, fitted) || 1;
  const scale = (before.scale * change) ** Math.exp(-elapsedMs / SCALE_RETURNS_MS);
  const workPerCost =
    meanWork(routes, byCpu, usage) || (before.workPerCost / change) ** Math.exp(-elapsedMs / UNREPORTED_MS);
  return { routes, sample, calmMs, workPerCost, scale };
}

const rounded = (value: number): number => Number(value.toPrecision(3));

/** The table as processes and people read it, largest share first. */
export function recordsOf({ routes }: RouteTable, byCpu: boolean): RouteRecord[] {
  const works = worksOf(routes, byCpu);
  const shares = sharesOf(routes, works);
  const records = routes.map((route, index): RouteRecord => {
    const calmMs = calmMsOf(route);
    return {
      route: route.route,
      work: rounded(works[index] ?? 1),
      share: rounded(shares[index] ?? 1),
      ...(calmMs !== undefined && { calmMs: rounded(calmMs) }),
      demandPerSecond: Number(route.demand.toFixed(2)),
      servedPerSecond: Number(route.served.toFixed(2)),
    };
  });
  return records.sort((a, b) => b.share - a.share);
}
