// One namespace on real servers, with history's parts in hand and no daemon.
import { pino } from 'pino';
import { afterAll, beforeAll, describe, onTestFinished } from 'vitest';
import { parseRules } from '../../config/parse-rules.ts';
import { DEFAULT_IDENTITY } from '../../config/rule.ts';
import { openDatabase } from '../../history/sql/database.ts';
import { migrate } from '../../history/sql/migrate.ts';
import { Store } from '../../store/client/store.ts';
import { syncLimits } from '../../store/counters/limits.ts';
import { publishPolicy } from '../../store/rules/policy.ts';
import { startMariadb } from '../support/mariadb.js';
import { tempDir, waitFor } from '../support/process.js';

/** Runs `define(engine)` on both. `engine.place()` resolves to the settings of a new, empty database. */
export function onEachEngine(define) {
  describe('on SQLite', () => define({ name: 'sqlite', place: async () => ({ dataDir: tempDir() }) }));
  describe('on MySQL', () => {
    const engine = { name: 'mysql', place: async () => ({ database: await engine.server.createDatabase() }) };
    beforeAll(async () => {
      engine.server = await startMariadb();
    });
    afterAll(() => engine.server?.kill());
    define(engine);
  });
}

export function connect(place, namespace = 'test') {
  const database = openDatabase({ ...place, namespace });
  onTestFinished(() => database.sql.destroy());
  return database;
}

export async function migrated(place, namespace) {
  const database = connect(place, namespace);
  await migrate(database);
  return database;
}

export const rowsOf = (database, table) => database.sql.selectFrom(table).selectAll().execute();

let namespaces = 0;

export async function createWorld(redis, place, rules = []) {
  const namespace = `test${++namespaces}`;
  const store = new Store(redis.setting, namespace);
  onTestFinished(() => store.close());
  await store.ready(20_000);
  const world = {
    store,
    database: await migrated(place, namespace),
    log: pino({ level: 'silent' }),
    throwIfStopped() {},
    rules: parseRules(rules),
    /** What any running daemon does for an emptied Redis. */
    async publish() {
      await syncLimits(store, await publishPolicy(store, { rules: world.rules, identity: DEFAULT_IDENTITY }, 'node'));
    },
  };
  await waitFor(() => world.publish().then(() => true));
  return world;
}
