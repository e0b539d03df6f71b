// Overloads, and things that only look like them, on a simulated service.
// Slow: simulates some sixty scenarios.
import { describe, expect, test } from 'vitest';
import { costly, MEAN_MS, ordinary, word } from './shop.js';
import { SERVICES, scoreOf, simulate } from './simulation.js';

/** Each service, and how many requests it works on at once. */
const KINDS = [
  ['the event loop', SERVICES.eventLoop, 2, {}],
  ['the event loop, with Redis down', SERVICES.eventLoop, 2, { roundTripMs: 0 }],
  ['a shared backend', SERVICES.backend, 3, {}],
  ['a rate limit', SERVICES.backend, 3, { rate: 2.4 }],
];
const steady = (perSecond, ms, more) => ({
  perSecond,
  next: (random, seconds) => ({ path: '/', ms: (ms.call?.(null, seconds) ?? ms) * random.between(0.7, 1.3) }),
  ...more,
});

describe.each(KINDS)('when the bottleneck is %s', (_, service, servers, options) => {
  const capacity = (servers * 1000) / MEAN_MS;
  const costlyCapacity = (servers * 1000) / 60;
  const run = (flood, next = (random) => ordinary(random)) => {
    const sources = { usual: { perSecond: 0.35 * capacity, next }, flood: { from: 10, ...flood } };
    return simulate({ seconds: 20, service: service(), sources, ...options });
  };

  test('five times everything is served at capacity, on time and in the usual mix', async () => {
    const result = await run({ perSecond: 4.65 * capacity, next: (random) => ordinary(random) });
    const { onTime, workMs, answers } = scoreOf(result, { from: 10 });
    expect(onTime).toBeGreaterThan(0.99);
    expect(workMs / 10_000).toBeGreaterThan(0.95 * (options.rate ?? servers));
    expect(workMs / answers).toBeLessThan(1.1 * MEAN_MS);
  });

  test('the cost triples during a spike', async () => {
    const next = (random, seconds) => ordinary(random, seconds < 14 ? 0.5 : 1.5);
    const { onTime, workMs } = scoreOf(await run({ perSecond: 10 * capacity, next }, next), { from: 14 });
    expect(onTime).toBeGreaterThan(0.99);
    expect(workMs / 6000).toBeGreaterThan(0.9 * (options.rate ?? servers));
  });

  test.each([
    ['one costly route', 5 * costlyCapacity, (random) => ({ ...costly(random), client: 'crawler' })],
    ['one client, on the ordinary routes', 5 * capacity, (random) => ({ ...ordinary(random), client: 'loop' })],
    ['a route never seen before', 5 * costlyCapacity, (random) => costly(random, '/export')],
    ['new addresses', 5 * costlyCapacity, (random) => ({ ...costly(random, '/export'), client: word(random) })],
    ['new paths', 5 * costlyCapacity, (random) => costly(random, `/${word(random)}/${word(random)}`)],
    ['new query keys', 5 * costlyCapacity, (random) => costly(random, `/search?q=tea&${word(random)}=1`)],
  ])('ordinary users are served through a flood from %s', async (_, perSecond, next) => {
    const result = await run({ perSecond, next });
    expect(scoreOf(result, { from: 10 }).onTime).toBeGreaterThan(0.99);
    expect(scoreOf(result, { from: 10, source: 'usual' }).served).toBeGreaterThan(0.95);
  });

  test('the important class is served whatever floods', async () => {
    const next = (random) => ({ ...ordinary(random), priority: 0 });
    const result = await run({ perSecond: 5 * capacity, next: (random) => ordinary(random) }, next);
    expect(scoreOf(result, { from: 10, source: 'usual' }).served).toBeGreaterThan(0.98);
  });

  test('a client flood that follows a route flood finds every route level', async () => {
    const sources = {
      usual: { perSecond: 0.35 * capacity, next: (random) => ordinary(random) },
      crawler: { from: 10, to: 14, perSecond: 5 * costlyCapacity, next: (random) => costly(random) },
      loop: { from: 15, perSecond: 5 * capacity, next: (random) => ({ ...ordinary(random), client: 'loop' }) },
    };
    const result = await simulate({ seconds: 17, service: service(), sources, ...options });
    expect(scoreOf(result, { from: 15, source: 'usual' }).served).toBeGreaterThan(0.95);
  });

  test('refusals stop when the flood does', async () => {
    const result = await run({ to: 14, perSecond: 5 * capacity, next: (random) => ordinary(random) });
    expect(scoreOf(result, { from: 14.5 }).refused).toBeLessThan(3);
  });
});

test('a flood of ten minutes does not become the usual', async () => {
  const sources = {
    usual: { perSecond: 20, next: (random) => ordinary(random, 3) },
    flood: { from: 30, perSecond: 30, next: (random) => ({ ...costly(random), ms: 180, client: word(random) }) },
  };
  const result = await simulate({ seconds: 630, service: SERVICES.backend(2), processes: 1, sources });
  const requests = result.requests.filter(({ path }) => !path.startsWith('/search'));
  expect(scoreOf({ requests }, { from: 570, deadlineMs: 750 }).served).toBeGreaterThan(0.97);
});

test('costly work on a shared thread pool is answered on time', async () => {
  const sources = { usual: steady(40, 20), flood: steady(500, 20, { from: 5 }) };
  const result = await simulate({ seconds: 12, service: SERVICES.threadPool(), sources });
  expect(scoreOf(result, { from: 5 }).onTime).toBeGreaterThan(0.99);
  expect(scoreOf(result, { from: 5 }).workMs).toBeGreaterThan(0.95 * 2 * 7000);
});

test('the queue stays bounded when a pooled backend becomes four times slower', async () => {
  const sources = { usual: steady(300, (seconds) => (seconds < 10 ? 15 : 60)) };
  const result = await simulate({ seconds: 20, service: SERVICES.backend(8), sources });
  expect(Math.max(...result.requests.map(({ latencyMs = 0 }) => latencyMs))).toBeLessThan(1000);
  const { onTime, workMs } = scoreOf(result, { from: 12, deadlineMs: 400 });
  expect(onTime).toBeGreaterThan(0.99);
  expect(workMs).toBeGreaterThan(0.95 * 8 * 8000);
});

test('a slow backend behind one route spares the others', async () => {
  const backend = SERVICES.backend(2);
  const slow = (_, seconds) => ({ path: '/slow', ms: seconds < 10 ? 10 : 100, service: backend });
  const sources = { quick: steady(200, 2), slow: { perSecond: 60, next: slow } };
  const result = await simulate({ seconds: 20, service: SERVICES.unlimited(), sources });
  expect(scoreOf(result, { from: 10, source: 'quick' }).served).toBeGreaterThan(0.99);
  expect(scoreOf(result, { from: 13, source: 'slow', deadlineMs: 1000 }).onTime).toBeGreaterThan(0.99);
});

test('half the requests of a route are cache hits', async () => {
  const cache = SERVICES.unlimited();
  const next = (random) => (random.uniform() < 0.5 ? { path: '/', ms: 1, service: cache } : { path: '/', ms: 15 });
  const sources = { usual: { perSecond: 120, next }, flood: { from: 10, perSecond: 1900, next } };
  const result = await simulate({ seconds: 20, service: SERVICES.backend(), sources });
  expect(scoreOf(result, { from: 10 }).onTime).toBeGreaterThan(0.99);
  expect(scoreOf(result, { from: 10 }).answers).toBeGreaterThan(0.95 * 4000);
});

test('eight processes share a small backend', async () => {
  const sources = { usual: steady(60, 15), flood: steady(940, 15, { from: 10 }) };
  const result = await simulate({ seconds: 40, service: SERVICES.backend(), processes: 8, sources });
  expect(scoreOf(result, { from: 10 }).onTime).toBeGreaterThan(0.99);
});

test.each([1, 2, 3])('and do not come to take its queue for its calm time (seed %i)', async (seed) => {
  const sources = { usual: steady(30, 30), flood: steady(470, 30, { from: 10 }) };
  const result = await simulate({ seconds: 40, seed, service: SERVICES.backend(), processes: 8, sources });
  const { onTime, workMs } = scoreOf(result, { from: 11 });
  expect(onTime).toBeGreaterThan(0.99);
  expect(workMs).toBeGreaterThan(0.95 * 3 * 29_000);
});

test.each([1, 2, 3])('nor take the rare answers of a slow one for a stall (seed %i)', async (seed) => {
  const sources = { usual: steady(10, 100), flood: steady(140, 100, { from: 12 }) };
  const result = await simulate({ seconds: 42, seed, service: SERVICES.backend(), processes: 8, sources });
  expect(scoreOf(result, { from: 15, deadlineMs: 1000 }).onTime).toBeGreaterThan(0.99);
});

test('a service whose times vary widely is kept busy in a spike, and recovers', async () => {
  const next = (random) => ({ path: '/', ms: 10 * Math.exp(random.normal()) });
  const sources = { usual: { perSecond: 200, next }, flood: { from: 10, to: 20, perSecond: 2000, next } };
  const result = await simulate({ seconds: 30, service: SERVICES.backend(8), sources });
  expect(scoreOf(result, { from: 10, to: 20, deadlineMs: 1000 }).workMs).toBeGreaterThan(0.9 * 8 * 10_000);
  expect(scoreOf(result, { from: 21 }).refused).toBe(0);
});

test('processes that start in an overload find their limit', async () => {
  const result = await simulate({ seconds: 10, service: SERVICES.backend(), sources: { flood: steady(1000, 15) } });
  expect(scoreOf(result).onTime).toBeGreaterThan(0.99);
  expect(scoreOf(result).answers).toBeGreaterThan(0.95 * 2000);
});

test.each([1, 2, 3, 4])(
  'a process that starts into 18 times its capacity builds no backlog (seed %i)',
  async (seed) => {
    const route = (path, perSecond, ms) => ({ perSecond, next: () => ({ path, ms }) });
    const sources = {
      a: route('/a', 400, 13),
      b: route('/b', 260, 61),
      c: route('/c', 90, 22),
      d: route('/d', 60, 33),
    };
    const result = await simulate({ seconds: 8, seed, processes: 1, service: SERVICES.backend(2), sources });
    expect(scoreOf(result, { from: 2, deadlineMs: 500 }).workMs).toBeGreaterThan(0.9 * 2 * 6000);
  },
);

describe('nothing is refused', () => {
  const burst = (count, request) => ({ from: 5, count, next: () => ({ path: '/burst', ...request }) });
  const poll = (random) => ({ path: '/poll', ms: random.between(0, 30_000) });
  const varied = (random) => ({ path: '/', ms: 30 * Math.exp(1.5 * random.normal()) });
  const forgotten = (random) => ({ path: '/', ms: 5, ending: random.uniform() < 0.5 ? 'never' : 'done' });
  const { eventLoop, backend, unlimited } = SERVICES;

  test.each([
    ['in a burst of quick requests on the event loop', eventLoop, { burst: burst(100, { ms: 5 }) }],
    ['in a burst on a backend', backend, { usual: steady(10, 10), burst: burst(100, { path: '/', ms: 10 }) }],
    ['in a burst behind a rate limit', backend, { burst: burst(100, { ms: 3 }) }, { rate: 1 }],
    ['for one request of cost 10', backend, { usual: steady(10, 10), burst: burst(1, { ms: 100, cost: 10 }) }],
    ['when 500 streams open at once', unlimited, { burst: burst(500, { ms: 1, ending: 'never' }) }],
    ['among long polls', unlimited, { usual: steady(100, 5), polls: { perSecond: 20, next: poll } }, { seconds: 60 }],
    ['when ends are forgotten', unlimited, { usual: { perSecond: 200, next: forgotten } }],
    ['while a batch job slows light traffic', eventLoop, { usual: steady(30, (seconds) => (seconds < 5 ? 4 : 16)) }],
    ['when slow answers are usual from the start', unlimited, { usual: steady(200, 600) }],
    ['when answers become slow at any load', unlimited, { usual: steady(100, (seconds) => (seconds < 5 ? 5 : 600)) }],
    ['when slow answers become slower', unlimited, { usual: steady(100, (seconds) => (seconds < 8 ? 300 : 1500)) }],
    ['when traffic grows tenfold and fits', unlimited, { usual: steady(50, 50), more: steady(450, 50, { from: 5 }) }],
    [
      'when traffic triples, fits, and service times vary widely',
      unlimited,
      { usual: { perSecond: 50, next: varied }, more: { from: 10, perSecond: 100, next: varied } },
      { seconds: 60 },
    ],
    ['when a busy service with such times starts', unlimited, { usual: { perSecond: 1000, next: varied } }],
    ['when service times vary widely', unlimited, { usual: { perSecond: 100, next: varied } }, { seconds: 60 }],
  ])('%s', async (_, service, sources, options) => {
    for (const seed of [1, 2, 3]) {
      const result = await simulate({ seconds: 15, service: service(), processes: 1, sources, seed, ...options });
      expect(scoreOf(result).refused).toBe(0);
    }
  });

  test.each([
    ['the event loop', eventLoop, 1],
    ['a backend', backend, 3],
  ])('at three fifths of capacity on %s, or after a pause of 500 ms', async (_, service, servers) => {
    const sources = { usual: { perSecond: (600 * servers) / MEAN_MS, next: (random) => ordinary(random) } };
    const events = [[60, ([process]) => process.block(500)]];
    const result = await simulate({ seconds: 120, service: service(), processes: 1, sources, events });
    expect(scoreOf(result).refused).toBe(0);
  });
});
