// A limiter that refuses traffic that the service could take is itself the outage.
import { describe, expect, test } from 'vitest';
import { at, between, cpuAt, cpuRule, limitsOf, nodeAt, runLoop } from './loop.js';

const total = (rows, key) => rows.reduce((sum, row) => sum + row[key], 0);
const refusedShare = (rows) => 1 - total(rows, 'rate') / total(rows, 'demand');
const cpuNode = (read) => (t, rate, noise) => [nodeAt(t, 'a', { cpu: Math.min(1, read(t, rate) + noise()) })];

describe.each([
  ['behind admission queues', true],
  ['with no queue', false],
])('%s', (_, queued) => {
  test.each([0.5, 0.65, 0.8, 1])('light traffic is served while a batch job takes %f of the CPU', (job) => {
    const nodes = cpuNode((t, rate) => cpuAt(rate) + (t > 30 && t < 630 ? job : 0));
    for (const seed of [7, 11, 12]) {
      const rows = runLoop({ rule: cpuRule({}, 1000), seconds: 660, offered: () => 120, nodes, queued, seed });
      expect(refusedShare(rows)).toBe(0);
    }
  });

  test('a 1 s blip every 20 s at 40% load refuses nothing', () => {
    const nodes = cpuNode((t, rate) => (t % 20 >= 19 ? 1 : cpuAt(rate)));
    expect(refusedShare(runLoop({ seconds: 200, offered: () => 350, nodes, queued }))).toBe(0);
  });

  test.each([0.6, 0.75, 0.9, 1])('start-up work that takes %f of the CPU refuses no light traffic', (burst) => {
    const nodes = cpuNode((t, rate) => (t <= 1.5 ? burst : cpuAt(rate, 0.004)));
    expect(refusedShare(runLoop({ rule: cpuRule({}, 560), seconds: 20, offered: () => 60, nodes, queued }))).toBe(0);
  });

  test.each([
    ['idle', 0.05],
    ['collecting garbage', 1],
  ])('after an hour at 0.6 load, a pause while %s and a rush refuse nothing and teach little', (_, paused) => {
    const nodes = cpuNode((t, rate) => (t === 3600 ? paused : cpuAt(t === 3600.5 ? 2 * rate : rate)));
    const rows = runLoop({ seconds: 3620, offered: () => 450, nodes, queued });
    expect(refusedShare(rows)).toBe(0);
    for (const { capacity } of between(rows, 3599)) expect(Math.abs(capacity.perSecond / 750 - 1)).toBeLessThan(0.1);
  });

  test.each([100, 2500])('cutting stops when latency is 0.6 s at any rate, with %i a second offered', (offered) => {
    const nodes = (t, _rate, noise) => [nodeAt(t, 'a', { p99: 0.6 + noise() })];
    const rule = cpuRule({ targets: { p99: 0.5 } });
    const rows = runLoop({ rule, seconds: 110, offered: () => offered, nodes, queued });
    expect(Math.min(...limitsOf(between(rows, 10)))).toBeGreaterThan(749);
    expect(rows.at(-1).reason).toContain('cutting traffic did not lower it');
  });
});

test('admission queues that find no saturation excuse a batch job that was there from the start', () => {
  const rows = runLoop({ seconds: 120, offered: () => 120, nodes: cpuNode(() => 2), queued: true });
  expect(refusedShare(rows)).toBe(0);
  expect(rows.at(-1).reason).toContain("this rule's traffic does not explain");
});

test('traffic that has grown is not excused, however light it was', () => {
  const nodes = cpuNode((t, rate) => cpuAt(rate, t > 30 ? 0.01 : 0.001));
  const rows = runLoop({ seconds: 60, offered: (t) => (t > 30 ? 300 : 50), nodes });
  expect(Math.abs(at(rows, 45).limit / 75 - 1)).toBeLessThan(0.15);
});

test('a share that reads 1.2 once is still learned from', () => {
  const nodes = (t, rate, noise) => [
    nodeAt(t, 'a', { pool: t === 20 ? 1.2 : cpuAt(rate, t > 40 ? 0.002 : 0.001) + noise() }),
  ];
  const rule = cpuRule({ targets: { pool: 0.8 }, shares: ['pool'] });
  const rows = runLoop({ rule, seconds: 100, offered: (t) => 150 + 80 * Math.sin(t / 3), nodes });
  expect(refusedShare(rows)).toBe(0);
  expect(Math.abs(rows.at(-1).capacity.perSecond / 375 - 1)).toBeLessThan(0.1);
});
