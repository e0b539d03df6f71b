// Removes from SQL the secrets that were saved in clear: by 0.1, or before an attribute was listed as secret.
import { sql } from 'kysely';
import type { Rule } from '../config/rule.ts';
import { counterIdOf } from '../store/counters/counter-key.ts';
import { redactKey } from '../store/persistence/secrets/clear-keys.ts';
import type { Context } from './context.ts';
import type { Database } from './sql/database.ts';
import { fitName } from './sql/schema.ts';
import { exclusively, readState, writeState } from './sql/state.ts';
import { upsert } from './sql/upsert.ts';
import { KEY_STEPS } from './steps.ts';

/** Resolves to whether any key changed. */
function redactBucket(database: Database, rule: Rule, step_ms: number, at_ms: number): Promise<boolean> {
  const bucket = { step_ms, at_ms, rule: fitName(rule.name) };
  const where = { namespace: database.namespace, ...bucket };
  return exclusively(database, async (transaction) => {
    const rows = await transaction.sql
      .selectFrom('headgate_keys')
      .selectAll()
      .where((eb) => eb.and(where))
      .execute();
    const redacted = rows.map(({ key_text, requests }) => ({
      ...bucket,
      key_text: fitName(redactKey(rule, key_text)),
      requests,
    }));
    if (rows.every((row, i) => row.key_text === redacted[i]?.key_text)) return false;
    await transaction.sql
      .deleteFrom('headgate_keys')
      .where((eb) => eb.and(where))
      .execute();
    await upsert(transaction, 'headgate_keys', redacted, { requests: 'sum' });
    return true;
  });
}

/** Turns the heaviest keys of `rules` into digests, once for each rule. Resolves to whether any key changed. */
export async function redactHeavyKeys({ database, throwIfStopped }: Context, rules: Rule[]): Promise<boolean> {
  const done = (await readState(database, 'redacted')) ?? [];
  const pending = rules.filter((rule) => !done.includes(counterIdOf(rule)));
  let changed = false;
  for (const rule of pending) {
    for (const { stepMs: step_ms } of KEY_STEPS) {
      const where = { namespace: database.namespace, step_ms, rule: fitName(rule.name) };
      const buckets = database.sql
        .selectFrom('headgate_keys')
        .select('at_ms')
        .distinct()
        .where((eb) => eb.and(where));
      for (const { at_ms } of await buckets.execute()) {
        throwIfStopped();
        changed = (await redactBucket(database, rule, step_ms, at_ms)) || changed;
      }
    }
  }
  const ids = rules.map((rule) => counterIdOf(rule));
  if (String(ids) !== String(done)) await writeState(database, 'redacted', ids);
  return changed;
}

/** SQLite leaves deleted rows readable in its file and its log, until both are written anew. */
export async function eraseDeletedRows(database: Database): Promise<void> {
  if (database.engine !== 'sqlite') return;
  await sql`vacuum`.execute(database.sql);
  await sql`pragma wal_checkpoint(truncate)`.execute(database.sql);
}
