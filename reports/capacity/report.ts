import { setImmediate } from 'node:timers/promises';
import { DAY_MS } from '../../config/duration.ts';
import { readIncidents } from '../../history/incidents.ts';
import type { Database } from '../../history/sql/database.ts';
import { readFirstHour, readState } from '../../history/sql/state.ts';
import { stepFor } from '../../history/steps.ts';
import type { LimitChange } from '../../store/control/changes.ts';
import { endAbandoned } from '../../store/traffic/traffic.ts';
import { capacityOf } from './capacity.ts';
import { byUrgency, conclusionOf, ruleConclusionOf } from './conclusion.ts';
import { type NodeReport, readHeavyKeys, readLastChanges, readNodeReports } from './lists.ts';
import { type RuleHistory, type RuleReport, ruleReportOf } from './rule-report.ts';
import { emptySeries, type Grid, gridOf, type Levels, readLevels, timedMsOf } from './series.ts';
import { noTraffic, readTraffic, readWeekPeaks } from './traffic.ts';

const SERIES_POINTS = 2400;
const NODE_POINTS = 72;
const TREND_MS = 91 * DAY_MS;
const DEFAULT_MULTIPLES = [1, 2, 5, 10];

/** What `--format json` prints. docs/reports.md describes each field. */
export interface Report {
  conclusion: string;
  namespace: string;
  fromMs: number;
  toMs: number;
  stepMs: number;
  /** When usage was last saved. */
  savedAtMs: number | null;
  /** The most urgent first. */
  rules: (RuleReport & { conclusion: string })[];
  nodes: NodeReport[];
  changes: LimitChange[];
}

/** A report, and the series behind it for charts. */
export interface Findings {
  report: Report;
  grid: Grid;
  histories: RuleHistory[];
  service: Levels;
}

export interface ReportOptions {
  sinceMs: number;
  nowMs: number;
  /** The multiples of the peak to count nodes for. */
  multiples?: number[];
}

/** A trend needs weeks, so it looks further back than the report. It leaves out today, and any day under half recorded. */
async function readDailyPeaks(database: Database, toMs: number): Promise<(rule: string) => RuleHistory['days']> {
  const grid = gridOf(toMs - TREND_MS, toMs, DAY_MS);
  const timedMs = timedMsOf(await readLevels(database, grid, 'service'), grid).map((ms, day) =>
    ms >= DAY_MS / 2 && day < grid.points - 1 ? ms : 0,
  );
  const traffic = await readTraffic(database, grid, timedMs);
  return (rule) => {
    const peaks = traffic.get(rule)?.peak ?? emptySeries(grid);
    // The days before a rule's first request are not days of no demand.
    const firstDay = peaks.findIndex((peak) => peak > 0);
    return { grid, peaks: peaks.fill(Number.NaN, 0, Math.max(0, firstDay)) };
  };
}

/** For a database that nothing has been saved in. */
export function noFindings(namespace: string, { sinceMs, nowMs: toMs }: ReportOptions): Findings {
  const grid = gridOf(toMs - sinceMs, toMs, stepFor(sinceMs, SERIES_POINTS));
  const period = { fromMs: grid.fromMs, toMs, stepMs: grid.stepMs, savedAtMs: null };
  const report = { conclusion: conclusionOf(undefined), namespace, ...period, rules: [], nodes: [], changes: [] };
  return { report, grid, histories: [], service: new Map() };
}

export async function readFindings(database: Database, options: ReportOptions): Promise<Findings> {
  const { nowMs, multiples = DEFAULT_MULTIPLES } = options;
  const savedAtMs = (await readState(database, 'cursor'))?.atMs ?? null;
  const inForce = new Map((await readState(database, 'policy'))?.policy.rules.map((rule) => [rule.name, rule]));
  const learned = await readState(database, 'learned');

  // Redis's clock, which stamps the data, may be ahead of this host's.
  const toMs = Math.max(nowMs, savedAtMs ?? 0);
  // A short history gets fine steps, however long a period was asked for.
  const sinceMs = Math.min(options.sinceMs, toMs - Math.min(toMs, await readFirstHour(database)));
  const gridWith = (points: number): Grid => gridOf(toMs - sinceMs, toMs, stepFor(sinceMs, points));
  const grid = gridWith(SERIES_POINTS);
  const service = await readLevels(database, grid, 'service');
  const timedMs = timedMsOf(service, grid);
  const traffic = await readTraffic(database, grid, timedMs);
  const levels = await readLevels(database, grid, 'rule');
  const heavyKeys = await readHeavyKeys(database, grid);
  const daysOf = await readDailyPeaks(database, toMs);
  const weekPeaks = await readWeekPeaks(database, toMs);
  const incidents = endAbandoned(await readIncidents(database, grid.fromMs), toMs);

  const histories: RuleHistory[] = [];
  const rules: Report['rules'] = [];
  for (const name of new Set([...inForce.keys(), ...traffic.keys()])) {
    const rule = inForce.get(name);
    const history = {
      name,
      rule,
      grid,
      timedMs,
      traffic: traffic.get(name) ?? noTraffic(grid, timedMs),
      levels: levels.get(name),
      estimate: capacityOf(rule, learned, grid.fromMs),
      heaviestKeys: heavyKeys.get(name) ?? [],
      days: daysOf(name),
      weekPeak: weekPeaks.get(name) ?? 0,
      incidents: incidents.filter((incident) => incident.rule === name),
    };
    const found = ruleReportOf(history, multiples);
    histories.push(history);
    rules.push(Object.assign({ name, conclusion: ruleConclusionOf(found) }, found));
    // A scheduled report shares its thread with the controller.
    await setImmediate();
  }

  rules.sort(byUrgency);
  const report = {
    conclusion: conclusionOf(rules[0]),
    namespace: database.namespace,
    fromMs: grid.fromMs,
    toMs,
    stepMs: grid.stepMs,
    savedAtMs,
    rules,
    nodes: await readNodeReports(database, gridWith(NODE_POINTS)),
    changes: await readLastChanges(database, grid.fromMs),
  };
  return { report, grid, histories, service };
}
