import { tidy } from '../../config/numbers.ts';
import type { Rule } from '../../config/rule.ts';
import type { LiveLimit } from '../../store/counters/limits.ts';
import type { Usage } from '../../store/counters/usage.ts';
import { isLive, type NodeSample, summarizeSignals } from '../../store/nodes/samples.ts';
import type { Point } from '../../store/traffic/timeline.ts';

const MAX_RULES = 64;

/** Of many rules it keeps the adaptive ones, then those that refuse most, then the busiest. */
export function rulePoints(
  rules: Rule[],
  usage: Map<string, Usage>,
  limits: Map<string, LiveLimit>,
  spanMs: number,
): Point['rules'] {
  const rows = rules.flatMap((rule) => {
    const used = usage.get(rule.name);
    const refused = used ? used.refused + used.shed + used.wouldRefuse : 0;
    return used && used.allowed + refused > 0 ? { rule, used, refused } : [];
  });
  rows.sort(
    (a, b) => +!a.rule.adaptive - +!b.rule.adaptive || b.refused - a.refused || b.used.allowed - a.used.allowed,
  );
  return rows
    .slice(0, MAX_RULES)
    .map(({ rule, used, refused }) => [
      rule.name,
      tidy((1000 * (used.servedCost + used.deniedCost)) / spanMs),
      tidy((1000 * used.servedCost) / spanMs),
      tidy(refused / (used.allowed + refused)),
      tidy((1000 * (limits.get(rule.name)?.limit ?? rule.limit)) / rule.windowMs),
    ]);
}

export function signalPoints(nodes: NodeSample[], nowMs: number): Point['signals'] {
  const live = nodes.filter((node) => isLive(node, nowMs));
  return summarizeSignals(live).map(([signal, mean, highest]) => [signal, tidy(mean), tidy(highest)]);
}
