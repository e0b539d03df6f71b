import { HOUR_MS } from '../../config/duration.ts';
import type { Capacity, ControlRecord } from '../../store/control/records.ts';
import type { Ledger } from '../../store/counters/usage.ts';
import type { Pins } from '../../store/persistence/pins.ts';
import type { SavedSerials } from '../../store/persistence/saved-counters.ts';
import type { PublishedPolicy } from '../../store/rules/policy.ts';
import type { RuleVersion } from '../../store/rules/version-list.ts';
import type { Incident } from '../../store/traffic/incidents.ts';
import type { Database } from './database.ts';
import { upsert } from './upsert.ts';

export interface Estimate extends Capacity {
  rule: string;
  atMs: number;
  /** The nodes that it was measured on. */
  nodes: number;
  signal: string | null;
  target: number | null;
}

/** `server` is the Redis process that it was read from. */
export type LedgerReading = Ledger & { server?: string };

/** The documents in `headgate_state`, by name. They are part of the stored format: add fields, never change one. */
export interface State {
  /**
   * The running totals that `headgate_usage` has been brought up to, and when they were read. `former` has the last
   * ones from servers that have since been replaced.
   */
  cursor: { atMs: number; ledgers: LedgerReading[]; former?: LedgerReading[] };
  /** The id of the last limit change saved. */
  lastChange: string;
  /** Oldest first. */
  incidents: Incident[];
  counters: SavedSerials;
  pins: Pins;
  /** When history was first written here. */
  bornMs: number;
  /** The counter ids of the rules whose keys in `headgate_keys` have been turned into digests. */
  redacted: string[];
  policy: PublishedPolicy;
  /** The versions of the rules, oldest first. */
  rules: RuleVersion[];
  /** The controller's last records, and each rule's last usable estimate of capacity, which is kept through quiet hours. */
  learned: { records: ControlRecord[]; estimates?: Estimate[] };
}

export async function readState<Name extends keyof State>(
  { sql, namespace }: Database,
  name: Name,
): Promise<State[Name] | undefined> {
  const row = await sql
    .selectFrom('headgate_state')
    .select('json')
    .where('namespace', '=', namespace)
    .where('name', '=', name)
    .executeTakeFirst();
  return row && JSON.parse(row.json);
}

/** When history was first written to this database. 0.1 did not record that, so its oldest hour stands in. */
export async function readCreationTime(database: Database): Promise<number | undefined> {
  return (await readState(database, 'bornMs')) ?? ((await readFirstHour(database)) || undefined);
}

/** The start of the earliest hour with anything in it; 0 when there is none. */
export async function readFirstHour({ sql, namespace }: Database): Promise<number> {
  const hours = { namespace, step_ms: HOUR_MS };
  const usage = sql.selectFrom('headgate_usage').where((eb) => eb.and(hours));
  const levels = sql.selectFrom('headgate_levels').where((eb) => eb.and({ ...hours, scope: 'service' }));
  const firsts = [
    ...(await usage.select('at_ms').orderBy('at_ms').limit(1).execute()),
    ...(await levels.select('at_ms').orderBy('at_ms').limit(1).execute()),
  ];
  return firsts.length > 0 ? Math.min(...firsts.map((row) => row.at_ms)) : 0;
}

export function writeState<Name extends keyof State>(
  database: Database,
  name: Name,
  value: State[Name],
): Promise<void> {
  return upsert(database, 'headgate_state', [{ name, json: JSON.stringify(value) }], { json: 'replace' });
}

/**
 * Runs `work` in a transaction that no other writer of the namespace overlaps, whoever believes that it is the writer.
 * What `work` reads from Redis is therefore never older than what an earlier transaction saved.
 */
export function exclusively<Result>(
  database: Database,
  work: (transaction: Database) => Promise<Result>,
): Promise<Result> {
  return database.sql.transaction().execute(async (sql) => {
    const transaction = { ...database, sql };
    await upsert(transaction, 'headgate_state', [{ name: 'lock', json: 'null' }], {});
    return work(transaction);
  });
}
