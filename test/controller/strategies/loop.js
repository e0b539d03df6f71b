// A closed loop with no queues, for tests that script exactly what the nodes report.
import { adaptiveRule } from '../../../bench/control/limit-law.mjs';
import { createRandom } from '../../../bench/control/random.mjs';
import { steer } from '../../../controller/strategies/steer.ts';

export const START_MS = 1_700_000_000_000;

/** CPU meets 0.8 at 750 a second. */
export const cpuAt = (rate, cost = 0.001, background = 0.05) => Math.min(1, background + cost * rate);

export const cpuRule = (adaptive, limit = 750) =>
  adaptiveRule(limit, { min: 10, max: 100_000, targets: { cpu: 0.8 }, ...adaptive });

/** A node's report at `t` seconds. */
export function nodeAt(t, node, values, more) {
  const atMs = START_MS + t * 1000;
  const signals = Object.fromEntries(Object.entries(values).map(([name, value]) => [name, { value, atMs }]));
  return { node, atMs, startedAtMs: START_MS - 3_600_000, cores: 1, signals, failures: {}, ...more };
}

export function tickAt(t, rule, more) {
  const idle = { served: 0, denied: 0, reports: [], nodes: [], pinned: false, memory: undefined };
  return { rule, nowMs: START_MS + t * 1000, elapsedMs: 500, ...idle, ...more };
}

export function queueReport(served, denied, saturated = false) {
  return { rule: 'service', routes: [{ route: '*', served, denied }], queue: { cost: served + denied, saturated } };
}

/**
 * Ticks twice a second. `offered(t)` is a rate, `nodes(t, rate, noise)` the reports for the rate served, and
 * `alter(tick, t)` may change a tick. With `queued`, admission queues report that they find no saturation.
 * Returns each verdict with its `t` and served `rate`.
 */
export function runLoop({
  rule = cpuRule(),
  seconds,
  offered = () => 2500,
  nodes,
  obeyed = true,
  queued = false,
  alter,
  seed = 7,
}) {
  const random = createRandom(seed);
  const noise = () => 0.015 * random.normal();
  const rows = [];
  let [limit, memory] = [(rule.limit * 1000) / rule.windowMs, undefined];
  for (let t = 0.5; t <= seconds; t += 0.5) {
    const demand = Math.max(0, offered(t) + Math.sqrt(2 * offered(t)) * random.normal());
    const rate = obeyed ? Math.min(demand, limit) : demand;
    const tick = tickAt(t, rule, {
      served: rate / 2,
      denied: (demand - rate) / 2,
      nodes: nodes(t, rate, noise),
      reports: queued ? [queueReport(rate / 2, (demand - rate) / 2)] : [],
      memory,
    });
    const verdict = steer(alter?.(tick, t) ?? tick);
    [limit, memory] = [(verdict.limit * 1000) / rule.windowMs, JSON.parse(JSON.stringify(verdict.memory))];
    rows.push({ ...verdict, t, rate, demand });
  }
  return rows;
}

export const oneNode = (t, rate, noise) => [nodeAt(t, 'a', { cpu: Math.min(1, cpuAt(rate) + noise()) })];
export const between = (rows, from, to = Infinity) => rows.filter(({ t }) => t >= from && t < to);
export const limitsOf = (rows) => rows.map(({ limit }) => limit);
export const at = (rows, t) => rows.find((row) => row.t === t);
