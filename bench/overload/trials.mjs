// What is run: each trial is a load, and the contenders that face it.
import { overloadPhases } from '../../dist/cli/demo/play.js';

const rule = (keys) => ({ name: 'service', window: '1s', ...keys });

/** The starting limit is three times what fits. */
const headgate = (targets, keys) => ({
  rule: rule({ limit: 500, adaptive: { min: 5, max: 10_000, targets }, ...keys }),
});
const bucket = (limit) => ({ rule: rule({ limit, burst: Math.round(limit / 10) }) });
const pressure = (maxEventLoopDelay, sampleInterval) => ({ pressure: { maxEventLoopDelay, sampleInterval } });

/** Light load to learn from, then 900 a second, split between groups in proportion to their weights. */
function mixedPhases(seconds, weights) {
  const groups = Object.entries(weights).flatMap(([group, weight]) => Array(weight).fill(group));
  const path = () => `/work/${groups[Math.floor(Math.random() * groups.length)]}/8`;
  return [
    { name: 'light', seconds, perSecond: 60, path },
    { name: 'spike', seconds: Math.ceil(1.5 * seconds), perSecond: 900, path },
  ];
}

const CPU = { cpu: 0.8 };

export const TRIALS = {
  loop: {
    title: 'The event loop is the bottleneck: 8 ms of JavaScript a request, then 24',
    phases: (seconds) => overloadPhases(seconds),
    contenders: {
      headgate: headgate(CPU),
      'headgate-0.95': headgate({ cpu: 0.95 }),
      none: {},
      static: bucket(165),
      'pressure-10-50': pressure(10, 50),
      'pressure-30-50': pressure(30, 50),
      'pressure-50-1000': pressure(50, 1000),
    },
  },
  pool: {
    title: 'The thread pool is the bottleneck: 8 ms of password hashing a request, then 24',
    phases: (seconds) => overloadPhases(seconds, '/pool'),
    contenders: { headgate: headgate(CPU), static: bucket(165), 'pressure-10-50': pressure(10, 50) },
  },
  backend: {
    title: 'A shared backend is the bottleneck: three queries at a time of 15 ms, then 45',
    backend: true,
    phases: (seconds) => overloadPhases(seconds, '/backend', 15),
    contenders: {
      headgate: headgate({ ...CPU, p99: 0.125 }),
      'headgate-queue': headgate({ ...CPU, inFlight: 10 }),
      'headgate-cpu-only': headgate(CPU),
      static: bucket(180),
      'pressure-10-50': pressure(10, 50),
    },
  },
  priority: {
    title: 'Priorities: one request in 15 is critical',
    groups: { critical: (path) => path.includes('/critical/'), rest: (path) => !path.includes('/critical/') },
    phases: (seconds) => mixedPhases(seconds, { critical: 1, rest: 14 }),
    contenders: { headgate: headgate(CPU, { priorities: [{ name: 'critical', match: { group: 'critical' } }] }) },
  },
  fair: {
    title: 'Fair shares: one tenant sends 50 times as much as each of four others',
    groups: { others: (path) => !path.includes('/flood/'), flood: (path) => path.includes('/flood/') },
    phases: (seconds) => mixedPhases(seconds, { flood: 50, a: 1, b: 1, c: 1, d: 1 }),
    contenders: { headgate: headgate(CPU, { fair: 'group' }) },
  },
};

/** Traffic that wanders up to half of capacity, for the estimate; then fixed rates around it, for the truth. */
export const CAPACITY_TRIAL = {
  target: CPU.cpu,
  learner: headgate(CPU),
  /** The same checks in the path, with nothing refused. */
  tester: { rule: rule({ limit: 100_000, burst: 100_000 }) },
  phases: (rates, seconds) =>
    rates.map((perSecond) => ({ name: `${perSecond}/s`, seconds, perSecond, path: () => '/work/8' })),
};
