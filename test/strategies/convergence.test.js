import { describe, expect, test } from 'vitest';
import { headgateLaw } from '../../bench/control/limit-law.mjs';
import { SCENARIOS } from '../../bench/control/scenarios.mjs';
import { simulate } from '../../bench/control/simulate.mjs';
import { depthOf } from '../../config/rule.ts';
import { steer } from '../../controller/strategies/steer.ts';

const headgate = headgateLaw({ steer, depthOf });
const SEEDS = [11, 12, 13, 14, 15, 16, 17, 18, 19];

/** For each seed, in rising order: how long after `from` the limit first stays within 10% of the right rate for 2 s. */
function secondsToSettle(scenario, from) {
  const times = SEEDS.map((seed) => {
    const rows = simulate({ ...scenario, seconds: from + 60 }, headgate, seed).rows.filter(({ t }) => t >= from);
    const right = rows.map((row) => Math.abs(row.limit / row.right - 1) <= 0.1);
    const index = right.findIndex((_, start) => right.slice(start, start + 4).every(Boolean));
    return index < 0 ? Infinity : rows[index].t - from;
  });
  return times.sort((a, b) => a - b);
}

const halved = (more) => ({ at: (t) => ({ cost: t >= 20 ? 0.008 : 0.004 }), ...more });
const returned = (more) => ({ at: (t) => ({ cost: t >= 10 && t < 50 ? 0.008 : 0.004 }), ...more });
const database = (slow) => {
  return { measures: 'p99', target: 0.15, at: (t) => ({ cost: 0.0005, query: slow(t) ? 0.02 : 0.01 }) };
};

// The aims are 3 s after capacity halves, 10 s after it returns, and otherwise 12 s plus two refreshes of a slow
// signal. Where a bound below is longer, the aim is not met yet, and the bound only keeps it from getting worse.
describe('the limit is within 10% of the right rate', () => {
  test.each([
    ['after capacity halves', halved(), 20, { median: 3, worst: 3.5 }],
    ['after it returns', returned(), 50, { median: 2, worst: 3 }],
    ['after it halves, with a signal 3 s late', halved({ late: 3 }), 20, { median: 14, worst: 15 }],
    ['after it returns, with a signal 3 s late', returned({ late: 3 }), 50, { median: 5, worst: 6 }],
    ['after it halves, with a latency target', database((t) => t >= 20), 20, { median: 12.5, worst: 27.5 }],
    ['after it returns, with a latency target', database((t) => t >= 10 && t < 50), 50, { median: 12, worst: 17.5 }],
    ['from a start ten times too high', SCENARIOS['start 10x high'], 0, { median: 10, worst: 12 }],
    ['from a start ten times too low', SCENARIOS['start 10x low'], 0, { median: 2, worst: 3 }],
    [
      'after it halves, with a signal every 15 s',
      halved({ signal: 'busy', refresh: 15 }),
      20,
      { median: 56, worst: 56 },
    ],
  ])('%s', (_, scenario, from, { median, worst }) => {
    const times = secondsToSettle(scenario, from);
    expect(times[times.length >> 1]).toBeLessThanOrEqual(median);
    expect(times.at(-1)).toBeLessThanOrEqual(worst);
  });
});

test.each([
  ['spike', 0.01],
  ['pulses', 0.01],
  ['quiet deploy', 0.01],
  ['ramp', 0.015],
  ['busy host', 0.015],
  ['costlier', 0.05],
  ['neighbour', 0.05],
  ['node loss', 0.05],
  ['one slow node', 0.04],
  ['retries', 0.05],
  ['capacity 20/s', 0.06],
  ['capacity 100,000/s', 0.05],
])('harm in "%s" stays under %f', (name, most) => {
  const harms = SEEDS.slice(0, 3).map((seed) => simulate(SCENARIOS[name], headgate, seed).harm);
  expect(harms.reduce((a, b) => a + b) / harms.length).toBeLessThan(most);
});
