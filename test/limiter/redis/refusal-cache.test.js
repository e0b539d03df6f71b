import { afterEach, expect, test, vi } from 'vitest';
import { RefusalCache } from '../../../limiter/redis/refusal-cache.ts';

afterEach(() => vi.restoreAllMocks());

test('a refund clears the refusals of its own key, in every class', () => {
  vi.spyOn(performance, 'now').mockReturnValue(0);
  const cache = new RefusalCache();
  const steps = ['a', 'b'].flatMap((key) =>
    [1, 0.5].map((depth) => ({ key, options: { depth }, cost: 1, route: '', shard: {} })),
  );
  for (const step of steps) cache.set(step, { retryAfterMs: 50, resetMs: 50 }, 50, 0);
  cache.forget(steps[0]);
  expect(steps.map((step) => cache.get(step) !== undefined)).toEqual([false, false, true, true]);
});
