// Keeps incidents in SQL, long after Redis has dropped them.
import { isDeepStrictEqual } from 'node:util';
import type { Store } from '../store/client/store.ts';
import type { Incident } from '../store/traffic/incidents.ts';
import { endAbandoned, readDocument } from '../store/traffic/traffic.ts';
import type { Database } from './sql/database.ts';
import { exclusively, readState, writeState } from './sql/state.ts';

const MAX_INCIDENTS = 1000;

/** The incidents that lasted until `fromMs` or later, oldest first. */
export async function readIncidents(database: Database, fromMs = 0): Promise<Incident[]> {
  return ((await readState(database, 'incidents')) ?? []).filter(({ lastMs }) => lastMs >= fromMs);
}

export async function saveIncidents(store: Store, transaction: Database, nowMs: number): Promise<void> {
  const [saved, live] = await Promise.all([readIncidents(transaction), readDocument(store, 'incidents')]);
  const byStart = new Map([...saved, ...live].map((incident) => [`${incident.startMs} ${incident.rule}`, incident]));
  const all = endAbandoned([...byStart.values()], nowMs).sort((a, b) => a.startMs - b.startMs);
  if (!isDeepStrictEqual(all, saved)) await writeState(transaction, 'incidents', all.slice(-MAX_INCIDENTS));
}

export function dropOldIncidents(database: Database, beforeMs: number): Promise<void> {
  return exclusively(database, async (transaction) => {
    const saved = await readIncidents(transaction);
    const kept = saved.filter(({ lastMs }) => lastMs >= beforeMs);
    if (kept.length < saved.length) await writeState(transaction, 'incidents', kept);
  });
}
