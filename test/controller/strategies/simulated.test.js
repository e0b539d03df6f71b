// The production code against a service with real backlogs. bench/control has the figures over many seeds.
import { describe, expect, test } from 'vitest';
import {
  FIRST_SPIKE,
  FLOODS,
  scoreFlood,
  WORDPRESS_CRAWLER,
  WORDPRESS_SPIKE,
  wordpress,
} from '../../../bench/control/floods.mjs';
import { withoutQueue } from '../../../bench/control/headgate.mjs';
import { SCENARIOS } from '../../../bench/control/scenarios.mjs';
import { simulate } from '../../../bench/control/simulate.mjs';
import { steer } from '../../../controller/strategies/steer.ts';
import { between } from './loop.js';

const asking = withoutQueue({ steer });
const mean = (values) => values.reduce((a, b) => a + b) / values.length;

test('with no queue, the mean harm over all scenarios is under 5.5%', async () => {
  const harms = [];
  for (const scenario of Object.values(SCENARIOS)) harms.push((await simulate(scenario, asking, 11)).harm);
  expect(mean(harms)).toBeLessThan(0.055);
});

test.each([11, 12, 13, 14, 15])(
  'a signal 2 s late is within a tenth of the right rate 12 s after capacity halves (seed %i)',
  async (seed) => {
    const scenario = { late: 2, seconds: 50, at: (t) => ({ offered: 1200, cost: t < 20 ? 0.004 : 0.008 }) };
    const { rows } = await simulate(scenario, asking, seed);
    for (const { limit, right } of between(rows, 32)) expect(Math.abs(limit / right - 1)).toBeLessThan(0.1);
  },
);

test.each([11, 12, 13])(
  'the first spike after one level of light load meets a limit that is about right (seed %i)',
  async (seed) => {
    const { rows } = await simulate(FIRST_SPIKE, asking, seed);
    const [first] = between(rows, 12);
    expect(Math.abs(first.limit / first.right - 1)).toBeLessThan(0.25);
    const spike = between(rows, 12);
    expect(mean(spike.map(({ served, late }) => 2 * (served - late)))).toBeGreaterThan(0.9 * first.right);
  },
);

describe('a small site whose overload begins between two ticks', () => {
  const SEEDS = Array.from({ length: 40 }, (_, index) => 100 + index);
  const ratio = (rows, part, whole) => mean(rows.map((row) => row[part])) / mean(rows.map((row) => row[whole]));

  async function overloads(overload, target) {
    const runs = [];
    for (const seed of SEEDS) runs.push((await simulate(wordpress(overload, target, seed), asking, seed)).rows);
    return runs;
  }

  test('in a spike, work that is admitted but not yet done does not raise the limit', async () => {
    const spikes = (await overloads(WORDPRESS_SPIKE, 0.95)).map((rows) => between(rows, 12));
    expect(mean(spikes.map(([first, second]) => second.limit / first.limit))).toBeLessThan(1.06);
    expect(ratio(spikes.flat(), 'late', 'served')).toBeLessThan(0.01);
    expect(2 * ratio(spikes.flat(), 'served', 'right')).toBeGreaterThan(0.86);
  });

  test('beside a crawler, pages are served from the first', async () => {
    const floods = (await overloads(WORDPRESS_CRAWLER, 0.8)).map((rows) => between(rows, 12));
    expect(ratio(floods.flat(), 'bystandersOnTime', 'bystanders')).toBeGreaterThan(0.965);
    for (const rows of floods) expect(ratio(rows, 'bystandersOnTime', 'bystanders')).toBeGreaterThan(0.85);
  });

  test('posts that passed for routes leave the table', async () => {
    const { rows } = await simulate(wordpress({}, 0.8, 1), asking, 1);
    const namesAt = (t) => between(rows, t)[0].verdict.routes.map(({ route }) => route);
    expect(namesAt(3)).toContain('GET /post-1');
    expect(namesAt(21).filter((name) => name.includes('post'))).toEqual([]);
    expect(namesAt(21)).toEqual(expect.arrayContaining(['GET /', 'GET /*', 'GET /page/*']));
  });
});

test.each(Object.keys(FLOODS))('with no queue, nine in ten bystanders are served through a flood: %s', async (name) => {
  const { bystanders, onTime } = await scoreFlood(FLOODS[name], asking, 11);
  expect(bystanders).toBeGreaterThan(0.9);
  expect(onTime).toBeGreaterThan(0.95);
});

test.each([0, 2])('an hour at %i a second winds nothing up before five times capacity', async (trickle) => {
  const after = async (idle) => {
    const scenario = { seconds: idle + 30, unscored: idle, at: (t) => ({ offered: t < idle ? trickle : 3750 }) };
    return (await simulate(scenario, asking, 1)).harm;
  };
  expect(await after(3600)).toBeLessThan((await after(0)) + 0.02);
});

test('a backlog that takes long to drain is not mistaken for latency that cutting cannot cure', async () => {
  const at = (t) => ({ cost: 0.0005, query: 0.01, offered: t < 10 ? 200 : 8000 });
  const { rows } = await simulate({ measures: 'p99', target: 0.15, start: 10, late: 2, seconds: 60, at }, asking, 1);
  expect(rows.filter(({ verdict }) => verdict.reason.includes('did not lower it')).map(({ t }) => t)).toEqual([]);
});

test('CPU spent on refusals does not spiral the limit to zero', async () => {
  const { rows } = await simulate({ seconds: 40, at: () => ({ offered: 8000, refusalCost: 0.0002 }) }, asking, 1);
  for (const { limit, right } of between(rows, 15)) expect(limit / right).toBeGreaterThan(0.85);
});
