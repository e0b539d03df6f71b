// Light traffic beside other work, on a simulated service with real backlogs and the real admission queue.
import { describe, expect, test } from 'vitest';
import { withoutQueue, withQueue } from '../../../bench/control/headgate.mjs';
import { createRandom } from '../../../bench/control/random.mjs';
import { simulate } from '../../../bench/control/simulate.mjs';
import { steer } from '../../../controller/strategies/steer.ts';
import { AdmissionQueue } from '../../../limiter/admission/queue.ts';
import { RouteTable } from '../../../limiter/routes/route-table.ts';
import { between, limitsOf } from './loop.js';

const queued = withQueue({ steer, AdmissionQueue, RouteTable });
const asking = withoutQueue({ steer });
const SEEDS = [21, 22, 23, 24];
const total = (rows, key) => rows.reduce((sum, row) => sum + row[key], 0);
const mean = (rows, key) => total(rows, key) / rows.length;

/** Two cores, of which the ordinary traffic takes a third. The rule starts at six times the right limit. */
const SHOP = {
  nodes: 1,
  cores: 2,
  offered: 70,
  cost: 0.005,
  routes: [
    { name: 'GET /', part: 0.6, cpu: 1 },
    { name: 'GET /login', part: 0.3, cpu: 2.4 },
    { name: 'GET /resize', part: 0.1, cpu: 7 },
  ],
};

/** The rate at which its mix of routes meets the target. */
const RIGHT = 148;

/** `change(t, random)` gives what differs from `SHOP`. */
async function run(law, seed, seconds, change) {
  const random = createRandom(seed);
  return (await simulate({ seconds, start: 3, at: (t) => ({ ...SHOP, ...change(t, random) }) }, law, seed)).rows;
}

async function refusedShare(law, change) {
  const rows = [];
  for (const seed of SEEDS) rows.push(...(await run(law, seed, 40, change)));
  return total(rows, 'denied') / total(rows, 'offered');
}

const warmingUp = (t) => ({ batchJob: 0.45 * Math.exp(-t / 3) });

describe.each([
  ['behind admission queues', queued],
  ['with no queue', asking],
])('%s', (_, law) => {
  test('start-up work that fades over seconds refuses under 0.1%', async () => {
    expect(await refusedShare(law, warmingUp)).toBeLessThan(0.001);
  });

  test.each(SEEDS)('the first spike after such a start meets a limit that is about right (seed %i)', async (seed) => {
    const rows = await run(law, seed, 24, (t) => ({ ...warmingUp(t), offered: t < 10 ? 70 : 1000 }));
    const spike = between(rows, 10);
    expect(Math.abs(spike[0].limit / RIGHT - 1)).toBeLessThan(0.25);
    expect(total(spike, 'late') / total(spike, 'served')).toBeLessThan(0.01);
    expect(Math.abs(mean(between(rows, 16), 'value') - 0.8)).toBeLessThan(0.08);
  });

  test.each(SEEDS)('steady traffic whose cost grows past capacity is cut, and stays cut (seed %i)', async (seed) => {
    const scenario = { seconds: 90, at: (t) => ({ offered: 400, cost: t < 20 ? 0.004 : 0.012 }) };
    const { rows } = await simulate(scenario, law, seed);
    expect(total(between(rows, 30), 'late')).toBe(0);
    expect(Math.abs(mean(between(rows, 50, 60), 'fleetValue') - 0.8)).toBeLessThan(0.03);
    // Nodes compete for the limit's tokens, so one node's readings scatter by 0.15 and need a longer mean.
    expect(Math.abs(mean(between(rows, 50), 'value') - 0.8)).toBeLessThan(0.05);
  });

  test.each(SEEDS.slice(0, 2))(
    'steady traffic that passes the target by itself is cut to hold it (seed %i)',
    async (seed) => {
      const { rows } = await simulate({ seconds: 90, start: 3, at: () => ({ offered: 850 }) }, law, seed);
      expect(Math.abs(mean(between(rows, 30), 'value') - 0.8)).toBeLessThan(0.03);
    },
  );
});

describe('behind admission queues', () => {
  test.each(SEEDS)('start-up work does not make a route that floods soon after seem cheap (seed %i)', async (seed) => {
    const flood = { name: 'GET /resize', rate: 250, cpu: 7 };
    const rows = await run(queued, seed, 10, (t) => ({
      batchJob: t < 1.5 ? 0.6 : 0,
      flood: t >= 4 ? flood : undefined,
    }));
    const workOf = (name) => rows.at(-1).verdict.routes.find(({ route }) => route === name).work;
    expect(workOf('GET /resize') / workOf('GET /')).toBeGreaterThan(3);
  });

  test.each([
    ['takes half the CPU from the start', () => ({ batchJob: 0.5 })],
    ['fills the CPU from the start', () => ({ batchJob: 1 })],
    ['comes and goes from the start', (_, random) => ({ batchJob: random.between(0.2, 0.7) })],
    ['is there before the traffic', (t) => ({ batchJob: 0.5, offered: t < 10 ? 1e-9 : 70 })],
    ['starts later', (t) => ({ batchJob: t < 15 ? 0.2 : 0.55 })],
  ])('other work that %s refuses under 0.1%', async (_, change) => {
    expect(await refusedShare(queued, change)).toBeLessThan(0.001);
  });

  test.each([0.5, 1])('beside other work of %f, an app that stalls for 4 s keeps its limit', async (batchJob) => {
    for (const seed of SEEDS) {
      const rows = await run(queued, seed, 30, (t) => ({ batchJob, delay: t >= 10 && t < 14 ? 14 - t : 0 }));
      expect(Math.min(...limitsOf(rows))).toBeGreaterThan(70);
      expect(total(between(rows, 16), 'denied')).toBe(0);
    }
  });

  test.each([0.5, 1])('beside other work of %f, refusals end soon after a long spike', async (batchJob) => {
    for (const seed of SEEDS) {
      const rows = await run(queued, seed, 60, (t) => ({ batchJob, offered: t >= 10 && t < 40 ? 500 : 70 }));
      expect(total(between(rows, 42), 'denied')).toBe(0);
    }
  });
});
