import type { Database } from './database.ts';
import { upsert } from './upsert.ts';

export async function readState<Value>({ sql, namespace }: Database, name: string): Promise<Value | undefined> {
  const row = await sql
    .selectFrom('headgate_state')
    .select('json')
    .where('namespace', '=', namespace)
    .where('name', '=', name)
    .executeTakeFirst();
  return row && JSON.parse(row.json);
}

export function writeState(database: Database, name: string, value: unknown): Promise<void> {
  return upsert(database, 'headgate_state', [{ name, json: JSON.stringify(value) }], { json: 'replace' });
}

/**
 * Runs `work` in a transaction that no other writer of the namespace overlaps, whoever believes that it leads.
 * What `work` reads from Redis is therefore never older than what an earlier transaction saved.
 */
export function exclusively<Result>(database: Database, work: (held: Database) => Promise<Result>): Promise<Result> {
  return database.sql.transaction().execute(async (sql) => {
    const held = { ...database, sql };
    await upsert(held, 'headgate_state', [{ name: 'lock', json: 'null' }], {});
    return work(held);
  });
}
