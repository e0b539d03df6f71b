// An operator's resets, pins, overrides and bans are listed in Redis until SQL has them. Any entry prompts a save.

import { randomUUID } from 'node:crypto';
import { setTimeout as sleep } from 'node:timers/promises';
import type { Store } from '../client/store.ts';
import { readLeader } from '../control/election.ts';
import { KEY } from '../keys.ts';

const WAIT_MS = 5000;
const POLL_MS = 50;

const resetsKey = (store: Store, partition: number): string => store.keyIn(partition, KEY.resets);

/** A time after every reset made so far. Resets are stamped in whole milliseconds, so the current one must pass. */
export async function timeAfterResets(store: Store): Promise<number> {
  await sleep(2);
  return store.now();
}

/** Call it when everything that was journaled before `beforeMs` is saved. */
export async function forgetResets(store: Store, partition: number, beforeMs: number): Promise<void> {
  await store.redis.zremrangebyscore(resetsKey(store, partition), '-inf', `(${beforeMs}`);
}

export async function hasUnsavedResets(store: Store, untilMs: number): Promise<boolean> {
  const counts = store.partitions.map((partition) => store.redis.zcount(resetsKey(store, partition), '-inf', untilMs));
  return (await Promise.all(counts)).some((count) => count > 0);
}

/**
 * Runs `change`, and waits until a daemon has saved it; if Redis is emptied meanwhile, runs it again. Rejects when the
 * first run fails. Resolves to false when it is not saved: no daemon leads, or five seconds have passed.
 */
export async function changeDurably(store: Store, change: () => Promise<unknown>): Promise<boolean> {
  const deadline = performance.now() + WAIT_MS;
  // An emptied Redis has no unsaved resets either. These canary keys tell that case from a completed save.
  const name = KEY.resetCanary(randomUUID());
  const canaries = store.partitions.map((partition) => store.keyIn(partition, name));
  async function begin(): Promise<number> {
    await Promise.all(canaries.map((key) => store.redis.set(key, '', 'PX', 2 * WAIT_MS)));
    await change();
    const keys = store.partitions.map((partition) => resetsKey(store, partition));
    await Promise.all(keys.map((key) => store.run('saved/request-save', [key], [`save:${randomUUID()}`])));
    return store.now();
  }

  const hasLeader = (await readLeader(store)) !== undefined;
  let changedAtMs: number | undefined = await begin();
  do {
    try {
      changedAtMs ??= await begin();
      const unsaved = await hasUnsavedResets(store, changedAtMs);
      if ((await Promise.all(canaries.map((key) => store.redis.exists(key)))).includes(0)) changedAtMs = undefined;
      else if (!unsaved) return true;
    } catch {
      // Redis may be restarting.
    }
    await sleep(POLL_MS);
  } while (hasLeader && performance.now() < deadline);
  return false;
}
