import { table } from '../../config/terminal-text.ts';
import { perText } from '../../reports/pages/browser/figures.js';
import { limitText } from '../../reports/pages/browser/flows.js';
import { type LimitChange, recentChanges } from '../../store/control/changes.ts';
import { type AdaptiveStatus, type NodeStatus, type RuleStatus, readStatus } from '../../store/status/status.ts';
import { findRule } from '../arguments.ts';
import { routeTable } from '../route-table.ts';
import { figure, print, printJson, rate, span } from '../text.ts';
import { loadRedisConfig, policyInForce, withStore } from '../with-store.ts';

const CHANGES_SHOWN = 10;

function totals({ shadow, usage }: RuleStatus): string {
  const { allowed, refused, shed, wouldRefuse, degraded } = usage;
  return [
    `${figure(allowed)} allowed, `,
    shadow ? `${figure(wouldRefuse)} would have been refused` : `${figure(refused + shed)} refused`,
    shed > 0 ? ` (${figure(shed)} shed by admission queues)` : '',
    degraded > 0 ? `; ${figure(degraded)} decided without Redis` : '',
  ].join('');
}

function facts(rule: RuleStatus, adaptive: AdaptiveStatus): string[][] {
  const { strategy, min, max, capacity, binding, demandPerSecond, servedPerSecond, computed, ageMs } = adaptive;
  const asLimit = (limit: number): string => limitText({ ...rule, limit });
  const rows = [['Strategy', `${strategy}, from ${asLimit(min)} to ${asLimit(max)}`]];
  if (computed === undefined) return rows;
  const estimate =
    capacity &&
    `${rate(capacity.perSecond)} (${figure(capacity.low)} to ${figure(capacity.high)}), ` +
      `from ${figure(Math.round(capacity.evidence))} requests`;
  rows.push(['Binding signal', binding ?? 'none']);
  if (strategy === 'capacity') rows.push(['Capacity', estimate ?? 'not estimated yet']);
  const [demand, served] = [demandPerSecond, servedPerSecond].map((value = 0) => rate(Number(value.toFixed(1))));
  rows.push(['Demand', `${demand}, of which ${served} is served`]);
  if (rule.pinnedUntilMs !== undefined) rows.push(['Without the pin', asLimit(computed)]);
  return [...rows, ['Last computed', `${span(ageMs)} ago`]];
}

function highest(signal: string, nodes: NodeStatus[]): string {
  const value = (node: NodeStatus): number => node.signals[signal] ?? 0;
  const [node] = nodes.filter(({ signals }) => Object.hasOwn(signals, signal)).sort((a, b) => value(b) - value(a));
  return node ? `${node.id} (${figure(value(node))})` : '-';
}

function inputTable({ inputs }: AdaptiveStatus, nodes: NodeStatus[]): string[] {
  return table([
    ['SIGNAL', 'NOW', 'TARGET', 'WOULD ALLOW', 'HIGHEST ON'],
    ...inputs.map(({ signal, value, target, ceiling }) => [
      signal,
      figure(value),
      figure(target),
      rate(ceiling ?? undefined),
      highest(signal, nodes),
    ]),
  ]);
}

function changeTable(changes: LimitChange[], nowMs: number): string[] {
  return table([
    ['CHANGED', 'FROM', 'TO', 'REASON'],
    ...changes.map(({ atMs, from, to, reason }) => [`${span(nowMs - atMs)} ago`, figure(from), figure(to), reason]),
  ]);
}

export async function explain(file: string, name: string, options: { json?: boolean }): Promise<void> {
  const [status, changes] = await withStore(loadRedisConfig(file), (store) =>
    Promise.all([readStatus(store), recentChanges(store, CHANGES_SHOWN, name), policyInForce(store)]),
  );
  const rule = findRule(status.rules, name);
  if (options.json) return printJson({ ...rule, changes });
  const { per, calendar, shadow, reason, adaptive } = rule;
  print(`${name} ${shadow ? 'is a shadow rule and would allow' : 'allows'} ${limitText(rule)}${perText(per)}.`, reason);
  const general = [
    ['Algorithm', rule.algorithm],
    ...(calendar ? [['Time zone', calendar.timezone]] : []),
    ['Total requests', totals(rule)],
  ];
  print('', ...table([...general, ...(adaptive ? facts(rule, adaptive) : [])]));
  if (adaptive?.inputs.length) print('', ...inputTable(adaptive, status.nodes));
  const routes = adaptive?.routes ?? [];
  if (routes.length > 1) print('', ...routeTable(routes));
  print('', ...(changes.length > 0 ? changeTable(changes, status.atMs) : ['No change of limit is on record.']));
  if (status.warnings.length > 0) print('', ...status.warnings.map((warning) => `warning: ${warning}`));
}
