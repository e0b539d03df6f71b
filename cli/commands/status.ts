import { type NodeStatus, type RuleStatus, readStatus } from '../../store/status.ts';
import { loadRedisConfig } from '../load-config.ts';
import { figure, print, printJson, rate, span, table } from '../text.ts';
import { withStore } from '../with-store.ts';

function ruleTable(rules: RuleStatus[]): string[] {
  return table([
    ['RULE', 'LIMIT', 'DEMAND', 'ALLOWED', 'REFUSED', 'REASON'],
    ...rules.map(({ name, limit, windowMs, per, shadow, adaptive, usage, reason }) => [
      shadow ? `${name} (shadow)` : name,
      rate(limit, windowMs) + (per.length > 0 ? ` per ${per.join(', ')}` : ''),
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
  print(`Namespace ${now.namespace}, ${now.leader === null ? 'with no leader' : `led by ${now.leader}`}.`);
  if (now.warnings.length > 0) print('', ...now.warnings.map((warning) => `warning: ${warning}`));
  if (now.rules.length > 0) print('', ...ruleTable(now.rules));
  print('', ...(now.nodes.length > 0 ? nodeTable(now.nodes) : ['No agent is reporting.']));
}
