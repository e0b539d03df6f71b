import { join } from 'node:path';
import { type Dialect, Kysely, MysqlDialect, SqliteDialect } from 'kysely';
import type { Settings } from '../../config/settings.ts';
import type { Tables } from './schema.ts';
import { SessionDriver } from './session.ts';
import { openSqlite } from './sqlite.ts';

/** A database connection or an open transaction, with the namespace whose rows it reads and writes. */
export interface Database {
  sql: Kysely<Tables>;
  engine: 'mysql' | 'sqlite';
  namespace: string;
  /** Where it is, with no password. */
  location: string;
}

export type DatabaseSettings = Pick<Settings, 'database' | 'dataDir' | 'namespace'>;

/**
 * Connects at the first query, and again after a loss. End it with `sql.destroy()`. Only the drivers are our own:
 * Kysely's block the event loop on SQLite, and have no statement timeout on MySQL.
 */
export function openDatabase(settings: DatabaseSettings): Database {
  const { database: url, namespace } = settings;
  const using = (dialect: Dialect, driver: SessionDriver) =>
    new Kysely<Tables>({ dialect: Object.assign(dialect, { createDriver: () => driver }) });
  if (url === undefined) {
    const location = join(settings.dataDir, 'history.sqlite');
    const driver = new SessionDriver(() => openSqlite(location), 'begin immediate');
    return { sql: using(new SqliteDialect({} as never), driver), engine: 'sqlite', namespace, location };
  }
  const { host, pathname } = new URL(url);
  const driver = new SessionDriver(async () => (await import('./mysql.ts')).openMysql(url), 'begin');
  return {
    sql: using(new MysqlDialect({} as never), driver),
    engine: 'mysql',
    namespace,
    location: `mysql://${host}${pathname}`,
  };
}
