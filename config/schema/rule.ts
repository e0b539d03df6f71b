import type { z } from 'zod';
import type { CalendarWindow } from '../calendar.ts';
import { ConfigError, under } from '../config-error.ts';
import { DAY_MS, MINUTE_MS, readDuration } from '../duration.ts';
import { readAttribute, readList, readName, readWhole } from '../read.ts';
import { assertRedactable } from '../redact-policy.ts';
import { ALGORITHMS, type Counting, type Identity, MAX_AMOUNT, type Rule, type Scope, UNLIMITED } from '../rule.ts';
import { patternsOfRule } from '../rule-patterns.ts';
import { isSecret } from '../secrets.ts';
import { adaptiveSchema, resolveAdaptive } from './adaptive.ts';
import { assertCompatible } from './conflicts.ts';
import {
  choice,
  duration,
  field,
  flag,
  list,
  named,
  oneOrMany,
  orVariable,
  section,
  switchable,
  TEXT,
  whole,
} from './fields.ts';
import { matchListSchema, matchSchema, prioritiesSchema, readOverridden } from './match.ts';
import { resolveOverrides } from './overrides.ts';
import type { Scales } from './signal.ts';
import { resolveWindow, timezoneSchema, windowSchema } from './window.ts';

const MAX_RULES = 5000;
const MAX_OVERRIDES = 10_000;
const MAX_CONCURRENCY = 1e9;
/** A slot is free again this soon after the process that held it died. */
const SLOT_LEASE_MS = 5000;

function readLimit(raw: unknown): number {
  if (typeof raw === 'string' && /\/|\bper\b/.test(raw)) {
    throw new ConfigError('give the number alone, and the time under "window", as in limit: 100 and window: 1m');
  }
  return readWhole(raw, 0, MAX_AMOUNT);
}

const LIMIT_JSON = { type: 'integer', minimum: 0, maximum: MAX_AMOUNT } as const;
const keyLimit = field(
  (raw) => (typeof raw === 'string' && /^\s*unlimited\s*$/i.test(raw) ? UNLIMITED : readLimit(raw)),
  orVariable({ anyOf: [LIMIT_JSON, { const: 'unlimited' }] }),
);
const keyLimits = named(readOverridden, keyLimit, MAX_OVERRIDES);
const readStatuses = (raw: unknown): number[] => readList(raw, 32, (status) => readWhole(status, 100, 499));
const readPer = (raw: unknown): string[] => [...new Set(readList(raw, 8, readAttribute))];

const ruleSchema = section({
  name: field(readName).describe('Names the rule in decisions, metrics and reports.'),
  match: matchSchema.optional().describe('The requests that the rule applies to. Omitted: all.'),
  except: matchListSchema.optional().describe('Requests that the rule leaves out: one match, or a list.'),
  per: field(readPer, oneOrMany(TEXT)).optional().describe('A counter for each value of these attributes.'),
  algorithm: choice(ALGORITHMS).optional().describe('Default: sliding-window, or token-bucket where a key needs it.'),
  limit: field(readLimit, orVariable(LIMIT_JSON))
    .optional()
    .describe('Cost allowed in a window. An adaptive rule starts here.'),
  window: windowSchema.optional().describe('The time that the limit covers: a duration, or a calendar unit.'),
  timezone: timezoneSchema.optional().describe("Of a calendar window. Default: the file's."),
  concurrency: whole(0, MAX_CONCURRENCY)
    .optional()
    .describe('Requests in progress at once, in place of limit and window.'),
  limitBy: named(readAttribute, keyLimits, 32)
    .optional()
    .describe('Limits for the values of one attribute, such as a plan.'),
  unit: field(readAttribute).optional().describe('The part of the cost that the rule spends, such as tokens.'),
  count: choice(['all', 'failures']).optional().describe('With failures, a request that succeeds is given back.'),
  success: field(readStatuses, oneOrMany({ type: 'integer' }))
    .optional()
    .describe('The statuses that are no failure. Default: 2xx and 3xx.'),
  ban: duration(10, 366 * DAY_MS)
    .optional()
    .describe('Refuse a key for this long once it exceeds its limit.'),
  burst: whole(1, MAX_AMOUNT).optional().describe("A token bucket's capacity."),
  shadow: flag().default(false).describe('Count and report, but never refuse.'),
  lease: duration(1, MINUTE_MS).optional().describe('Let each process take tokens for this long and decide locally.'),
  shards: whole(1, 16).default(1).describe('Split a hot rule across Redis Cluster slots.'),
  onOutage: choice(['local', 'allow', 'refuse']).default('local').describe('What to do when Redis cannot be asked.'),
  overrides: keyLimits.optional().describe('Limits for values, globs or address ranges of the first "per" attribute.'),
  priorities: prioritiesSchema.optional().describe('Classes of request, most important first.'),
  fair: field(readAttribute).optional().describe('Share the limit fairly among the values of this attribute.'),
  adaptive: switchable(adaptiveSchema).optional().describe('Let the controller set the limit.'),
});

export const rulesSchema = list(ruleSchema, MAX_RULES);

type Draft = z.output<typeof ruleSchema>;

function countingOf(draft: Draft, calendar: CalendarWindow | undefined): Counting {
  const { burst, lease, priorities = [], fair, adaptive } = draft;
  let { algorithm } = draft;
  if (draft.concurrency !== undefined) return { algorithm: 'concurrency', priorities: [] };
  const sharing = priorities.length > 0 ? 'priorities' : fair && 'fair';
  const needsBucket = sharing || (burst && 'burst');
  if (sharing && lease) throw new ConfigError(`cannot be used with "${sharing}"; remove one`, ['lease'], true);
  if (calendar) {
    const key =
      needsBucket || (adaptive && 'adaptive') || ((algorithm ?? 'fixed-window') !== 'fixed-window' && 'algorithm');
    if (key)
      throw new ConfigError('cannot be used with a calendar window, which is a fixed window; remove one', [key], true);
    return { algorithm: 'fixed-window', calendar, ...(lease && { leaseMs: lease }), priorities: [] };
  }
  algorithm ??= needsBucket || lease || adaptive ? 'token-bucket' : 'sliding-window';
  if (algorithm === 'token-bucket') {
    const bucket = { algorithm, ...(burst && { burst }) };
    return lease ? { ...bucket, leaseMs: lease, priorities: [] } : { ...bucket, priorities, ...(fair && { fair }) };
  }
  if (needsBucket) {
    throw new ConfigError('needs a token bucket; remove it, or set algorithm: token-bucket', [needsBucket], true);
  }
  return { algorithm, ...(lease && { leaseMs: lease }), priorities: [] };
}

function limitByOf(written: NonNullable<Draft['limitBy']>, identity: Identity): Rule['limitBy'] {
  const [first, second] = written;
  if (!first || second) throw new ConfigError('name one attribute, as in { plan: { pro: 1000 } }');
  const [attribute, limits] = first;
  if (isSecret(attribute, identity)) {
    throw new ConfigError(
      'is a credential; list its values under "overrides", which keeps only their digests',
      [attribute],
      true,
    );
  }
  return { attribute, limits: under([attribute], () => resolveOverrides([...limits], attribute, identity)) };
}

function scopeOf(draft: Draft, limit: number, scales: Scales, identity: Identity): Scope {
  const { per = [], overrides, limitBy, fair, ban, adaptive: written } = draft;
  const adaptive = written && under(['adaptive'], () => resolveAdaptive(written, limit, scales));
  const [first, ...rest] = per;
  if (first === undefined) {
    if (overrides?.size) {
      throw new ConfigError('needs "per" to say which attribute these are values of', ['overrides'], true);
    }
    return { per: [], overrides: [], ...(adaptive && { adaptive }) };
  }
  if (adaptive && adaptive.strategy !== 'steps') {
    const fix = 'remove "per", share the limit with "fair", or use the steps strategy';
    throw new ConfigError(
      `the ${adaptive.strategy} strategy sets one limit for the whole service; ${fix}`,
      ['per'],
      true,
    );
  }
  if (fair && per.includes(fair)) {
    throw new ConfigError('is also under "per", so each value already has its own counter; remove one', ['fair']);
  }
  return {
    per: [first, ...rest],
    overrides: under(['overrides'], () => resolveOverrides([...(overrides ?? [])], first, identity)),
    ...(limitBy && { limitBy: under(['limitBy'], () => limitByOf(limitBy, identity)) }),
    ...(ban && { banMs: ban }),
    ...(adaptive && { adaptive }),
  };
}

const KEY_ORDER =
  'name match per algorithm limit windowMs burst shadow leaseMs shards onOutage overrides priorities fair adaptive';

/** Daemons compare rules by a digest of their JSON, so one file must give the same key order in every release. */
function inPublishedOrder(rule: Rule): Rule {
  const keys = KEY_ORDER.split(' ').filter((key) => key in rule);
  return { ...Object.fromEntries(keys.map((key) => [key, undefined])), ...rule };
}

function resolveRule(draft: Draft, scales: Scales, identity: Identity, timezone: string): Rule {
  const { name, match = {}, concurrency, unit, success, shadow, shards, onOutage } = draft;
  const count = draft.count === 'failures' ? draft.count : undefined;
  const [per, priorities] = [draft.per, draft.priorities].map((list) => (list?.length ? list : undefined));
  assertCompatible({ ...draft, per, priorities, count, shards: shards > 1 || undefined });
  // The readers say what a missing key should be.
  const limit = concurrency ?? draft.limit ?? under(['limit'], () => readLimit(undefined));
  const window =
    concurrency === undefined
      ? (draft.window ?? under(['window'], () => readDuration(undefined, 0, 0)))
      : SLOT_LEASE_MS;
  const { windowMs, calendar } = resolveWindow({ window, timezone: draft.timezone }, timezone);
  const base = { name, match, limit, windowMs, shadow, shards, onOutage };
  const counted = { ...(unit && { unit }), ...(count && { count }), ...(success && { success }) };
  const rule = inPublishedOrder({
    ...base,
    ...(draft.except?.length && { except: draft.except }),
    ...counted,
    ...scopeOf(draft, limit, scales, identity),
    ...countingOf(draft, calendar),
  });
  for (const patterns of patternsOfRule(rule)) assertRedactable(patterns, identity);
  return rule;
}

/** Fills in the defaults that depend on other keys, and checks the keys against each other. */
export function resolveRules(drafts: Draft[], scales: Scales, identity: Identity, timezone = 'UTC'): Rule[] {
  const names = new Set<string>();
  return drafts.map((draft, index) => {
    if (names.has(draft.name))
      throw new ConfigError('another rule has this name; choose a different one', [index, 'name']);
    names.add(draft.name);
    return under([index], () => resolveRule(draft, scales, identity, timezone));
  });
}
