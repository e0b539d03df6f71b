// The `count: failures` and `concurrency` rules that match requests whose end is never reported, as on /v1/auth.
import { pairsOf } from '../../config/collections.ts';
import { MINUTE_MS } from '../../config/duration.ts';
import type { Rule } from '../../config/rule.ts';
import type { Store } from '../client/store.ts';
import { KEY } from '../keys.ts';

/** The warning goes this long after the last such request. */
const SHOWN_MS = 60 * MINUTE_MS;
const MAX_NAMED = 5;

export function noEndWarning(rules: Rule[]): string {
  const effects = rules
    .slice(0, MAX_NAMED)
    .map(({ name, count }) => `rule "${name}" ${count ? 'counts every request as a failure' : 'does not apply'}`);
  return (
    `Some requests never report their end, as through /v1/auth, Envoy or a check, so for them ${effects.join(', and ')}. ` +
    'Use `begin`, the middleware, the reverse proxy or the PHP client.'
  );
}

export async function reportUnended(store: Store, names: string[]): Promise<void> {
  if (names.length === 0) return;
  const [key, nowMs] = [store.key(KEY.unended), await store.now()];
  await Promise.all([
    store.redis.hset(key, ...names.flatMap((name) => [name, nowMs])),
    store.redis.pexpire(key, SHOWN_MS),
  ]);
}

export async function unendedWarning(store: Store, rules: Rule[], nowMs: number): Promise<string | undefined> {
  const awaiting = rules.filter(({ count, algorithm }) => count || algorithm === 'concurrency');
  if (awaiting.length === 0) return undefined;
  const hash = await store.run<string[]>('control/read-hash', [store.key(KEY.unended)], []);
  const lastAtMs = new Map(pairsOf(hash));
  const affected = awaiting.filter(({ name }) => Number(lastAtMs.get(name)) > nowMs - SHOWN_MS);
  return affected.length > 0 ? noEndWarning(affected) : undefined;
}
