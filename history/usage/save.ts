import { setImmediate } from 'node:timers/promises';
import { MINUTE_MS } from '../../config/duration.ts';
import type { Store } from '../../store/client/store.ts';
import { type Ledger, USAGE_FIELDS, usageBetween } from '../../store/counters/usage.ts';
import { type BacklogEntry, readBacklog, removeFromBacklog } from '../../store/persistence/backlog.ts';
import { redactKey } from '../../store/persistence/secrets/clear-keys.ts';
import { followPolicy } from '../../store/rules/policy.ts';
import type { Context } from '../context.ts';
import type { Database } from '../sql/database.ts';
import { exclusively, type LedgerReading, readState, type State, writeState } from '../sql/state.ts';
import { HistoryRows, type Interval } from './rows.ts';
import { parseSnapshot, type Snapshot } from './snapshot.ts';

const MAX_ROWS_HELD = 5000;
const FRESH_MS = 2000;
/** Totals that left Redis are remembered, because an old dump can bring them back and they must not count twice. */
const MAX_VANISHED_LEDGERS = 500;

type Cursor = State['cursor'];

/** True when the snapshot's totals were read after the cursor's. */
function follows(snapshot: Snapshot, cursor: Cursor | undefined, nowMs: number): boolean {
  // A time in the future means that Redis's clock has stepped back since.
  if (snapshot.atMs > nowMs) return false;
  if (cursor && cursor.atMs > nowMs) return nowMs - snapshot.readFromMs < FRESH_MS;
  return !cursor || snapshot.readFromMs > cursor.atMs;
}

function intervalOf({ atMs: toMs }: Snapshot, cursor: Cursor | undefined, everyMs: number): Interval {
  if (!cursor || cursor.atMs >= toMs) return { fromMs: toMs, toMs, timed: false };
  return { fromMs: cursor.atMs, toMs, timed: toMs - cursor.atMs <= everyMs + Math.max(everyMs, MINUTE_MS) };
}

/**
 * Returns the running totals to subtract from the snapshot's, and the next cursor. During a failover the old and the new
 * master can be read in turn, so totals go back and forth. Subtracting a server's own last totals, where those are
 * higher, counts nothing twice.
 */
function advance(cursor: Cursor | undefined, { atMs, ledgers, servers }: Snapshot): [before: Ledger[], next: Cursor] {
  const { ledgers: last = [], former = [] } = cursor ?? {};
  // A ledger's id starts with its partition.
  const read = ledgers.map((ledger) => ({ ...ledger, server: servers?.[Number.parseInt(ledger.id, 10)] }));
  const serverOf = new Map(read.map(({ id, server }) => [id, server]));
  const isBack = ({ id, server }: LedgerReading): boolean => serverOf.has(id) && serverOf.get(id) === server;
  const own = new Map(former.filter(isBack).map(({ id, usage }) => [id, usage]));
  const before = last.map(({ id, rule, usage }) => {
    const highest = USAGE_FIELDS.map((field) => [field, Math.max(usage[field], own.get(id)?.[field] ?? 0)]);
    return { id, rule, usage: Object.fromEntries(highest) };
  });
  const vanished = last.filter(({ id }) => !serverOf.has(id)).slice(0, MAX_VANISHED_LEDGERS);
  const replaced = [...last.filter(({ id }) => serverOf.has(id)), ...former].filter((each) => !isBack(each));
  return [before, { atMs, ledgers: [...read, ...vanished], former: replaced.slice(0, MAX_VANISHED_LEDGERS) }];
}

/**
 * Adds what the entries hold beyond the cursor, and moves the cursor, in one transaction. So an entry may be applied
 * any number of times, by any number of leaders.
 */
export function applyEntries(
  database: Database,
  entries: BacklogEntry[],
  { everyMs, now }: { everyMs: number; now(): Promise<number> },
): Promise<void> {
  return exclusively(database, async (transaction) => {
    let cursor = await readState(transaction, 'cursor');
    const nowMs = await now();
    const rows = new HistoryRows();
    for (const entry of entries) {
      const snapshot = parseSnapshot(entry.snapshot);
      if (!snapshot || !follows(snapshot, cursor, nowMs)) continue;
      const interval = intervalOf(snapshot, cursor, everyMs);
      const [before, next] = advance(cursor, snapshot);
      for (const [rule, usage] of usageBetween(before, snapshot.ledgers)) {
        rows.addUsage(interval, rule, usage);
        if (rows.size > MAX_ROWS_HELD) await rows.write(transaction);
      }
      for (const sample of snapshot.samples) {
        rows.addSample(interval, sample);
        if (rows.size > MAX_ROWS_HELD) await rows.write(transaction);
      }
      rows.addTime(interval);
      rows.addKeys(snapshot.atMs, entry.heavyKeys);
      cursor = next;
      await setImmediate();
    }
    await rows.write(transaction);
    if (cursor) await writeState(transaction, 'cursor', cursor);
  });
}

/** During an upgrade from 0.1, limiters report secret keys in clear. */
async function redactKeysIn(store: Store, entries: BacklogEntry[]): Promise<void> {
  const secret = (await followPolicy(store))?.policy.rules.filter(({ secrets }) => secrets) ?? [];
  for (const heavy of entries.flatMap(({ heavyKeys }) => heavyKeys)) {
    const rule = secret.find(({ name }) => name === heavy.rule);
    if (rule) heavy.key = redactKey(rule, heavy.key);
  }
}

/** Empties the backlog into SQL, telling `onProgress` how many snapshots are left. */
export async function saveBacklog(
  { store, database, throwIfStopped }: Context,
  everyMs: number,
  onProgress: (left: number) => void,
): Promise<void> {
  for (let left = 1; left > 0; onProgress(left)) {
    throwIfStopped();
    const entries = await readBacklog(store);
    if (entries.some(({ heavyKeys }) => heavyKeys.length > 0)) await redactKeysIn(store, entries);
    if (entries.length > 0) await applyEntries(database, entries, { everyMs, now: () => store.now() });
    left = await removeFromBacklog(store, entries);
  }
}
