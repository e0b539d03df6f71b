import { deleteFields, encodeRecord, readJsonHash } from '../client/json-hash.ts';
import type { Store } from '../client/store.ts';
import { FORMAT, KEY } from '../keys.ts';
import type { LearnedRoute } from '../routes/tables.ts';
import { changesKey, type LimitChange } from './changes.ts';
import { leaderKey } from './election.ts';

/** The rate at which the binding signal meets its target, in cost a second. */
export interface Capacity {
  perSecond: number;
  low: number;
  high: number;
  /** How much served cost the estimate rests on. */
  evidence: number;
  /** How much a share such as `cpu` rises for each unit of cost a second on one node. Absent for other signals. */
  unitCost?: number;
}

/** A route's recent traffic is in declared cost a second. */
export interface RouteRecord extends LearnedRoute {
  demandPerSecond: number;
  servedPerSecond: number;
}

/** What a strategy concluded for one rule. `limit` is in the rule's own unit: cost per window. */
export interface Verdict {
  limit: number;
  reason: string;
  /** The signal that sets the limit. */
  binding?: string;
  capacity?: Capacity;
  /** `ceiling` is the rate, in cost a second, that this signal alone would allow. */
  inputs: { signal: string; value?: number; target?: number; ceiling?: number }[];
  /** Largest usual share first. */
  routes?: RouteRecord[];
  /** How much traffic, outside overloads, those shares rest on. */
  usualCost?: number;
  /** What the strategy has learned, as JSON. Only the strategy reads it. */
  memory: unknown;
}

/** An adaptive rule as of the last tick. Rates are in cost a second, smoothed over about two seconds. */
export interface ControlRecord extends Verdict {
  rule: string;
  atMs: number;
  demandPerSecond: number;
  servedPerSecond: number;
  /** When the strategy last started with no memory. */
  learningSinceMs?: number;
  /** The limit at the last logged change. */
  loggedLimit?: number;
}

const isIntact = (record: ControlRecord): boolean =>
  typeof record.rule === 'string' &&
  typeof record.reason === 'string' &&
  record.inputs.every(({ signal }) => typeof signal === 'string') &&
  [record.limit, record.atMs, record.demandPerSecond, record.servedPerSecond].every(Number.isFinite);

/** By rule name. A record that is damaged or in a newer format is left out. */
export async function readControlRecords(store: Store): Promise<Map<string, ControlRecord>> {
  const { values } = await readJsonHash(store, KEY.records, 'controlRecords', isIntact);
  return new Map([...values.values()].map((record) => [record.rule, record]));
}

/** Replaces all records, except those in a newer format, and logs the changes. False, with nothing written, when `term` is over. */
export async function saveControlRecords(
  store: Store,
  term: number,
  records: ControlRecord[],
  changes: LimitChange[],
): Promise<boolean> {
  const saved = await store.run<number>(
    'control/save-records',
    [leaderKey(store), store.key(KEY.records), changesKey(store)],
    [
      term,
      FORMAT.controlRecords,
      records.length,
      ...records.flatMap((record) => [record.rule, encodeRecord('controlRecords', record)]),
      ...changes.map((change) => encodeRecord('limitChanges', change)),
    ],
  );
  return saved === 1;
}

/** Puts back a record that Redis may have lost. Safe at any time: the leader keeps its own if that has more evidence. */
export async function restoreControlRecord(store: Store, record: ControlRecord): Promise<void> {
  await store.run(
    'control/restore-record',
    [store.key(KEY.records), store.key(KEY.restoredRecords)],
    [record.rule, encodeRecord('controlRecords', record), `${record.rule} ${record.atMs}`],
  );
}

/** The records restored since the last call, newest first. */
export async function takeRestoredRecords(store: Store): Promise<ControlRecord[]> {
  const { values, rejected } = await readJsonHash(store, KEY.restoredRecords, 'controlRecords', isIntact);
  await deleteFields(store, KEY.restoredRecords, [...values.keys(), ...rejected]);
  return [...values.values()].sort((a, b) => b.atMs - a.atMs);
}
