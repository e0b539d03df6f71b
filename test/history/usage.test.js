import { setTimeout as sleep } from 'node:timers/promises';
import fc from 'fast-check';
import { afterAll, beforeAll, expect, onTestFinished, test } from 'vitest';
import { DAY_MS, HOUR_MS, MINUTE_MS } from '../../config/duration.ts';
import { dropLightKeys, dropOldHistory } from '../../history/retention.ts';
import { STEPS } from '../../history/steps.ts';
import { applyEntries, saveBacklog } from '../../history/usage/save.ts';
import { takeSnapshot } from '../../history/usage/snapshot.ts';
import { createLimiter } from '../../limiter/index.ts';
import { Store } from '../../store/client/store.ts';
import { noUsage } from '../../store/counters/usage.ts';
import { appendToBacklog, backlogWarning, readBacklog } from '../../store/persistence/backlog.ts';
import { addHeavyKeys } from '../../store/persistence/heavy-keys.ts';
import { tempDir, waitFor } from '../support/process.js';
import { startRedis } from '../support/redis.js';
import { follows } from '../support/redis-server.js';
import { createWorld, migrated, onEachEngine, rowsOf } from './world.js';

const START = Date.UTC(2024, 0, 1);

function snapshotOf(atMs, allowed, { id = 'one', samples = [] } = {}) {
  const ledgers = [{ id, rule: 'api', usage: { ...noUsage(), allowed, servedCost: allowed } }];
  return JSON.stringify({ format: 1, readFromMs: atMs - 1, atMs, ledgers, samples });
}

const entryOf = (...args) => ({ id: '', snapshot: snapshotOf(...args), heavyKeys: [] });
const apply = (database, entries, nowMs = START + 400 * DAY_MS) =>
  applyEntries(database, entries, { everyMs: 5000, now: async () => nowMs });

async function usageAt(database, stepMs) {
  const rows = await rowsOf(database, 'headgate_usage');
  return rows.filter((row) => row.step_ms === stepMs && row.namespace === database.namespace);
}

const totalAt = async (database, stepMs = MINUTE_MS) =>
  (await usageAt(database, stepMs)).reduce((sum, { allowed }) => sum + allowed, 0);

let redis;
beforeAll(async () => {
  redis = await startRedis();
});
afterAll(() => redis.stop());

onEachEngine((engine) => {
  test('snapshots that are repeated, reordered or lost leave the totals exact at every step', async () => {
    const place = await engine.place();
    const [one, other] = [await migrated(place), await migrated(place)];
    const growth = fc.array(fc.tuple(fc.integer({ min: 2, max: 3 * HOUR_MS }), fc.nat(1e9)), { minLength: 1 });
    const batches = fc.array(fc.array(fc.nat(), { maxLength: 4 }), { maxLength: 5 });
    let runs = 0;
    const property = fc.asyncProperty(growth, batches, async (steps, picks) => {
      const namespace = `run${runs++}`;
      const leaders = [one, other].map((database) => ({ ...database, namespace }));
      let [atMs, total] = [START, 0];
      const entries = steps.map(([ms, count]) => {
        [atMs, total] = [atMs + ms, total + count];
        return entryOf(atMs, total);
      });
      const batchOf = (indexes) => indexes.map((index) => entries[index % entries.length]);
      await Promise.all(picks.map((indexes, i) => apply(leaders[i % 2], batchOf(indexes))));
      await apply(leaders[0], entries.slice(-1));
      for (const { stepMs } of STEPS) expect(await totalAt(leaders[0], stepMs)).toBe(total);
    });
    await fc.assert(property, { seed: 5, numRuns: 15 });
  });

  test('counts land in the minute in which they happened, with the peak rate', async () => {
    const database = await migrated(await engine.place());
    const totals = [
      [50, 0],
      [55, 100],
      [60, 600],
      [65, 650],
    ];
    await apply(
      database,
      totals.map(([second, total]) => entryOf(START + second * 1000, total)),
    );
    expect(await usageAt(database, MINUTE_MS)).toMatchObject([
      { at_ms: START, allowed: 600, peak_per_second: 100 },
      { at_ms: START + MINUTE_MS, allowed: 50, peak_per_second: 10 },
    ]);
  });

  test('counts from before the first snapshot, or from a long gap, make no false peak', async () => {
    const database = await migrated(await engine.place());
    await apply(database, [entryOf(START, 1e6), entryOf(START + HOUR_MS, 1e6 + 6000)]);
    const rows = await usageAt(database, MINUTE_MS);
    expect(rows.map(({ allowed }) => allowed)).toEqual([1e6 + 100, ...Array(59).fill(100)]);
    expect(rows.filter((row) => row.peak_per_second > 0 || row.timed_served_cost > 0)).toEqual([]);
  });

  test.each([
    ['totals that step back after a failover go on from there', [[100], [70], [90]], 120],
    ['totals that restart in an emptied Redis are added', [[100], [30, 'two']], 130],
    ['totals that return with an old dump are not counted again', [[100], [30, 'two'], [80], [85]], 135],
  ])('%s', async (_, totals, expected) => {
    const database = await migrated(await engine.place());
    for (const [i, [total, id]] of totals.entries()) await apply(database, [entryOf(START + i * 5000, total, { id })]);
    expect(await totalAt(database)).toBe(expected);
  });

  test('saving goes on when Redis’s clock steps back, and replays nothing', async () => {
    const database = await migrated(await engine.place());
    const old = [entryOf(START, 10), entryOf(START + HOUR_MS, 100)];
    await apply(database, old);
    await apply(database, [...old, entryOf(START + MINUTE_MS, 150)], START + MINUTE_MS + 10);
    await apply(database, [entryOf(START + 2 * MINUTE_MS, 160)], START + 2 * MINUTE_MS);
    expect(await totalAt(database)).toBe(160);
  });

  test('a full backlog drops its oldest snapshots and loses no count', async () => {
    const world = await createWorld(redis, await engine.place());
    let dropped = 0;
    for (let i = 1; i <= 300; i++) {
      const backlog = await appendToBacklog(world.store, snapshotOf(START + i * 5000, i * 7), 30_000);
      expect(backlog.length).toBeLessThan(150);
      dropped += backlog.dropped;
    }
    expect(dropped).toBeGreaterThan(150);
    expect(await backlogWarning(world.store, Date.now() + 5 * MINUTE_MS)).toMatch(/not been saved for 5m/);
    await saveBacklog(world, 5000, () => {});
    expect(await backlogWarning(world.store, Date.now() + 5 * MINUTE_MS)).toBeUndefined();
    expect(await totalAt(world.database)).toBe(2100);
    expect(await readBacklog(world.store)).toEqual([]);
  });

  test('a damaged backlog heals', async () => {
    const world = await createWorld(redis, await engine.place());
    await redis.client.set(world.store.key('backlog'), 'wrong type');
    for (const snapshot of ['{', 'null', snapshotOf(START, 'many'), snapshotOf(START, 1e30), snapshotOf(START, 4)]) {
      await appendToBacklog(world.store, snapshot);
    }
    await saveBacklog(world, 5000, () => {});
    expect(await totalAt(world.database)).toBe(4);
  });

  test('heavy keys count once through a crash after the commit, and a flood of them stays bounded', async () => {
    const world = await createWorld(redis, await engine.place());
    const { store, database } = world;
    for (let i = 0; i < 12; i++) {
      const flood = Array.from({ length: 300 }, (_, key) => ['api', `once-${i}-${key}`, 2]);
      await addHeavyKeys(store, [['api', 'steady\nkey', 5], ['quiet', 'only', 1], ...flood]);
      await appendToBacklog(store, snapshotOf(START + i * 5000, 0));
    }
    await apply(database, await readBacklog(store));
    await saveBacklog(world, 5000, () => {});
    await dropLightKeys(database, 0);
    const rows = (await rowsOf(database, 'headgate_keys')).filter((row) => row.step_ms === DAY_MS);
    expect(rows).toHaveLength(101);
    expect(rows).toContainEqual(expect.objectContaining({ rule: 'api', key_text: 'steady\nkey', requests: 60 }));
    expect(rows).toContainEqual(expect.objectContaining({ rule: 'quiet', requests: 12 }));
  });

  test('old minutes go first, their roll-ups after `keep`, and only in this namespace', async () => {
    const place = await engine.place();
    const [database, neighbour] = [await migrated(place), await migrated(place, 'neighbour')];
    const samples = [['node', 'web-1', 'cpu', 0.5]];
    for (const each of [database, neighbour]) await apply(each, [entryOf(START + 5000, 9, { samples })]);
    const stepsLeft = async (days) => {
      await dropOldHistory({ database, throwIfStopped() {} }, START + days * DAY_MS, 90 * DAY_MS);
      const [usage, levels] = await Promise.all(['headgate_usage', 'headgate_levels'].map((t) => rowsOf(database, t)));
      const stepsOf = (rows) => rows.filter((row) => row.namespace === 'test').map((row) => row.step_ms / MINUTE_MS);
      expect(stepsOf(levels)).toEqual(stepsOf(usage));
      return stepsOf(usage);
    };
    expect(await stepsLeft(3)).toEqual([1, 10, 60, 1440]);
    expect(await stepsLeft(4)).toEqual([10, 60, 1440]);
    expect(await stepsLeft(90)).toEqual([60, 1440]);
    expect(await stepsLeft(91)).toEqual([]);
    expect(await totalAt(neighbour)).toBe(9);
  });
});

test('a former master that is read once more, after its successor, doubles no count', async () => {
  const servers = await Promise.all([startRedis(), startRedis()]);
  onTestFinished(() => Promise.all(servers.map((server) => server.stop())));
  const [old, successor] = servers;
  await successor.client.replicaof('127.0.0.1', old.port);
  const { store, database } = await createWorld(old, { dataDir: tempDir() }, [
    { name: 'api', limit: 1e6, window: '1d' },
  ]);
  const { namespace } = store;
  const next = new Store(successor.setting, namespace);
  onTestFinished(() => next.close());
  async function send({ url }, count) {
    const limiter = await createLimiter({ redis: url, namespace, timeoutMs: 20_000 });
    await Promise.all(Array.from({ length: count }, () => limiter.check({})));
    await limiter.close();
  }
  async function save(from) {
    await sleep(2);
    await apply(database, [{ snapshot: JSON.stringify(await takeSnapshot(from)), heavyKeys: [] }], Date.now() + 1);
  }

  await send(old, 100);
  await save(store);
  await waitFor(() => follows(successor, old));
  await successor.client.replicaof('NO', 'ONE');
  await send(successor, 320);
  for (const from of [next, store, next]) await save(from);
  expect(await totalAt(database)).toBe(420);
  await send(successor, 5);
  await save(next);
  expect(await totalAt(database)).toBe(425);
});
