// Resets that SQL does not have yet. A restore passes their counters by. lua/reset.lua adds them.
import { setTimeout as sleep } from 'node:timers/promises';
import { readLeader } from './election.ts';
import type { Store } from './store.ts';

const WAIT_MS = 5000;
const POLL_MS = 50;

const resetsKey = (store: Store, partition: number): string => store.keyIn(partition, 'resets');

/** Call it when everything that was journaled before `beforeMs` is saved. */
export async function forgetResets(store: Store, partition: number, beforeMs: number): Promise<void> {
  await store.redis.zremrangebyscore(resetsKey(store, partition), '-inf', `(${beforeMs}`);
}

export async function hasUnsavedResets(store: Store, untilMs: number): Promise<boolean> {
  const counts = store.partitions.map((partition) => store.redis.zcount(resetsKey(store, partition), '-inf', untilMs));
  return (await Promise.all(counts)).some((count) => count > 0);
}

/** Resolves to true once the leader has saved every reset made so far; to false with no leader, or after five seconds. */
export async function waitForResets(store: Store): Promise<boolean> {
  const [untilMs, deadline] = [await store.now(), performance.now() + WAIT_MS];
  while (await hasUnsavedResets(store, untilMs)) {
    if (performance.now() > deadline || !(await readLeader(store))) return false;
    await sleep(POLL_MS);
  }
  return true;
}
