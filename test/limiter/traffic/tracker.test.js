import fc from 'fast-check';
import { afterAll, beforeAll, describe, expect, test } from 'vitest';
import { digestOf } from '../../../config/secrets.ts';
import { createRequestCheck } from '../../../http/middleware/core.ts';
import { Sampler } from '../../../limiter/traffic/sampler.ts';
import { takeSamples } from '../../../store/traffic/reports.ts';
import { startRedis } from '../../support/redis.js';
import { atOnce, inTurn, worldOf } from '../world.js';

const total = (samples, field) => samples.reduce((sum, sample) => sum + sample[field], 0);

describe('a sampler', () => {
  const request = { attributes: {}, claims: [] };

  test('keeps few samples, whose weights add up to the requests, however traffic swings', () => {
    const periods = fc.array(fc.oneof(fc.nat(200), fc.nat(100_000)), { maxLength: 5 });
    const property = fc.property(periods, (counts) => {
      const sampler = new Sampler();
      for (const count of counts) {
        for (let i = 0; i < count; i++) sampler.see(request, '');
        const samples = sampler.take(128);
        expect(total(samples, 'weight')).toBeCloseTo(count, 3);
        expect(samples.length).toBeLessThan(1000);
      }
    });
    fc.assert(property, { seed: 18, numRuns: 30 });
  });

  test('finds the share of a key that comes in a strict rhythm', () => {
    const sampler = new Sampler();
    const samples = Array.from({ length: 100 }, () => {
      for (let i = 0; i < 12_800; i++) sampler.see(request, i % 4 === 0 ? 'heavy' : 'other');
      return sampler.take(128);
    }).flat();
    const heavy = samples.filter(({ key }) => key === 'heavy');
    expect(Math.abs(total(heavy, 'weight') / total(samples, 'weight') - 0.25)).toBeLessThan(0.03);
  });
});

describe('a limiter reports', () => {
  let redis;
  beforeAll(async () => {
    redis = await startRedis();
  });
  afterAll(() => redis?.stop());

  async function samplesOf(rules, work) {
    const { limiter, store } = await worldOf(redis.url, rules);
    await work(limiter);
    await limiter.close();
    return takeSamples(store);
  }
  const refusals = (samples, name) => samples.filter(({ rule, reason }) => reason && rule === name);
  const login = { name: 'login', match: { path: '/login' }, per: ['user'], limit: 2, window: '1h' };

  test.each([
    ['as it is', {}],
    ['in shadow', { shadow: true }],
    ['with a lease', { lease: '1s' }],
  ])('each refusal of a quiet rule once, %s, though the caller reuses its object', async (_, more) => {
    const attributes = { method: 'POST', path: '/login' };
    const samples = await samplesOf([{ ...login, ...more }], async (limiter) => {
      await inTurn(5, () => limiter.check(Object.assign(attributes, { user: 'ann' })));
      await limiter.check(Object.assign(attributes, { user: 'bob' }));
      await limiter.check({ ...attributes, user: 'ann' }, { cost: 0 });
    });
    const refused = refusals(samples, 'login');
    expect(total(refused, 'count')).toBe(3);
    for (const each of refused)
      expect(each).toMatchObject({ clients: [{ user: 'ann' }], route: 'POST /login', reason: 'limit' });
    expect(
      total(
        samples.filter(({ rule }) => !rule),
        'count',
      ),
    ).toBe(6);
  });

  test('a request once, though it passes two middlewares', async () => {
    const samples = await samplesOf([login], (limiter) =>
      inTurn(3, async () => {
        const request = {};
        const http = { peer: '192.0.2.1', method: 'POST', target: '/login', headers: {} };
        for (const attributes of [undefined, () => ({ user: 'ann' })])
          await createRequestCheck(limiter, { attributes })(request, request, http, {});
      }),
    );
    expect(samples.filter(({ rule }) => !rule)).toMatchObject([{ route: 'POST /login', count: 3 }]);
  });

  test('one lockout in the middle of a flood that another rule refuses', async () => {
    const closed = { name: 'closed', match: { path: '/old' }, limit: 0, window: '1s' };
    const samples = await samplesOf([closed, login], (limiter) =>
      atOnce(10_000, (i) =>
        limiter.check(i > 5000 && i < 5004 ? { path: '/login', user: 'ann' } : { path: '/old', user: i }),
      ),
    );
    expect(refusals(samples, 'login')).toMatchObject([{ clients: [{ user: 'ann' }], count: 1 }]);
    expect(Math.abs(total(refusals(samples, 'closed'), 'count') - 9997)).toBeLessThan(100);
    expect(samples.length).toBeLessThan(3000);
  });

  test('a ban as a ban, from the refusal that starts it', async () => {
    const samples = await samplesOf([{ ...login, ban: '1h' }], (limiter) =>
      inTurn(5, () => limiter.check({ path: '/login', user: 'ann' })),
    );
    expect(new Set(refusals(samples, 'login').map(({ reason }) => reason))).toEqual(new Set(['banned']));
    expect(total(refusals(samples, 'login'), 'count')).toBe(3);
  });

  test('as a digest an attribute that only its middleware knows to be secret', async () => {
    const samples = await samplesOf([{ name: 'shop', limit: 9, window: '1s' }], (limiter) => {
      limiter.keepSecret(['user']);
      return limiter.check({ user: 'sk_live_x' });
    });
    expect(samples).toMatchObject([{ clients: [{ user: digestOf('sk_live_x') }] }]);
  });

  test('a secret as its digest, an address as its network, and a long value cut', async () => {
    const rule = { name: 'api', per: ['apiKey', 'ip', 'org'], limit: 0, window: '1h' };
    const attributes = { apiKey: 'sk_live_x', ip: '2001:db8::1', org: 'o'.repeat(5000), path: '/a?key=sk_live_x' };
    const samples = await samplesOf([rule], (limiter) => limiter.check(attributes));
    const client = { apiKey: digestOf('sk_live_x'), ip: '2001:db8::/64', org: `${'o'.repeat(128)}…` };
    expect(refusals(samples, 'api')).toMatchObject([{ clients: [client], route: '/a?key' }]);
    expect(JSON.stringify(samples)).not.toContain('sk_live');
  });
});
