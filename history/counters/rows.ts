import type { SavedCounter } from '../../store/persistence/encoding.ts';
import type { ChangedCounter } from '../../store/persistence/journal.ts';
import type { Database } from '../sql/database.ts';
import { COUNTER_FORMAT } from '../sql/schema.ts';
import { upsert } from '../sql/upsert.ts';

const PAGE_ROWS = 2000;

export type StoredCounter = SavedCounter & { serial: number; expiresAtMs: number };

/**
 * A counter that is at or near its limit has a second row under this id, with no state, for a restore to find it first.
 * The row counts only while its `save_serial` is the counter's, so nothing has to remove it.
 */
const exhaustedId = (counterId: string): string => `${counterId}:exhausted`;

export function writeCounters(
  database: Database,
  counterId: string,
  counters: ChangedCounter[],
  serial: number,
  expiresAtMs: number,
): Promise<void> {
  const rows = counters.flatMap(({ key, shard, state, exhausted }) => {
    const row = {
      counter_id: counterId,
      counter_key: key,
      shard,
      format: COUNTER_FORMAT,
      state,
      save_serial: serial,
      expires_ms: expiresAtMs,
    };
    return exhausted ? [row, { ...row, counter_id: exhaustedId(counterId), state: Buffer.alloc(0) }] : row;
  });
  const merges = { format: 'replace', state: 'replace', save_serial: 'replace', expires_ms: 'replace' } as const;
  return upsert(database, 'headgate_counters', rows, merges);
}

/** One counter id's exhausted counters, or all its others, in order of key and a page at a time. */
export async function* readCounters(
  { sql, namespace }: Database,
  counterId: string,
  exhausted: boolean,
): AsyncGenerator<StoredCounter[]> {
  const [listedId, otherId] = exhausted ? [exhaustedId(counterId), counterId] : [counterId, exhaustedId(counterId)];
  const source = exhausted ? 'other' : 'listed';
  const all = sql
    .selectFrom('headgate_counters as listed')
    .leftJoin('headgate_counters as other', (join) =>
      join
        .on('other.namespace', '=', namespace)
        .on('other.counter_id', '=', otherId)
        .onRef('other.counter_key', '=', 'listed.counter_key')
        .onRef('other.shard', '=', 'listed.shard')
        .onRef('other.save_serial', '=', 'listed.save_serial'),
    )
    .select(['listed.counter_key', 'listed.shard', 'listed.save_serial', 'listed.expires_ms', `${source}.state`])
    .where('listed.namespace', '=', namespace)
    .where('listed.counter_id', '=', listedId)
    .where('listed.format', '=', COUNTER_FORMAT)
    .where('other.shard', exhausted ? 'is not' : 'is', null)
    .orderBy('listed.counter_key')
    .orderBy('listed.shard')
    .limit(PAGE_ROWS);
  for (let query = all; ; ) {
    const page = (await query.execute()).map((row) => ({
      key: Buffer.from(row.counter_key),
      shard: row.shard,
      state: Buffer.from(row.state as Buffer),
      serial: row.save_serial,
      expiresAtMs: row.expires_ms,
    }));
    yield page;
    const last = page[PAGE_ROWS - 1];
    if (!last) return;
    query = all
      .where('listed.counter_key', '>=', last.key)
      .where((eb) => eb('listed.counter_key', '>', last.key).or('listed.shard', '>', last.shard));
  }
}

/** Those of `keys` that have a row under any of these ids. */
export async function readSavedKeys({ sql, namespace }: Database, ids: string[], keys: string[]): Promise<Set<string>> {
  if (keys.length === 0) return new Set();
  const wanted = keys.map((key) => Buffer.from(key));
  const found = await sql
    .selectFrom('headgate_counters')
    .select('counter_key')
    .where('namespace', '=', namespace)
    .where('counter_id', 'in', ids)
    .where('counter_key', 'in', wanted)
    .execute();
  return new Set(found.map((row) => Buffer.from(row.counter_key).toString()));
}

/** The ids that have any row. It steps through the primary key, which `distinct` would read whole. */
export async function readCounterIds({ sql, namespace }: Database): Promise<Set<string>> {
  const rows = sql.selectFrom('headgate_counters').select('counter_id').where('namespace', '=', namespace);
  const idAfter = async (id: string): Promise<string | undefined> =>
    (await rows.where('counter_id', '>', id).orderBy('counter_id').limit(1).executeTakeFirst())?.counter_id;
  const ids = new Set<string>();
  for (let id = await idAfter(''); id !== undefined; id = await idAfter(id)) ids.add(id);
  return ids;
}

const SWEEP_ROWS = 10_000;

/** Walks the rows in slices, because an index on `column` would slow every save. Yields before each. */
async function* dropWhere(
  { sql, namespace }: Database,
  id: string,
  column: 'expires_ms' | 'save_serial',
  below: number,
): AsyncGenerator {
  const own = { namespace, counter_id: id };
  const keys = sql
    .selectFrom('headgate_counters')
    .select('counter_key')
    .where((eb) => eb.and(own))
    .orderBy('counter_key');
  const rows = sql
    .deleteFrom('headgate_counters')
    .where((eb) => eb.and(own))
    .where(column, '<', below);
  for (let from: Buffer | undefined = Buffer.alloc(0); from; ) {
    yield;
    const end = await keys.where('counter_key', '>=', from).limit(1).offset(SWEEP_ROWS).executeTakeFirst();
    const to: Buffer | undefined = end && Buffer.from(end.counter_key);
    await (to ? rows.where('counter_key', '<', to) : rows).where('counter_key', '>=', from).execute();
    from = to;
  }
}

export async function* dropExpiredCounters(database: Database, nowMs: number): AsyncGenerator {
  for (const id of await readCounterIds(database)) yield* dropWhere(database, id, 'expires_ms', nowMs);
}

/** Drops a counter id's rows that were last saved before `serial`; without one, all of them. */
export async function* dropCounters(
  database: Database,
  counterId: string,
  serial = Number.MAX_SAFE_INTEGER,
): AsyncGenerator {
  for (const id of [exhaustedId(counterId), counterId]) yield* dropWhere(database, id, 'save_serial', serial);
}
