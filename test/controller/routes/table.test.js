import { expect, test } from 'vitest';
import { createRandom } from '../../../bench/control/random.mjs';
import { steer } from '../../../controller/strategies/steer.ts';
import { MAX_ROUTES } from '../../../store/routes/reports.ts';
import { cpuRule, nodeAt, tickAt } from '../strategies/loop.js';

/**
 * Ticks for `seconds`. `traffic(t)` lists `{ route, rate, cpuMs, waitMs?, denied? }`; with `timed`, ends are reported.
 * The service has ten cores. Returns the last verdict, with `of(route)`.
 */
function learn({ seconds, traffic, timed = false, rule = cpuRule({}, 5000), from = { t: 0 } }) {
  const random = createRandom(3);
  let verdict = from;
  let t = from.t;
  while (t < from.t + seconds) {
    t += 0.5;
    let cpu = 0.05 + 0.005 * random.normal();
    const routes = traffic(t).map(({ route, rate, cpuMs, waitMs = 0, denied = 0 }) => {
      const served = Math.max(0, Math.round(rate / 2 + Math.sqrt(rate / 2) * random.normal()));
      cpu += (2 * served * cpuMs) / 10_000;
      return {
        route,
        served,
        denied: denied / 2,
        ...(timed && { calmCost: served, calmMs: served * (cpuMs + waitMs) }),
      };
    });
    const total = (key) => routes.reduce((sum, usage) => sum + usage[key], 0);
    const reports = [{ rule: rule.name, routes }];
    const seen = { served: total('served'), denied: total('denied'), reports, nodes: [nodeAt(t, 'a', { cpu })] };
    verdict = steer(tickAt(t, rule, { ...seen, memory: verdict.memory && JSON.parse(JSON.stringify(verdict.memory)) }));
  }
  return { ...verdict, t, of: (name) => verdict.routes.find(({ route }) => route === name) };
}

const near = (value, right, share) => expect(Math.abs(value / right - 1)).toBeLessThan(share);
const PAGE = { route: 'GET /', rate: 270, cpuMs: 5 };
const SEARCH = { route: 'GET /?s', rate: 30, cpuMs: 50 };
const FLOOD = { ...SEARCH, rate: 120, denied: 2000 };
const calm = (more) => learn({ seconds: 120, traffic: () => [PAGE, SEARCH], ...more });

test.each([
  ['from service times', true],
  ['from the CPU alone', false],
])('work, usual shares and a limit at the usual mix are learned %s', (_, timed) => {
  const learned = calm({ timed });
  near(learned.of('GET /?s').work / learned.of('GET /').work, 10, 0.3);
  near(0.9 * learned.of('GET /').work + 0.1 * learned.of('GET /?s').work, 1, 0.02);
  near(learned.of('GET /?s').share, 0.51, 0.15);
  near(learned.limit, 7500 / 9.5, 0.15);
  expect(learned.of('GET /').calmMs).toBe(timed ? 5 : undefined);
});

test('the limit keeps its unit while a flood changes the mix', () => {
  const flooded = learn({ from: calm({ timed: true }), timed: true, seconds: 60, traffic: () => [PAGE, FLOOD] });
  near(flooded.limit, 7500 / 9.5, 0.1);
});

test('the first reading of a spike, which misses work that is not yet done, teaches no route’s work', () => {
  const page = { ...PAGE, rate: 20, cpuMs: 150 };
  const rare = (t) => (t % 4 === 1 ? [{ ...page, route: 'GET /rare', rate: 4 }] : []);
  const ratioOf = (learned) => learned.of('GET /rare').work / learned.of('GET /').work;
  for (const seconds of [10, 10.5, 11, 11.5]) {
    const before = learn({ seconds, traffic: (t) => [page, ...rare(t)] });
    const after = learn({ from: before, seconds: 0.5, traffic: () => [{ ...page, rate: 90, cpuMs: 40 }] });
    near(ratioOf(after), ratioOf(before), 0.1);
  }
});

test('time spent waiting on a backend is not counted as CPU, unless the rule has another target', () => {
  const traffic = (t) => [PAGE, { route: 'GET /pay', rate: 100 + 80 * Math.sin(t / 4), cpuMs: 5, waitMs: 95 }];
  const ratioOf = (learned) => learned.of('GET /pay').work / learned.of('GET /').work;
  expect(ratioOf(learn({ seconds: 300, traffic, timed: true }))).toBeLessThan(2);
  const rule = cpuRule({ targets: { cpu: 0.8, p99: 1 } }, 5000);
  near(ratioOf(learn({ seconds: 20, traffic, timed: true, rule })), 20, 0.02);
});

test('in overload, usual shares move over hours and not minutes', () => {
  const before = calm({ timed: true });
  const after = (seconds) => learn({ from: before, timed: true, seconds, traffic: () => [PAGE, FLOOD] });
  expect(after(600).of('GET /').share).toBeGreaterThan(0.8 * before.of('GET /').share);
  expect(after(2 * 3600).of('GET /').share).toBeLessThan(0.4 * before.of('GET /').share);
});

test('with no history, shares are equal', () => {
  const { routes } = learn({ seconds: 20, traffic: () => [{ ...PAGE, denied: 500 }, FLOOD] });
  expect(routes).toHaveLength(3);
  for (const { share } of routes) near(share, 1 / 3, 0.02);
});

test('made-up routes take nothing from the usual ones, and the table stays bounded', () => {
  const before = calm();
  const madeUp = (count, more) => (t) => [
    PAGE,
    SEARCH,
    ...Array.from({ length: count }, (_, i) => ({ route: `GET /${t}-${i}`, rate: 2, cpuMs: 5, ...more })),
  ];
  for (const traffic of [madeUp(200, { denied: 10 }), madeUp(10, { denied: 400 })]) {
    const after = learn({ from: before, seconds: 120, traffic });
    expect(after.routes.length).toBeLessThanOrEqual(MAX_ROUTES);
    expect(after.of('GET /').share + after.of('GET /?s').share).toBeGreaterThan(0.8);
    near(
      after.routes.reduce((sum, { share }) => sum + share, 0),
      1,
      0.01,
    );
    expect(JSON.stringify(after.memory).length).toBeLessThan(32_000);
  }
});
