import { type Cell, csvOf, iso } from '../csv.ts';
import { LISTED_KEYS } from './lists.ts';
import type { Report } from './report.ts';
import { LISTED_ROUTES } from './routes.ts';

type RuleRow = Report['rules'][number];

function cellsOf(report: Report, rule: Partial<RuleRow> = {}): Record<string, Cell> {
  const { demand, capacity, headroom, overload, costChange, trend } = rule;
  const change = costChange === 'steady' ? { factor: 1, atMs: null } : costChange;
  const multiples = report.rules.find(({ nodesNeeded }) => nodesNeeded.length > 0)?.nodesNeeded ?? [];
  const keys = Array.from({ length: LISTED_KEYS }, (_, i) => [
    [`key_${i + 1}`, rule.heaviestKeys?.[i]?.key],
    [`key_${i + 1}_requests`, rule.heaviestKeys?.[i]?.requests],
  ]);
  const routes = Array.from({ length: LISTED_ROUTES }, (_, i) => [
    [`route_${i + 1}`, rule.routes?.[i]?.route],
    [`route_${i + 1}_share`, rule.routes?.[i]?.share],
  ]);
  return {
    rule: rule.name,
    conclusion: rule.conclusion,
    from: iso(report.fromMs),
    to: iso(report.toMs),
    allowed: rule.allowed,
    refused: rule.refused,
    shed: rule.shed,
    would_refuse: rule.wouldRefuse,
    degraded: rule.degraded,
    peak_per_second: demand?.peak,
    p95_per_second: demand?.p95,
    mean_per_second: demand?.mean,
    capacity_per_second: capacity?.perSecond,
    capacity_low: capacity?.low,
    capacity_high: capacity?.high,
    capacity_evidence: capacity?.evidence,
    binding_signal: capacity?.signal,
    nodes: capacity?.nodes,
    headroom_at_peak: headroom?.atPeak,
    headroom_at_p95: headroom?.atP95,
    overload_episodes: overload?.count,
    overload_seconds: overload && overload.totalMs / 1000,
    cost_factor: change?.factor,
    cost_changed_at: iso(change?.atMs),
    trend: trend?.direction,
    trend_per_week: trend?.perWeek,
    headroom_runs_out: iso(trend?.runsOutAtMs),
    ...Object.fromEntries(keys.flat()),
    ...Object.fromEntries(multiples.map(({ times }, i) => [`nodes_for_${times}x`, rule.nodesNeeded?.[i]?.nodes])),
    incidents: rule.incidents?.count,
    ...Object.fromEntries(routes.flat()),
  };
}

/** One row a rule. An empty cell means not enough data. */
export const renderCsv = (report: Report): string => csvOf(report.rules, (rule) => cellsOf(report, rule));
