import { afterAll, beforeAll, expect, test, vi } from 'vitest';
import { DAY_MS } from '../../config/duration.ts';
import { ALGORITHMS } from '../../config/rule.ts';
import { dropExpiredCounters } from '../../history/counters/rows.ts';
import { savePartition } from '../../history/counters/save.ts';
import { CounterSync } from '../../history/counters/sync.ts';
import { campaign, NO_LEASE } from '../../store/control/election.ts';
import { RuleCounters } from '../../store/counters/rule-counters.ts';
import { changeDurably, hasUnsavedResets } from '../../store/persistence/resets.ts';
import { waitFor } from '../support/process.js';
import { startRedis } from '../support/redis.js';
import { quota, setUp, usersOf } from './quota.js';
import { migrated, onEachEngine, rowsOf } from './world.js';

/** Runs `action` just before, or just after, the nth call of a script from now on. */
function intercept(store, script, nth, moment, action) {
  let calls = 0;
  for (const method of ['run', 'runBinary']) {
    const original = Object.getPrototypeOf(store)[method].bind(store);
    vi.spyOn(store, method).mockImplementation(async (name, ...rest) => {
      const hit = name === script && ++calls === nth;
      if (hit && moment === 'before') await action();
      const reply = await original(name, ...rest);
      if (hit && moment === 'after') await action();
      return reply;
    });
  }
}

const crash = () => Promise.reject(new Error('crash'));

let redis;
beforeAll(async () => {
  redis = await startRedis();
});
afterAll(() => redis.stop());

onEachEngine((engine) => {
  const start = async (rule) => setUp(redis, await engine.place(), rule);

  test.each(ALGORITHMS)('%s: what was spent since the loss is added to what is restored, once', async (algorithm) => {
    const world = await start(quota({ algorithm }));
    await world.spend(['ann', 'bob'], 30);
    await world.sync();
    await world.spend('ann', 10);
    await world.sync();
    await world.lose();
    await world.spend(['ann', 'eve'], 5);
    for (let round = 0; round < 3; round++) {
      await world.sync();
      expect(await world.spent('ann', 'bob', 'eve')).toEqual([45, 30, 5]);
      if (round > 0) await world.lose();
    }
  });

  test('overrides and bans return, also those of a rule whose counters are not saved', async () => {
    const world = await start(quota({ window: '1s', ban: '1h' }));
    const { limiter } = world;
    await world.spend('ann', 1000);
    expect((await limiter.check({ user: 'ann' }, { cost: 1000 })).reason).toBe('banned');
    for (const user of ['bob', 'cat', 'dan']) await limiter.override('quota', { user }, 7);
    await limiter.ban('quota', { user: 'eve' }, { forMs: DAY_MS });
    await world.sync();
    await world.lose();
    // What is set between the loss and the restore wins, and leaves the rest of the key's settings to be restored.
    await limiter.override('quota', { user: 'cat' }, null);
    await limiter.ban('quota', { user: 'dan' }, { forMs: DAY_MS });
    await world.sync();
    const standing = async (user) => {
      const [{ limit, bannedForMs }] = await limiter.usage({ user });
      return `${limit}${bannedForMs ? ' banned' : ''}`;
    };
    const standings = await Promise.all(['ann', 'bob', 'cat', 'dan', 'eve'].map(standing));
    expect(standings).toEqual(['1000 banned', '7', '1000', '7 banned', '1000 banned']);
  });

  test('a calendar quota returns', async () => {
    const world = await start(quota({ window: 'calendar year', timezone: 'Asia/Kolkata' }));
    await world.spend('ann', 30);
    await world.sync();
    await world.lose();
    await world.sync();
    expect(await world.spent('ann')).toEqual([30]);
  });

  test('keys that differ only in case, accents or a trailing space stay apart', async () => {
    const world = await start();
    const users = ['abc', 'ABC', 'abc ', 'ábc', '', 'a\0b', 'a\0c', "'\\", '7', '07', '😀'.repeat(40), 'x'.repeat(999)];
    for (const [i, user] of users.entries()) await world.spend(user, i + 1);
    await world.sync();
    await world.lose();
    await world.sync();
    expect(await world.spent(...users)).toEqual(users.map((_, i) => i + 1));
  });

  test('an emptied Redis cannot overwrite the saved counters', async () => {
    const world = await start();
    await world.spend('ann', 500);
    await world.sync();
    const saved = await rowsOf(world.database, 'headgate_counters');
    await world.lose();
    await world.spend('ann', 1);
    const meters = new RuleCounters(world.rules[0], 1, true);
    await expect(savePartition(world, 0, [meters], () => {})).rejects.toThrow(/must be restored/);
    expect(await rowsOf(world.database, 'headgate_counters')).toEqual(saved);
  });

  test.each([
    ['saved/read-journal', 2, 'after'],
    ['saved/acknowledge', 1, 'before'],
    ['saved/merge', 3, 'after'],
    ['saved/finish-restore', 2, 'before'],
  ])('a leader that dies at %s (call %i, %s) loses and doubles nothing', async (...point) => {
    const world = await start();
    const users = usersOf(1000);
    const syncOrTakeOver = () =>
      world.sync().catch((error) => new CounterSync(world).sync(true).then(() => error.message));
    intercept(world.store, ...point, crash);
    await world.spend(users, 3);
    const errors = [await syncOrTakeOver()];
    await world.lose();
    await world.spend(users, 1);
    errors.push(await syncOrTakeOver());
    expect(errors).toContain('crash');
    expect(new Set(await world.spent(...users))).toEqual(new Set([4]));
  });

  test('two leaders that restore and save at once add each counter once', async () => {
    const place = await engine.place();
    const world = await setUp(redis, place);
    const rival = new CounterSync({ ...world, database: await migrated(place, world.store.namespace) });
    const users = usersOf(2500);
    for (const total of [1, 2, 3]) {
      await world.spend(users, 1);
      await Promise.allSettled([world.sync(), rival.sync(true)]);
      await world.sync();
      expect(new Set(await world.spent(...users))).toEqual(new Set([total]));
      await world.lose();
    }
  });

  test('a change between the reading and its acknowledgement is saved next time', async () => {
    const world = await start();
    await world.spend('ann', 1);
    intercept(world.store, 'saved/acknowledge', 1, 'before', () => world.spend('ann', 2));
    await world.sync();
    await world.sync();
    await world.lose();
    await world.sync();
    expect(await world.spent('ann')).toEqual([3]);
  });

  test('a second loss in the middle of a restore starts it again', async () => {
    const world = await start();
    const users = usersOf(1000);
    await world.spend(users, 2);
    await world.sync();
    await world.lose();
    intercept(world.store, 'saved/merge', 2, 'after', () => world.lose());
    await expect(world.sync()).rejects.toThrow(/emptied again/);
    await world.sync();
    expect(new Set(await world.spent(...users))).toEqual(new Set([2]));
  });

  test('work follows what changed, also after a restore', async () => {
    const world = await start();
    await world.spend(usersOf(50), 1);
    await world.sync();
    await world.lose();
    await world.sync();
    await world.spend('user-7', 1);
    await world.sync();
    const rows = await rowsOf(world.database, 'headgate_counters');
    const newest = Math.max(...rows.map((row) => row.save_serial));
    expect(rows.filter((row) => row.save_serial === newest).map((row) => `${Buffer.from(row.counter_key)}`)).toEqual([
      'user-7',
    ]);
  });

  test('a reset is saved without waiting for the interval, and stays', async () => {
    const world = await start();
    await world.spend(['ann', 'bob'], 9);
    await world.sync();
    await world.reset('ann');
    expect(await hasUnsavedResets(world.store, Number.MAX_SAFE_INTEGER)).toBe(true);
    await new CounterSync(world).sync(false);
    expect(await hasUnsavedResets(world.store, Number.MAX_SAFE_INTEGER)).toBe(false);
    await world.lose();
    await world.sync();
    expect(await world.spent('ann', 'bob')).toEqual([0, 9]);
  });

  test('a reset between the loss and the restore stays, whatever is spent after it', async () => {
    const world = await start();
    await world.spend(['ann', 'bob'], 9);
    await world.sync();
    await world.lose();
    await world.reset('ann');
    await world.spend('ann', 2);
    for (let round = 0; round < 2; round++) {
      await world.sync();
      expect(await world.spent('ann', 'bob')).toEqual([2, 9]);
      await world.lose();
    }
  });

  test('a reset that Redis loses before it is saved is made again', async () => {
    const world = await start();
    await world.spend('ann', 9);
    await world.sync();
    await campaign(world.store, { id: 'leader', node: 'node' }, NO_LEASE);
    let resets = 0;
    const saved = changeDurably(world.store, async () => {
      await world.reset('ann');
      if (++resets === 1) await world.lose();
    });
    await expect.poll(() => resets).toBe(2);
    // As a daemon would, until the change is confirmed.
    let waiting = true;
    void saved.finally(() => (waiting = false));
    while (waiting) await world.sync();
    expect([await saved, resets]).toEqual([true, 2]);
    await world.lose();
    await world.sync();
    expect(await world.spent('ann')).toEqual([0]);
  });

  test('an override by hand is waited for until it is saved', async () => {
    const world = await start();
    await world.sync();
    await campaign(world.store, { id: 'leader', node: 'node' }, NO_LEASE);
    const saved = changeDurably(world.store, () => world.limiter.override('quota', { user: 'ann' }, 7));
    await waitFor(async () => hasUnsavedResets(world.store, await world.store.now()));
    await world.sync();
    expect(await saved).toBe(true);
    await world.lose();
    await world.sync();
    expect(await world.limiter.usage({ user: 'ann' })).toMatchObject([{ limit: 7 }]);
  });

  test('a rule that was not in force at the restore gets its counters when it returns', async () => {
    const world = await start();
    const { rules } = world;
    await world.spend('ann', 9);
    await world.sync();
    world.rules = [{ ...rules[0], name: 'other' }];
    await world.lose();
    await world.sync();
    world.rules = rules;
    await world.publish();
    await world.sync();
    await waitFor(async () => (await world.spent('ann'))[0] === 9);
    expect(await world.spent('ann')).toEqual([9]);
  });

  test('a leader with another database saves every counter in its own', async () => {
    const world = await start();
    const users = usersOf(1500);
    await world.spend(users, 6);
    await world.sync();
    const successor = new CounterSync({ ...world, database: await migrated(await engine.place()) });
    await successor.sync(true);
    await world.lose();
    await successor.sync(true);
    expect(new Set(await world.spent(...users))).toEqual(new Set([6]));
  });

  test('a saved counter stays while its window lasts, and then goes', async () => {
    const world = await start();
    await world.spend(usersOf(10_500), 1);
    await world.sync();
    const leftAfter = async (days) => {
      for await (const _ of dropExpiredCounters(world.database, Date.now() + days * DAY_MS));
      return (await rowsOf(world.database, 'headgate_counters')).length;
    };
    expect([await leftAfter(299), await leftAfter(601)]).toEqual([10_500, 0]);
  });
});
