// Overrides and bans that are set for one key at run time.
import { DAY_MS } from '../config/duration.ts';
import { HeadgateError } from '../config/errors.ts';
import { MAX_AMOUNT, type Rule } from '../config/rule.ts';
import { isTrustedDigest } from '../config/secrets.ts';
import type { Adjustment } from '../store/counters/operation.ts';
import { Kind } from '../store/counters/protocol.ts';
import { assertOptions, badOption } from './call-options.ts';
import type { Claim } from './claim.ts';
import type { CounterStore } from './counter-store.ts';
import type { Attributes } from './decision.ts';

export interface KeySettingOptions {
  /** How long it lasts. */
  forMs?: number;
}

const MAX_FOR_MS = 36_500 * DAY_MS;

function forMsOf(options: KeySettingOptions): number | undefined {
  assertOptions(options, ['forMs']);
  const { forMs } = options;
  if (forMs === undefined || (typeof forMs === 'number' && forMs >= 1 && forMs <= MAX_FOR_MS)) return forMs;
  throw badOption(`forMs must be a number of milliseconds from 1 to ${MAX_FOR_MS}.`);
}

export function overrideOf(limit: unknown, options: KeySettingOptions): Adjustment {
  const forMs = forMsOf(options) ?? Number.POSITIVE_INFINITY;
  if (limit === null) return { kind: Kind.OVERRIDE, forMs: 0 };
  if (limit === 'unlimited' || limit === Number.POSITIVE_INFINITY)
    return { kind: Kind.OVERRIDE, amount: Number.POSITIVE_INFINITY, forMs };
  if (typeof limit === 'number' && Number.isInteger(limit) && limit >= 0 && limit <= MAX_AMOUNT)
    return { kind: Kind.OVERRIDE, amount: limit, forMs };
  throw badOption(`An override is a whole number from 0 to ${MAX_AMOUNT}, 'unlimited', or null to remove it.`);
}

/** By default a ban lasts as long as the rule's own. */
export function banOf({ state: { rule }, options: { anonymous } }: Claim, options: KeySettingOptions): Adjustment {
  if (anonymous)
    throw new HeadgateError('HEADGATE_BAD_ATTRIBUTES', 'An empty value cannot be banned: many clients may share it.');
  const forMs = forMsOf(options) ?? rule.banMs;
  if (forMs === undefined)
    throw badOption(`Rule "${rule.name}" has no "ban", so say how long this one lasts, with forMs.`);
  return { kind: Kind.BAN, forMs };
}

/** Call it while secret attributes are counted in clear, when a digest would name a key that no client has. */
export function assertRealValues({ per }: Rule, key: Attributes): void {
  if (!per.some((name) => isTrustedDigest(String(key[name])))) return;
  const cause = 'While processes of Headgate 0.1 run, this counter is kept under the real value';
  throw new HeadgateError('HEADGATE_BAD_ATTRIBUTES', `${cause}. Give that in place of its digest.`);
}

/** Stores a setting for a claim's key, beside every shard of its counter. */
export async function storeSetting(claim: Claim, setting: Adjustment, store: CounterStore): Promise<void> {
  const { settings, rule, refusals } = claim.state;
  if (!settings) throw badOption(`Rule "${rule.name}" has no "per", so it has no keys. Pin its limit instead.`);
  const stored = await Promise.all(
    settings.counters.shards.map(({ number }) => {
      const each = claim.sibling(settings);
      each.moveToShard(number);
      return store.adjust(each, setting);
    }),
  );
  refusals.forget(claim);
  if (stored.includes(false)) throw noRedis();
}

export const noRedis = (cause?: unknown): HeadgateError =>
  new HeadgateError('HEADGATE_NO_REDIS', 'Redis did not confirm the change. Make it again once Redis answers.', {
    cause,
  });
