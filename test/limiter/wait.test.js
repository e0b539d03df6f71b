import { afterAll, beforeAll, expect, test } from 'vitest';
import { startRedis } from '../support/redis.js';
import { allowedOf, atOnce, worldOf } from './world.js';

let redis;
beforeAll(async () => {
  redis = await startRedis();
});
afterAll(() => redis.stop());

const open = (rule) => worldOf(redis.url, [{ name: 'rule', ...rule }]);

test('a burst is smoothed, in order, whatever the costs, and counted once each', async () => {
  const world = await open({ limit: 200, window: '1s', burst: 3 });
  const served = [];
  const startedAt = performance.now();
  await atOnce(40, async (i) => {
    if ((await world.limiter.wait({}, { cost: i % 7 ? 1 : 3 })).allowed) served.push(i);
  });
  expect(served).toEqual(Array.from({ length: 40 }, (_, i) => i));
  expect(performance.now() - startedAt).toBeGreaterThanOrEqual(((52 - 3) * 1000) / 200 - 1);
  expect(await world.usage()).toMatchObject({ allowed: 40, refused: 0, servedCost: 52 });
});

test('a wait that cannot end in time is refused at once, and one key does not hold up another', async () => {
  const world = await open({ per: ['user'], limit: 1, window: '1h' });
  const decisions = await Promise.all(
    ['a', 'a', 'a', 'b'].map((user) => world.limiter.wait({ user }, { timeoutMs: 600_000 })),
  );
  expect(decisions.map(({ allowed }) => allowed)).toEqual([true, false, false, true]);
  expect((await world.limiter.wait({ user: 'c' }, { cost: 2 })).reason).toBe('never-fits');
  await expect.poll(() => world.usage()).toMatchObject({ allowed: 2, refused: 3 });
});

test('a caller behind others leaves at its own deadline, and an abort or a close rejects', async () => {
  const { limiter } = await open({ limit: 1, window: '1h' });
  await limiter.check({});
  const controller = new AbortController();
  const long = { timeoutMs: 7_200_000 };
  const aborted = limiter.wait({}, { ...long, signal: controller.signal });
  const closed = limiter.wait({}, long).catch((error) => error);
  expect(await limiter.wait({}, { timeoutMs: 20 })).toMatchObject({ allowed: false, reason: 'limit' });
  controller.abort(new Error('gone'));
  await expect(aborted).rejects.toThrow('gone');
  await expect(limiter.wait({}, { signal: controller.signal })).rejects.toThrow('gone');
  await limiter.close();
  expect(await closed).toMatchObject({ code: 'HEADGATE_CLOSED' });
});

test('a token that arrives for a caller who has left goes back', async () => {
  const { limiter } = await open({ limit: 1, window: '1h' });
  const controller = new AbortController();
  const left = limiter.wait({}, { signal: controller.signal });
  controller.abort();
  await expect(left).rejects.toThrow(/abort/);
  await expect.poll(async () => (await limiter.check({})).allowed).toBe(true);
});

test('a raised limit ends a long wait', async () => {
  const world = await open({ limit: 1, window: '1h' });
  await world.limiter.check({});
  const waiting = world.limiter.wait({}, { timeoutMs: 7_200_000 });
  await world.limiter.wait({}, { timeoutMs: 0 });
  await world.setLimit(2);
  expect((await waiting).allowed).toBe(true);
});

test('the queue is bounded', async () => {
  const { limiter } = await open({ limit: 20_000, window: '1h' });
  const decisions = await atOnce(10_005, () => limiter.wait({}));
  expect([allowedOf(decisions), decisions.at(-1).reason]).toEqual([10_000, 'queue-full']);
});

test('no caller gets the refusal of one who has left', async () => {
  const { limiter } = await open({ limit: 1000, window: '1h' });
  const decisions = await atOnce(301, (i) => limiter.wait({}, i === 0 ? { cost: 5000 } : { timeoutMs: 0 }));
  expect([decisions[0].reason, allowedOf(decisions)]).toEqual(['never-fits', 300]);
});
