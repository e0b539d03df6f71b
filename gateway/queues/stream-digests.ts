import type { Policy } from '../../config/rule.ts';
import { patternsOfList, patternsOfRule } from '../../config/rule-patterns.ts';
import { isDigest } from '../../config/secrets.ts';
import type { Attributes } from '../../limiter/decision.ts';
import type { Store } from '../../store/client/store.ts';
import { hasLegacyDaemons } from '../../store/nodes/legacy.ts';
import { msUntilDigests } from '../../store/persistence/secrets/switch.ts';
import { type PublishedPolicy, readPolicy } from '../../store/rules/policy.ts';
import { splitSecrets } from './redact.ts';

const REFRESH_MS = 1000;

/** The attributes that some glob or address range is matched against, which takes the real value. */
function neededInClear({ rules, exempt = [], deny = [] }: Policy): Set<string> {
  const all = [...rules.flatMap(patternsOfRule), ...patternsOfList(exempt, 'exempt'), ...patternsOfList(deny, 'deny')];
  const needsValue = (pattern: string): boolean => pattern !== '*' && !isDigest(pattern);
  return new Set(all.filter(({ patterns }) => patterns.some(needsValue)).map(({ attribute }) => attribute));
}

/** Lets a caller keep secrets out of the request stream, by following the rules in force. */
export class StreamDigests {
  readonly #store: Store;
  #published: PublishedPolicy | undefined;
  #inClear: Set<string> | undefined;
  #refreshedAt = Number.NEGATIVE_INFINITY;

  constructor(store: Store) {
    this.#store = store;
  }

  /** The `attributes` and `digests` of a message. */
  fieldsOf(attributes: Attributes): { attributes: Attributes; digests?: Record<string, string> } {
    const [identity, inClear] = [this.#published?.policy.identity, this.#inClear];
    return identity && inClear ? splitSecrets(attributes, identity, (name) => inClear.has(name)) : { attributes };
  }

  /** Never rejects: the last answer holds while Redis fails. */
  async refresh(): Promise<void> {
    if (performance.now() - this.#refreshedAt < REFRESH_MS) return;
    this.#refreshedAt = performance.now();
    await this.#read().catch(() => {});
  }

  async #read(): Promise<void> {
    const published = await readPolicy(this.#store, this.#published);
    if (!published) return;
    const secret = published.policy.rules.filter(({ secrets }) => secrets);
    // A daemon of 0.1 refuses a message with `digests`, and the others share its clear counters.
    const usable =
      !(await hasLegacyDaemons(this.#store)) &&
      (secret.length === 0 || (await msUntilDigests(this.#store, secret)) === 0);
    const known = published.version === this.#published?.version ? this.#inClear : undefined;
    this.#inClear = usable ? (known ?? neededInClear(published.policy)) : undefined;
    this.#published = published;
  }
}
