import { join } from 'node:path';
import * as kysely from 'kysely';
import type { Settings } from '../../config/settings.ts';
import type { Tables } from './schema.ts';
import { SessionDriver } from './session.ts';
import { openSqlite } from './sqlite.ts';

/** One namespace's share of a database, or of a transaction in it. */
export interface Database {
  sql: kysely.Kysely<Tables>;
  engine: 'mysql' | 'sqlite';
  namespace: string;
  /** Where it is, with no password. */
  location: string;
}

export type DatabaseSettings = Pick<Settings, 'database' | 'dataDir' | 'namespace'>;

export function sqliteFileOf(settings: DatabaseSettings): string {
  return join(settings.dataDir, 'history.sqlite');
}

/** Connects at the first query, and again after a loss. End it with `sql.destroy()`. */
export function openDatabase(settings: DatabaseSettings): Database {
  const { database: url, namespace } = settings;
  if (url === undefined) {
    const location = sqliteFileOf(settings);
    const dialect: kysely.Dialect = {
      createDriver: () => new SessionDriver(() => openSqlite(location), 'begin immediate'),
      createAdapter: () => new kysely.SqliteAdapter(),
      createQueryCompiler: () => new kysely.SqliteQueryCompiler(),
      createIntrospector: (sql) => new kysely.SqliteIntrospector(sql),
    };
    return { sql: new kysely.Kysely({ dialect }), engine: 'sqlite', namespace, location };
  }
  const dialect: kysely.Dialect = {
    createDriver: () => new SessionDriver(async () => (await import('./mysql.ts')).openMysql(url), 'begin'),
    createAdapter: () => new kysely.MysqlAdapter(),
    createQueryCompiler: () => new kysely.MysqlQueryCompiler(),
    createIntrospector: (sql) => new kysely.MysqlIntrospector(sql),
  };
  const { host, pathname } = new URL(url);
  return { sql: new kysely.Kysely({ dialect }), engine: 'mysql', namespace, location: `mysql://${host}${pathname}` };
}
