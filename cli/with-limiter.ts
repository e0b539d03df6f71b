import type { Policy } from '../config/rule.ts';
import { plain } from '../config/terminal-text.ts';
import { createLimiter, type Limiter } from '../limiter/index.ts';
import type { Store } from '../store/client/store.ts';
import { loadRedisConfig, policyInForce, withStore } from './with-store.ts';

const TIMEOUT_MS = 2000;

/** Runs one command's work on a limiter of its own, which follows the rules in force. */
export async function withLimiter(
  file: string,
  work: (limiter: Limiter, policy: Policy, store: Store) => Promise<void>,
): Promise<void> {
  const { redis, namespace } = loadRedisConfig(file);
  await withStore({ redis, namespace }, async (store) => {
    const policy = await policyInForce(store);
    const onWarning = ({ message }: { message: string }): void => console.error(plain(`warning: ${message}`));
    const limiter = await createLimiter({ redis, namespace, timeoutMs: TIMEOUT_MS, watchEventLoop: false, onWarning });
    await work(limiter, policy, store).finally(() => limiter.close());
  });
}

export function warnOfUnread(limiter: Limiter, names: string[]): void {
  for (const name of names) {
    if (!limiter.attributeNames.has(name)) console.error(plain(`warning: No rule in force reads "${name}".`));
  }
}
