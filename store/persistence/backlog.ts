// The queue of usage snapshots that are not in SQL yet. It is in Redis, so that it survives a change of leader.

import { pairsOf } from '../../config/collections.ts';
import { roughDuration } from '../../config/duration.ts';
import type { Store } from '../client/store.ts';
import { wrongTypeAs } from '../client/wrong-type.ts';
import { KEY } from '../keys.ts';
import { heavyKeysKey } from './heavy-keys.ts';

const MAX_BYTES = 32 << 20;
const PAGE_BYTES = 1 << 20;
const PAGE_ENTRIES = 50;

export interface BacklogEntry {
  id: string;
  snapshot: string;
  heavyKeys: { rule: string; key: string; requests: number }[];
}

const backlogKey = (store: Store): string => store.key(KEY.backlog);

/** When the backlog is full, the oldest entries are `dropped`. */
export async function appendToBacklog(
  store: Store,
  snapshot: string,
  maxBytes = MAX_BYTES,
): Promise<{ length: number; dropped: number }> {
  const keys = [backlogKey(store), heavyKeysKey(store)];
  const [length, dropped] = await store.run<[number, number]>('backlog/append', keys, [snapshot, maxBytes]);
  return { length, dropped };
}

/** The oldest entries, about a megabyte at most. They stay until they are removed. */
export async function readBacklog(store: Store): Promise<BacklogEntry[]> {
  const [oldest] = await store.redis.xrange(backlogKey(store), '-', '+', 'COUNT', 1);
  if (!oldest) return [];
  const count = Math.min(PAGE_ENTRIES, Math.ceil(PAGE_BYTES / (oldest[1].join('').length + 1)));
  const entries = await store.redis.xrange(backlogKey(store), '-', '+', 'COUNT', count);
  return entries.map(([id, [, snapshot = '', ...scored]]) => {
    const heavyKeys = pairsOf(scored).flatMap(([member, score]) => {
      const [newline, requests] = [member.indexOf('\n'), Number(score)];
      if (newline < 0 || !Number.isFinite(requests)) return [];
      return { rule: member.slice(0, newline), key: member.slice(newline + 1), requests };
    });
    return { id, snapshot, heavyKeys };
  });
}

/** Resolves to how many entries are left. */
export async function removeFromBacklog(store: Store, entries: BacklogEntry[]): Promise<number> {
  if (entries.length > 0) await store.redis.xdel(backlogKey(store), ...entries.map(({ id }) => id));
  return store.redis.xlen(backlogKey(store));
}

const OVERDUE_MS = 60_000;

/** A warning for `status` when snapshots have long been waiting for SQL. */
export async function backlogWarning(store: Store, nowMs: number): Promise<string | undefined> {
  const overdue = store.redis.xrange(backlogKey(store), '-', Math.max(0, nowMs - OVERDUE_MS), 'COUNT', 1);
  const [oldest] = await overdue.catch(wrongTypeAs([]));
  if (!oldest) return undefined;
  const waitedMs = nowMs - Number.parseInt(oldest[0], 10);
  return `History has not been saved for ${roughDuration(waitedMs)}. The log of the daemon that keeps it says why.`;
}
