import { mkdirSync, statSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import fc from 'fast-check';
import { sql } from 'kysely';
import { expect, test } from 'vitest';
import { migrate, readVersion } from '../../history/sql/migrate.ts';
import { migrationsFor } from '../../history/sql/migrations.ts';
import { fitName } from '../../history/sql/schema.ts';
import { exclusively, readState, writeState } from '../../history/sql/state.ts';
import { upsert } from '../../history/sql/upsert.ts';
import { tempDir } from '../support/process.js';
import { connect, migrated, onEachEngine, rowsOf } from './world.js';

const keyRow = (key) => ({ step_ms: 1, at_ms: 4e12 + 1, rule: 'r', key_text: fitName(key), requests: 1 });
const addKeys = (database, keys) => upsert(database, 'headgate_keys', keys.map(keyRow), { requests: 'sum' });
const keysIn = async (database) => (await rowsOf(database, 'headgate_keys')).map((row) => row.key_text).sort();

onEachEngine((engine) => {
  test('daemons that start together run each migration once', async () => {
    const place = await engine.place();
    const next = [...migrationsFor(engine.name), ['create table runs (n integer)', 'insert into runs values (1)']];
    const databases = Array.from({ length: 4 }, () => connect(place));
    await Promise.all(databases.map((database) => migrate(database, next)));
    expect(await rowsOf(databases[0], 'runs')).toEqual([{ n: 1 }]);
    expect(await readVersion(databases[0])).toBe(next.length);
  });

  test('a migration that failed half way is finished by the next start', async () => {
    const database = connect(await engine.place());
    const [first] = migrationsFor(engine.name);
    await expect(migrate(database, [[...first.slice(0, 2), 'not sql']])).rejects.toThrow(/syntax/);
    expect(await readVersion(database)).toBe(0);
    await migrate(database);
    expect(await rowsOf(database, 'headgate_state')).toEqual([]);
  });

  test('an upgrade keeps the data, and an older Headgate then refuses the tables', async () => {
    const database = await migrated(await engine.place());
    await addKeys(database, ['kept']);
    await migrate(database, [...migrationsFor(engine.name), ['create table later (n integer)']]);
    expect(await keysIn(database)).toEqual(['kept']);
    await expect(migrate(database)).rejects.toMatchObject({ code: 'HEADGATE_SCHEMA', message: /Upgrade Headgate/ });
  });

  test('keys that differ in case, accents, spaces or leading zeros stay apart', async () => {
    const database = await migrated(await engine.place());
    const keys = ['abc', 'ABC', 'abc ', ' abc', 'ábc', 'a\u0301bc', 'ß', 'ss', '7', '007', '7.0', '😀', '😁', ''];
    await addKeys(database, keys);
    await addKeys(database, keys);
    const rows = await rowsOf(database, 'headgate_keys');
    expect(rows.map((row) => row.key_text).sort()).toEqual(keys.sort());
    expect(new Set(rows.map((row) => `${row.requests} at ${row.at_ms}`))).toEqual(new Set(['2 at 4000000000001']));
  });

  test('any text comes back as it was stored, whatever the server’s SQL mode', async () => {
    await engine.server?.query("set global sql_mode = 'NO_BACKSLASH_ESCAPES,ANSI_QUOTES'");
    const database = await migrated(await engine.place());
    const texts = fc.sample(fc.string({ unit: 'binary', maxLength: 200, size: 'max' }), { seed: 1, numRuns: 700 });
    const keys = [...new Set([...texts, "\\'); drop table x; --", 'a\0b', '?', '\ud800'].map(fitName))];
    await addKeys(database, keys);
    expect(await keysIn(database)).toEqual(keys.sort());
    await engine.server?.query('set global sql_mode = default');
  });

  test('writers of one namespace take turns, and a failed one leaves nothing', async () => {
    const place = await engine.place();
    const databases = [await migrated(place), connect(place), connect(place)];
    const increment = async (held) => writeState(held, 'count', ((await readState(held, 'count')) ?? 0) + 1);
    const failing = exclusively(databases[0], async (held) => {
      await increment(held);
      throw new Error('crash');
    });
    await expect(failing).rejects.toThrow('crash');
    await Promise.all(databases.flatMap((each) => Array.from({ length: 10 }, () => exclusively(each, increment))));
    expect(await readState(databases[0], 'count')).toBe(30);
    expect(await readState(connect(place, 'Test'), 'count')).toBeUndefined();
  });

  test('nothing that follows a failed statement in a transaction is committed', async () => {
    const database = await migrated(await engine.place());
    const work = exclusively(database, async (held) => {
      await sql`select * from missing`.execute(held.sql).catch(() => {});
      await writeState(held, 'late', 1);
    });
    await expect(work).rejects.toThrow(/closed|lost/);
    expect(await readState(database, 'late')).toBeUndefined();
  });

  if (engine.name !== 'mysql') return;

  test('the connection comes back after the server does', async () => {
    const database = await migrated(await engine.place());
    await writeState(database, 'kept', 1);
    await engine.server.kill();
    await expect(readState(database, 'kept')).rejects.toThrow();
    await engine.server.restart();
    expect(await readState(database, 'kept')).toBe(1);
    expect(database.location).not.toContain('not-a-secret');
  });
});

test('the SQLite file and its journal are private to their owner', async () => {
  const { location } = await migrated({ dataDir: join(tempDir(), 'new') });
  expect([location, `${location}-wal`].map((file) => statSync(file).mode & 0o777)).toEqual([0o600, 0o600]);
});

test.each([
  ['text', (file) => writeFileSync(file, 'x'.repeat(5000)), /not a database/],
  ['a folder', (file) => mkdirSync(file), /Unable to open/i],
])('%s in the place of the SQLite file is an error, not a crash', async (_, spoil, message) => {
  const database = connect({ dataDir: tempDir() });
  spoil(database.location);
  await expect(migrate(database)).rejects.toThrow(message);
});

test('a SQLite write that waits for a lock does not hold up this thread', async () => {
  const place = { dataDir: tempDir() };
  const [holder, waiter] = [await migrated(place), await migrated(place)];
  let waiting;
  await exclusively(holder, async (held) => {
    waiting = writeState(waiter, 'last', 'waiter');
    await new Promise((resolve) => setTimeout(resolve, 50));
    await writeState(held, 'last', 'holder');
  });
  await waiting;
  expect(await readState(holder, 'last')).toBe('waiter');
});
