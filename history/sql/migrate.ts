// Kysely's migrator is not used: it tracks migrations in a table of its own, and every release reads `headgate_schema`.
import { sql } from 'kysely';
import { HeadgateError } from '../../config/errors.ts';
import type { Database } from './database.ts';
import { migrationsFor } from './migrations.ts';

const LOCK_WAIT_SECONDS = 15;

/** 0 for a database that Headgate has not used. */
export async function readVersion(database: Database): Promise<number> {
  const { rows: tables } = await (database.engine === 'mysql'
    ? sql`select 1 from information_schema.tables where table_schema = database() and table_name = 'headgate_schema'`
    : sql`select 1 from sqlite_master where name = 'headgate_schema'`
  ).execute(database.sql);
  if (tables.length === 0) return 0;
  const latest = sql<{ version: number | null }>`select max(version) as version from headgate_schema`;
  return (await latest.execute(database.sql)).rows[0]?.version ?? 0;
}

/** MySQL cannot change tables inside a transaction, so it takes a named lock, which ends with the connection. */
function underLock(database: Database, work: (held: Database) => Promise<void>): Promise<void> {
  if (database.engine === 'sqlite') return database.sql.transaction().execute((sql) => work({ ...database, sql }));
  return database.sql.connection().execute(async (connection) => {
    const name = sql`concat('headgate:', left(database(), 55))`;
    const lock = sql<{ held: number }>`select get_lock(${name}, ${LOCK_WAIT_SECONDS}) as held`;
    if ((await lock.execute(connection)).rows[0]?.held !== 1) throw new Error('Another daemon is migrating the tables');
    await work({ ...database, sql: connection });
    await sql`select release_lock(${name})`.execute(connection);
  });
}

/** Brings the tables up to date, and only reads when they are. Rejects when a later Headgate has changed them. */
export async function migrate(database: Database, migrations = migrationsFor(database.engine)): Promise<void> {
  if ((await readVersion(database)) < migrations.length) {
    await underLock(database, async (held) => {
      await sql`create table if not exists headgate_schema (version integer not null primary key)`.execute(held.sql);
      for (let version = await readVersion(held); version < migrations.length; version++) {
        for (const statement of migrations[version] ?? []) await sql.raw(statement).execute(held.sql);
        await sql`insert into headgate_schema (version) values (${version + 1})`.execute(held.sql);
      }
    });
  }
  const version = await readVersion(database);
  if (version > migrations.length) {
    throw new HeadgateError(
      'HEADGATE_SCHEMA',
      `${database.location} has schema version ${version}, and this Headgate knows up to ${migrations.length}. ` +
        'Upgrade Headgate, or set `database` to another one.',
    );
  }
}
