// Deletes old history.
import { sql } from 'kysely';
import { DAY_MS } from '../config/duration.ts';
import type { Context } from './context.ts';
import { dropOldIncidents } from './incidents.ts';
import type { Database } from './sql/database.ts';
import { SCOPES, type Tables } from './sql/schema.ts';
import { exclusively } from './sql/state.ts';
import { bucketOf, KEY_STEPS, STEPS } from './steps.ts';

const BUCKETS_PER_DELETE = 10;

/** Deletes the rows that begin before `beforeMs`, oldest first and `sliceMs` at a time, so that no statement is long. */
async function dropBefore(
  { database, throwIfStopped }: Context,
  table: keyof Tables,
  prefix: Record<string, string | number>,
  beforeMs: number,
  sliceMs: number,
): Promise<void> {
  const equalities = Object.entries({ namespace: database.namespace, ...prefix });
  const rows = sql`from ${sql.table(table)} where ${sql.join(
    equalities.map(([column, value]) => sql`${sql.ref(column)} = ${value}`),
    sql` and `,
  )}`;
  for (;;) {
    throwIfStopped();
    const first = await sql<{ at_ms: number }>`select at_ms ${rows} order by at_ms limit 1`.execute(database.sql);
    const oldestMs = first.rows[0]?.at_ms;
    if (oldestMs === undefined || oldestMs >= beforeMs) return;
    await sql`delete ${rows} and at_ms < ${Math.min(beforeMs, oldestMs + sliceMs)}`.execute(database.sql);
  }
}

/** Drops every row whose whole bucket is older than `keepMs`, or than the retention of its resolution. */
export async function dropOldHistory(context: Context, nowMs: number, keepMs: number): Promise<void> {
  const drop = (table: keyof Tables, stepMs: number, stepKeepMs: number, scope = {}): Promise<void> => {
    const beforeMs = bucketOf(nowMs - Math.min(keepMs, stepKeepMs), stepMs);
    return dropBefore(context, table, { step_ms: stepMs, ...scope }, beforeMs, BUCKETS_PER_DELETE * stepMs);
  };
  for (const step of STEPS) {
    await drop('headgate_usage', step.stepMs, step.keepMs);
    for (const scope of SCOPES) await drop('headgate_levels', step.stepMs, step.keepMs, { scope });
  }
  for (const step of KEY_STEPS) await drop('headgate_keys', step.stepMs, step.keepMs);
  await dropBefore(context, 'headgate_changes', {}, nowMs - keepMs, DAY_MS);
  await dropOldIncidents(context.database, nowMs - keepMs);
}

/** Keeps only each rule's heaviest keys in the buckets from `fromMs` on, so that a flood of keys fills no disk. */
export async function dropLightKeys(database: Database, fromMs: number): Promise<void> {
  const { namespace } = database;
  for (const { stepMs, keys } of KEY_STEPS) {
    const crowded = await database.sql
      .selectFrom('headgate_keys')
      .select(['at_ms', 'rule'])
      .where((eb) => eb.and({ namespace, step_ms: stepMs }))
      .where('at_ms', '>=', bucketOf(fromMs, stepMs))
      .groupBy(['at_ms', 'rule'])
      .having((eb) => eb.fn.countAll(), '>', keys)
      .execute();
    for (const { at_ms, rule } of crowded) {
      const bucket = { namespace, step_ms: stepMs, at_ms, rule };
      await exclusively(database, async (transaction) => {
        const heaviest = await transaction.sql
          .selectFrom('headgate_keys')
          .select('key_text')
          .where((eb) => eb.and(bucket))
          .orderBy('requests', 'desc')
          .limit(keys)
          .execute();
        const kept = heaviest.map((row) => row.key_text);
        await transaction.sql
          .deleteFrom('headgate_keys')
          .where((eb) => eb.and(bucket))
          .where('key_text', 'not in', kept)
          .execute();
      });
    }
  }
}
