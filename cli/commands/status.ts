import { table } from '../../config/terminal-text.ts';
import { perText } from '../../reports/pages/browser/figures.js';
import { limitText } from '../../reports/pages/browser/flows.js';
import { OVERLOAD_SHARE } from '../../store/counters/usage.ts';
import { type NodeStatus, type RuleStatus, readStatus, STALE_AFTER_MS } from '../../store/status/status.ts';
import { floodedRoute } from '../route-table.ts';
import { figure, print, printJson, rate, span } from '../text.ts';
import { loadRedisConfig, noRulesIn, withStore } from '../with-store.ts';

/** Only an adaptive rule has present rates, and only while a controller measures them. */
export function overloadOf({ name, shadow, per, adaptive, pinnedUntilMs }: RuleStatus): string[] {
  if (!adaptive || shadow || per.length > 0 || adaptive.ageMs > STALE_AFTER_MS) return [];
  const { demandPerSecond: demand = 0, servedPerSecond: served = 0 } = adaptive;
  // The rates are smoothed, so when traffic stops they keep their ratio while they fade.
  if (demand - served < Math.max(1, OVERLOAD_SHARE * demand)) return [];
  const percent = Math.round(100 * (1 - served / demand));
  const cause = pinnedUntilMs === undefined ? 'Overloaded' : 'Pinned';
  const line = `${cause}: ${name} is refusing ${percent}% of requests, at a demand of ${rate(Math.round(demand))}.`;
  return [line + floodedRoute(adaptive.routes ?? [])];
}

function ruleTable(rules: RuleStatus[]): string[] {
  return table([
    ['RULE', 'LIMIT', 'DEMAND', 'TOTAL ALLOWED', 'TOTAL REFUSED', 'REASON'],
    ...rules.map(({ name, per, shadow, adaptive, usage, reason, ...rule }) => [
      shadow ? `${name} (shadow)` : name,
      limitText(rule) + perText(per),
      rate(adaptive?.demandPerSecond && Math.round(adaptive.demandPerSecond)),
      figure(usage.allowed),
      shadow ? `would be ${figure(usage.wouldRefuse)}` : figure(usage.refused + usage.shed),
      reason,
    ]),
  ]);
}

function stateOf({ silent, ageMs, appsOnly, rulesDiffer }: NodeStatus): string {
  if (silent) return `silent for ${span(ageMs)}`;
  if (rulesDiffer) return 'file differs';
  return appsOnly ? 'apps only' : 'live';
}

function nodeTable(nodes: NodeStatus[]): string[] {
  const names = [...new Set(nodes.flatMap(({ signals, failures }) => Object.keys({ ...signals, ...failures })))];
  const reading = ({ signals, failures }: NodeStatus, name: string): string =>
    Object.hasOwn(failures, name) ? 'failing' : figure(signals[name] && Number(signals[name].toFixed(4)));
  return table([
    ['NODE', 'STATE', ...names],
    ...nodes.map((node) => [node.id, stateOf(node), ...names.map((name) => reading(node, name))]),
  ]);
}

export async function status(file: string, options: { json?: boolean }): Promise<void> {
  const now = await withStore(loadRedisConfig(file), readStatus);
  if (options.json) return printJson(now);
  if (now.leader === null && now.rules.length + now.nodes.length === 0) return print(noRulesIn(now.namespace));
  print(
    `Namespace ${now.namespace}, ${now.leader === null ? 'with no leader' : `led by ${now.leader}`}.`,
    ...now.rules.flatMap(overloadOf),
  );
  if (now.warnings.length > 0) print('', ...now.warnings.map((warning) => `warning: ${warning}`));
  if (now.rules.length > 0) print('', ...ruleTable(now.rules));
  print('', ...(now.nodes.length > 0 ? nodeTable(now.nodes) : ['No agent is reporting.']));
}
