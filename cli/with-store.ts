import { HeadgateError } from '../config/errors.ts';
import { loadRedisSettings } from '../config/load-redis.ts';
import type { Policy } from '../config/rule.ts';
import type { RedisSetting, Settings } from '../config/settings.ts';
import { Store } from '../store/client/store.ts';
import { changeDurably } from '../store/persistence/resets.ts';
import { followPolicy } from '../store/rules/policy.ts';
import { existing } from './find-config.ts';

const CONNECT_TIMEOUT_MS = 3000;

/** For commands that only talk to Redis: they need neither the daemon's other secrets nor valid rules. */
export function loadRedisConfig(file: string): Pick<Settings, 'redis' | 'namespace'> {
  return loadRedisSettings(existing(file), process.env);
}

/** Where Redis is, with no credentials. */
export function placeOf(redis: RedisSetting): string {
  if ('url' in redis) return new URL(redis.url).host;
  if ('socket' in redis) return redis.socket;
  return ('cluster' in redis ? redis.cluster : redis.sentinels).join(', ');
}

/** Runs one command's work on a connection of its own. */
export async function withStore<Result>(
  { redis, namespace }: Pick<Settings, 'redis' | 'namespace'>,
  work: (store: Store) => Promise<Result>,
): Promise<Result> {
  const store = new Store(redis, namespace);
  try {
    if (await store.ready(CONNECT_TIMEOUT_MS)) return await work(store);
    const fix =
      'socket' in redis
        ? 'A private Redis runs only while the daemon does: start it with `headgate run`, as the same user.'
        : 'Check that it is running, and the "redis" setting. While it is down, each rule decides by its onOutage.';
    const cause = store.lastError ?? 'no answer';
    throw new HeadgateError('HEADGATE_NO_REDIS', `Cannot use Redis at ${placeOf(redis)} (${cause}). ${fix}`);
  } finally {
    store.close();
  }
}

/** A mistyped namespace looks just like a daemon that was never started, so this names both. */
export function noRulesIn(namespace: string): string {
  return (
    `No rules are in force in namespace "${namespace}". If a daemon is running, check that this file has its ` +
    '"namespace" and "redis". If not, start one with `headgate run`.'
  );
}

/** The library would answer without Redis or rules, by its outage policy. A command fails, and says why. */
export async function policyInForce(store: Store): Promise<Policy> {
  const published = await followPolicy(store);
  if (published) return published.policy;
  throw new HeadgateError('HEADGATE_NO_RULES', noRulesIn(store.namespace));
}

/** Like `withStore`, for work on the rules in force. */
export function withPolicy(file: string, work: (policy: Policy, store: Store) => Promise<void>): Promise<void> {
  return withStore(loadRedisConfig(file), async (store) => work(await policyInForce(store), store));
}

/** Makes an operator's change, and warns unless a daemon then saves it. */
export async function changeAndSave(store: Store, change: () => Promise<unknown>): Promise<void> {
  if (await changeDurably(store, change)) return;
  console.error('No daemon has saved this change yet. If Redis is emptied before one does, repeat it.');
}
