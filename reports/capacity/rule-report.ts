import type { Rule } from '../../config/rule.ts';
import type { Incident } from '../../store/traffic/incidents.ts';
import { sentenceOf } from '../pages/browser/incident.js';
import { type NodesNeeded, nodesNeeded, type ReportedCapacity } from './capacity.ts';
import { type CostChange, costChangeOf } from './cost-change.ts';
import type { HeavyKey } from './lists.ts';
import { type RouteUse, routeUseOf } from './routes.ts';
import { type Grid, type Level, type Series, timeAt } from './series.ts';
import { highest, quantile, weightedMean } from './statistics.ts';
import { clockFrom } from './times.ts';
import type { Episode, Traffic } from './traffic.ts';
import { type Trend, trendOf } from './trend.ts';

const LISTED_OVERLOADS = 10;

/** Rates are in cost a second. Null means not enough data. */
export type RuleReport = Traffic['counts'] & {
  name: string;
  per: string[];
  shadow: boolean;
  demand: { peak: number; peakAtMs: number; p95: number; mean: number } | null;
  capacity: ReportedCapacity | null;
  whyNoCapacity: string | null;
  /** The share of the capacity left unused; negative when demand was above it. */
  headroom: { atPeak: number; atP95: number } | null;
  /** `episodes` holds the worst few, in order of time. */
  overload: { count: number; totalMs: number; episodes: Episode[] };
  /** `worst` holds those that refused the most, in order of time. */
  incidents: { count: number; worst: (Incident & { sentence: string })[] };
  routes: RouteUse[];
  heaviestKeys: HeavyKey[];
  costChange: CostChange | 'steady' | null;
  trend: Trend | null;
  nodesNeeded: NodesNeeded[];
};

export interface RuleHistory {
  name: string;
  /** Absent when it is no longer in force. */
  rule: Rule | undefined;
  grid: Grid;
  timedMs: Series;
  traffic: Traffic;
  levels: Map<string, Level> | undefined;
  estimate: ReportedCapacity | string;
  heaviestKeys: HeavyKey[];
  days: { grid: Grid; peaks: Series };
  /** The highest demand of the last seven days, whatever the report's period. */
  weekPeak: number;
  incidents: Incident[];
}

function demandOf({ grid, timedMs, traffic }: RuleHistory): RuleReport['demand'] {
  const peak = highest(traffic.peak);
  if (Number.isNaN(peak)) return null;
  return {
    peak,
    peakAtMs: timeAt(grid, traffic.peak.indexOf(peak)),
    p95: quantile(traffic.demand, 0.95, timedMs),
    mean: weightedMean(traffic.demand, timedMs),
  };
}

/** Those that refused the most, in the order given. */
function worstOf<Item extends { refused: number }>(items: Item[]): Item[] {
  const worst = new Set(items.toSorted((a, b) => b.refused - a.refused).slice(0, LISTED_OVERLOADS));
  return items.filter((item) => worst.has(item));
}

function overloadOf({ rule, traffic }: RuleHistory): RuleReport['overload'] {
  // A per-key rule refuses single clients, which does not mean that the service is overloaded.
  const all = rule?.per.length === 0 ? traffic.episodes : [];
  return {
    count: all.length,
    totalMs: all.reduce((total, { overloadedMs }) => total + overloadedMs, 0),
    episodes: worstOf(all),
  };
}

function incidentsOf({ incidents }: RuleHistory): RuleReport['incidents'] {
  const worst = worstOf(incidents).map((incident) => ({
    sentence: sentenceOf(incident, clockFrom(incident.startMs)),
    ...incident,
  }));
  return { count: incidents.length, worst };
}

export function ruleReportOf(history: RuleHistory, multiples: number[]): RuleReport {
  const { name, rule, grid, traffic, estimate, days } = history;
  const capacity = typeof estimate === 'string' ? null : estimate;
  const demand = demandOf(history);
  const costs = history.levels?.get(`unitCost:${capacity?.signal}`)?.mean;
  const planningPeak = Math.max(demand?.peak ?? 0, history.weekPeak);
  const spare = (rate: number, { perSecond }: ReportedCapacity): number => 1 - rate / perSecond;
  return {
    name,
    per: rule?.per ?? [],
    shadow: rule?.shadow ?? false,
    ...traffic.counts,
    demand,
    capacity,
    whyNoCapacity: typeof estimate === 'string' ? estimate : null,
    headroom: capacity && demand && { atPeak: spare(demand.peak, capacity), atP95: spare(demand.p95, capacity) },
    overload: overloadOf(history),
    incidents: incidentsOf(history),
    routes: routeUseOf(history.levels),
    heaviestKeys: history.heaviestKeys,
    costChange: costs ? costChangeOf(grid, costs) : null,
    trend: trendOf(days.grid, days.peaks, capacity?.perSecond),
    nodesNeeded: capacity ? nodesNeeded(capacity, planningPeak, multiples) : [],
  };
}
