import type { Verdict } from '../../store/control.ts';
import { highest, liveNodes } from './fleet.ts';
import type { Tick } from './strategy.ts';

function propose({ rule, nodes, nowMs, served, elapsedMs, memory }: Tick): Omit<Verdict, 'memory'> {
  const { adaptive } = rule;
  if (adaptive.strategy === 'per-node') {
    const count = liveNodes(nodes, nowMs).length;
    return { limit: adaptive.perNode * count * (1 - adaptive.headroom), reason: `${count} live nodes`, inputs: [] };
  }
  const last = typeof memory === 'number' ? memory : rule.limit;
  if (adaptive.strategy === 'steps') {
    const value = highest(nodes, adaptive.signal, nowMs);
    const inputs = [{ signal: adaptive.signal, value }];
    if (value === undefined) return { limit: last, reason: `holding: no reading of ${adaptive.signal}`, inputs };
    const factor = adaptive.steps.findLast((step) => value > step.above)?.factor ?? 1;
    return { limit: rule.limit * factor, reason: `${adaptive.signal} is ${value.toFixed(2)}`, inputs };
  }
  const inputs = Object.entries(adaptive.targets).map(([signal, target]) => ({
    signal,
    target,
    value: highest(nodes, signal, nowMs),
  }));
  const over = inputs.find(({ value, target }) => value !== undefined && value > target);
  if (over) return { limit: last * 0.9, reason: `${over.signal} is over its target`, binding: over.signal, inputs };
  const inUse = served * rule.windowMs > 0.5 * last * elapsedMs;
  return { limit: inUse ? last * 1.05 : last, reason: 'every signal is under its target', inputs };
}

/** One tick of an adaptive rule: its next limit, within `min` and `max`, and why. */
export function steer(tick: Tick): Verdict {
  const proposal = propose(tick);
  const limit = Math.min(tick.rule.adaptive.max, Math.max(tick.rule.adaptive.min, proposal.limit));
  return { ...proposal, limit, memory: limit };
}
