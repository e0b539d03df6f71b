// What an outage does to a quota: nothing that is spent can be spent again, and nothing that is allowed goes uncharged.
import { setTimeout } from 'node:timers/promises';
import { afterAll, beforeAll, describe, expect, onTestFinished, test } from 'vitest';
import { ALGORITHMS } from '../../config/rule.ts';
import { pinLimit } from '../../store/counters/limits.ts';
import { startProxy } from '../support/proxy.js';
import { startRedis } from '../support/redis.js';
import { allowedOf, atOnce, inTurn, worldOf } from './world.js';

let redis;
beforeAll(async () => {
  redis = await startRedis();
});
afterAll(() => redis.stop());

const quota = { name: 'quota', per: ['user'], limit: 100, window: '300d' };
const user = { user: 'a' };
const send = async (limiter, count, attributes = user) =>
  allowedOf(await atOnce(count, () => limiter.check(attributes)));
const look = (limiter, attributes = user) => limiter.check(attributes, { cost: 0 });

async function leftInRedis(limiter, attributes = user) {
  await expect.poll(async () => (await look(limiter, attributes)).degraded).toBe(false);
  return (await look(limiter, attributes)).remaining;
}

/** Redis refuses every write while `work` runs, which is an outage that needs no timeout. */
async function duringOutage(work) {
  await redis.client.config('SET', 'maxmemory', 1);
  try {
    return await work();
  } finally {
    await redis.client.config('SET', 'maxmemory', 0);
  }
}

describe.each(ALGORITHMS)('%s', (algorithm) => {
  const open = (more) => worldOf(redis.url, [{ ...quota, algorithm, ...more }]);

  test('a spent key stays spent, and is told its real wait', async () => {
    const { limiter } = await open();
    await send(limiter, 100);
    const decisions = await duringOutage(() => atOnce(100, () => limiter.check(user)));
    expect([allowedOf(decisions), decisions[0].degraded]).toEqual([0, true]);
    expect(decisions[0].retryAfterMs).toBeGreaterThan(60_000);
  });

  test('what was allowed is charged once, less what was refunded', async () => {
    const { limiter } = await open();
    await send(limiter, 10);
    const [, late] = await duringOutage(async () => {
      const decisions = await inTurn(7, () => limiter.check(user));
      await limiter.refund(decisions[0]);
      return decisions;
    });
    expect(await leftInRedis(limiter)).toBe(84);
    await duringOutage(() => look(limiter));
    expect(await leftInRedis(limiter)).toBe(84);
    expect([await limiter.refund(late), await leftInRedis(limiter)]).toEqual([true, 85]);
  });

  test('what Redis allowed, and an outage kept from being refunded, is given back when it returns', async () => {
    const { limiter } = await open();
    await send(limiter, 50);
    const [{ end }, decision] = [await limiter.begin(user, { cost: 30 }), await limiter.check(user, { cost: 20 })];
    await duringOutage(() => Promise.all([end({ cost: 5 }), limiter.refund(decision)]));
    expect(await leftInRedis(limiter)).toBe(45);
  });

  test('a check made just as Redis returns is charged before the next is asked', async () => {
    const { limiter } = await open({ limit: 1e6 });
    await duringOutage(() => look(limiter));
    let [allowed, decision] = [0];
    do {
      decision = await limiter.check(user);
      allowed++;
    } while (decision.degraded);
    expect(decision.remaining).toBe(1e6 - allowed);
  });

  test('one outage after another gives no fresh allowance', async () => {
    const { limiter } = await open({ limit: 1000 });
    let allowed = 0;
    for (let round = 0; round < 4; round++) {
      allowed += (await send(limiter, 100)) + (await duringOutage(() => send(limiter, 250)));
      await leftInRedis(limiter);
    }
    expect(allowed).toBe(1000);
  });

  test('four processes admit at most four limits between them, and the charge stops at the limit', async () => {
    const world = await open();
    const limiters = [world.limiter, ...(await inTurn(3, () => world.join()))];
    const sendToAll = () => Promise.all(limiters.map((limiter) => send(limiter, 150)));
    await send(limiters[0], 30);
    expect(await duringOutage(sendToAll)).toEqual([70, 100, 100, 100]);
    for (const limiter of limiters) await leftInRedis(limiter);
    expect(await duringOutage(sendToAll)).toEqual([0, 0, 0, 0]);
    await world.setLimit(101);
    expect(await leftInRedis(limiters[0])).toBe(1);
  });
});

test('a refusal on this process’s word alone asks for a wait of seconds', async () => {
  const { limiter } = await worldOf(redis.url, [quota]);
  const decisions = await duringOutage(() => atOnce(101, () => limiter.check(user)));
  expect(decisions[100]).toMatchObject({ allowed: false, degraded: true, retryAfterMs: 5000 });
});

test('a window that has ended, and an adaptive rule, are not charged', async () => {
  const rules = [
    { ...quota, algorithm: 'fixed-window', window: '300ms' },
    { name: 'service', limit: 100, window: '300d', burst: 100, adaptive: { guard: false } },
  ];
  const { limiter } = await worldOf(redis.url, rules);
  await duringOutage(async () => {
    await send(limiter, 50);
    await expect.poll(async () => (await look(limiter)).quota?.remaining).toBe(100);
  });
  expect(await leftInRedis(limiter)).toBe(100);
});

test('a check with an id is charged once, however often it is sent before, in and after an outage', async () => {
  const { limiter } = await worldOf(redis.url, [quota, { ...quota, name: 'other', limit: 200 }]);
  const ask = (id) => limiter.check(user, { id });
  await ask('before');
  expect(allowedOf(await duringOutage(() => inTurn(4, (i) => ask(i % 2 ? 'before' : 'in'))))).toBe(4);
  await leftInRedis(limiter);
  expect([(await ask('in')).allowed, await leftInRedis(limiter)]).toEqual([true, 98]);
});

test('a pin of 0 holds for a key with an override', async () => {
  const world = await worldOf(redis.url, [{ ...quota, overrides: { a: 1000 } }]);
  await pinLimit(world.store, world.rules[0], 0, 60_000);
  await look(world.limiter, { user: 'b' });
  expect(await duringOutage(() => send(world.limiter, 5))).toBe(0);
});

test('thousands of keys are all charged before any is decided again', async () => {
  const { limiter } = await worldOf(redis.url, [quota]);
  await duringOutage(() => atOnce(5000, (key) => limiter.check({ user: key })));
  expect(await leftInRedis(limiter, { user: 4999 })).toBe(99);
  const decisions = await atOnce(5000, (key) => look(limiter, { user: key }));
  expect(new Set(decisions.map(({ remaining }) => remaining))).toEqual(new Set([99]));
});

describe.each([
  ['checks that were on their way when the outage began are charged once', 0],
  ['and so are their refunds', 2],
])('%s', (_, refunds) => {
  async function spendAround(breakLink, options) {
    const proxy = await startProxy(redis);
    onTestFinished(() => proxy.stop());
    const { limiter } = await worldOf(proxy.url, [quota], options);
    await leftInRedis(limiter);
    await send(limiter, 10);
    const mend = await breakLink(proxy);
    const decisions = await atOnce(5, () => limiter.check(user));
    expect(decisions.map(({ allowed, degraded }) => allowed && degraded)).toEqual(Array(5).fill(true));
    await Promise.all(decisions.slice(0, refunds).map((decision) => limiter.refund(decision)));
    await mend?.();
    return (await leftInRedis(limiter)) - refunds;
  }

  test('when Redis ran them and the reply was lost', async () => {
    expect(await spendAround((proxy) => void proxy.loseNextReply(/ledgers.*quota/s))).toBe(85);
  });

  test('when Redis reached them too late', async () => {
    const freeze = (proxy) => {
      proxy.freeze();
      // Past the deadline, which is later than the timeout by as much as the last reply was slow.
      return () => setTimeout(500).then(() => proxy.heal());
    };
    expect(await spendAround(freeze, { timeoutMs: 500 })).toBe(85);
  });

  test('when they never arrived', async () => {
    const lose = (proxy) => {
      proxy.loseNextRequest(/ledgers.*quota/s);
    };
    expect(await spendAround(lose)).toBe(85);
  });
});

test.each(['loseNextRequest', 'loseNextReply'])('a refund is made once after %s', async (lose) => {
  const proxy = await startProxy(redis);
  onTestFinished(() => proxy.stop());
  const { limiter } = await worldOf(proxy.url, [quota]);
  const [decision] = await atOnce(2, () => limiter.check(user, { cost: 10 }));
  proxy[lose](/ledgers.*quota/s);
  expect(await limiter.refund(decision)).toBe(false);
  expect(await leftInRedis(limiter)).toBe(90);
});

describe('a batch finds no script, a later one runs, and its reply is lost', () => {
  async function loseSecondReply() {
    const proxy = await startProxy(redis);
    onTestFinished(() => proxy.stop());
    const world = await worldOf(proxy.url, [quota]);
    const [{ limiter }, witness] = [world, await world.join({ redis: redis.url })];
    await send(limiter, 10);
    proxy.holdReplies();
    await redis.client.script('FLUSH');
    const monitor = await redis.client.monitor();
    onTestFinished(() => monitor.disconnect());
    const refused = new Promise((resolve) =>
      monitor.on('monitor', (_, args) => args.at(-1).includes('first') && resolve()),
    );
    const first = send(limiter, 1, { user: 'first' });
    await refused;
    await look(witness); // Loads the script again.
    proxy.dropReplies();
    const second = send(limiter, 1);
    await expect.poll(async () => (await look(witness)).remaining).toBe(89);
    const expectEachChargedOnce = async () => {
      expect([await first, await second]).toEqual([1, 1]);
      expect([await leftInRedis(limiter, { user: 'first' }), await leftInRedis(limiter)]).toEqual([99, 89]);
    };
    return { proxy, witness, expectEachChargedOnce };
  }

  test('the first is charged later, if its reply is lost too', async () => {
    const { proxy, expectEachChargedOnce } = await loseSecondReply();
    proxy.partition();
    proxy.heal();
    await expectEachChargedOnce();
  });

  test('the second is charged once, although the first is sent again after it', async () => {
    const { proxy, witness, expectEachChargedOnce } = await loseSecondReply();
    proxy.deliver();
    await expect.poll(async () => (await look(witness, { user: 'first' })).remaining).toBe(99);
    proxy.heal();
    await expectEachChargedOnce();
  });
});

test('the receipt of a process that is gone does not make a lost batch pass for one that ran', async () => {
  const proxy = await startProxy(redis);
  onTestFinished(() => proxy.stop());
  const world = await worldOf(redis.url, [quota]);
  const leftBehind = Array.from({ length: 1024 }, (_, place) => [`:receipt:${place}`, 'departed7;']);
  await redis.client.hset(world.store.key('ledgers'), ...leftBehind.flat());
  const limiter = await world.join({ redis: proxy.url });
  proxy.loseNextRequest(/unheard/);
  expect(await send(limiter, 1, { user: 'unheard' })).toBe(1);
  expect(await leftInRedis(limiter, { user: 'unheard' })).toBe(99);
});
