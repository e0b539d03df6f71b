import { afterAll, beforeAll, expect, onTestFinished, test, vi } from 'vitest';
import { Counters } from '../../../store/counters/counters.ts';
import { startRedis } from '../../support/redis.js';
import { atOnce, worldOf } from '../world.js';

let redis;
beforeAll(async () => {
  redis = await startRedis();
});
afterAll(() => redis.stop());

const quota = { name: 'quota', per: ['user'], limit: 1e6, window: '300d' };

test.each([1, 31, 64, 65, 120, 200, 333])(
  '%i workers that ask again at once are all answered, and exactly',
  async (workers) => {
    const { limiter } = await worldOf(redis.url, [quota]);
    const left = [];
    await atOnce(workers, async (worker) => {
      for (let i = 0; i < 3 + (worker % 5); i++) left.push((await limiter.check({ user: 'a' })).remaining);
    });
    expect(left).toEqual(left.map((_, i) => quota.limit - 1 - i));
  },
);

test('the checks of a pool of workers travel in two halves, so that Node and Redis work at once', async () => {
  const { limiter } = await worldOf(redis.url, [quota]);
  const send = vi.spyOn(Counters.prototype, 'send');
  onTestFinished(() => send.mockRestore());
  await atOnce(100, async (worker) => {
    for (let i = 0; i < 4; i++) await limiter.check({ user: worker });
  });
  expect(send.mock.calls.map(([batch]) => batch.size)).toEqual([100, 50, 50, 50, 50, 50, 50]);
});
