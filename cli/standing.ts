// Where one client stands with each rule, for `why`.
import { HeadgateError } from '../config/errors.ts';
import { normalizerOf } from '../config/patterns/normalize.ts';
import type { Identity, Match, Policy, Rule } from '../config/rule.ts';
import { trustingDigests } from '../config/secrets.ts';
import type { Limiter } from '../limiter/limiter.ts';
import { AttributeTable } from '../limiter/matching/attribute-table.ts';
import { MatchList } from '../limiter/matching/match-list.ts';
import { compilePatterns } from '../limiter/matching/pattern.ts';
import { clientOf } from '../limiter/traffic/clients.ts';
import type { RuleUsage } from '../limiter/usage.ts';
import type { Store } from '../store/client/store.ts';
import { type LiveLimit, readLimits } from '../store/counters/limits.ts';
import type { Incident } from '../store/traffic/incidents.ts';
import type { Client } from '../store/traffic/reports.ts';
import { endAbandoned, type Refusal, readDocument } from '../store/traffic/traffic.ts';

export interface Standing extends Omit<RuleUsage, 'source'> {
  source: RuleUsage['source'] | 'pin' | 'adaptive';
  pinnedForMs?: number;
  shadow?: true;
  /** The conditions of the rule's `match` on attributes that were not given. */
  onlyWith?: Match;
  /** Attributes of `per` that were not given, so that this is the counter of the requests without them. */
  missing?: string[];
  /** The attribute of `limitBy`, if it was not given and could change the limit. */
  limitBy?: string;
}

export interface Why {
  atMs: number;
  /** As counters spell them, with secrets as digests. */
  attributes: Client;
  /** The list that decides these attributes in place of the rules. */
  list?: 'exempt' | 'deny';
  rules: Standing[];
  /** The rules that would apply but for their `except`. */
  excepted: string[];
  /** The overloads of those rules that are going on. */
  incidents: Incident[];
  refusals: Refusal[];
}

const lacks = (given: Client, name: string): boolean => !Object.hasOwn(given, name);

/** False if an attribute that was given keeps the rule from matching. */
function couldMatch({ match }: Rule, given: Client, identity: Identity): boolean {
  return Object.entries(match).every(([name, patterns]) => {
    if (lacks(given, name)) return true;
    const value = given[name] as string;
    return compilePatterns(name, patterns, identity).test(normalizerOf(name, identity)?.(value) ?? value);
  });
}

function isExcepted({ except }: Rule, given: Client, identity: Identity): boolean {
  const table = new AttributeTable(identity);
  const list = MatchList.of(except, table);
  table.load(given);
  return list?.spares() ?? false;
}

/** True if the rule counts this key, and has conditions on attributes that were not given. */
function mayApply(rule: Rule, given: Client): boolean {
  const isKeyGiven = rule.per.length > 0 && !rule.per.some((name) => lacks(given, name));
  return isKeyGiven && Object.keys(rule.match).some((name) => lacks(given, name));
}

function standingOf(usage: RuleUsage, rule: Rule, live: LiveLimit | undefined, given: Client, nowMs: number): Standing {
  const pinnedForMs = live?.pinnedUntilMs && live.pinnedUntilMs - nowMs;
  const ownSource = pinnedForMs ? 'pin' : rule.adaptive ? 'adaptive' : 'limit';
  const onlyWith = Object.entries(rule.match).filter(([name]) => lacks(given, name));
  const missing = rule.per.filter((name) => lacks(given, name));
  const plan = rule.limitBy?.attribute;
  return {
    ...usage,
    source: usage.source === 'limit' ? ownSource : usage.source,
    pinnedForMs,
    shadow: rule.shadow || undefined,
    onlyWith: onlyWith.length > 0 ? Object.fromEntries(onlyWith) : undefined,
    missing: missing.length > 0 ? missing : undefined,
    limitBy: plan !== undefined && lacks(given, plan) && usage.source === 'limit' ? plan : undefined,
  };
}

/** True if the two have an attribute in common, and differ in none. */
function isSameClient(a: Client, b: Client): boolean {
  const shared = Object.keys(a).filter((name) => !lacks(b, name));
  return shared.length > 0 && shared.every((name) => a[name] === b[name]);
}

/** Spends nothing. A secret in `written` is the real value or its digest. */
export async function readWhy(
  store: Store,
  limiter: Limiter,
  { rules, identity }: Policy,
  written: Client,
): Promise<Why> {
  const given = trustingDigests(written, identity);
  const [atMs, limits, refusals, incidents, matched] = await Promise.all([
    store.now(),
    readLimits(store, rules),
    readDocument(store, 'refusals'),
    readDocument(store, 'incidents'),
    limiter.usage(given),
  ]);
  const usages = new Map(matched.map((usage) => [usage.rule, usage]));
  const list = limiter.listOf(given);
  const candidates = rules.filter((rule) => couldMatch(rule, given, identity));
  const excepted = candidates.filter((rule) => isExcepted(rule, given, identity));
  const applicable = candidates.filter((rule) => !excepted.includes(rule));
  const looks = (list ? [] : applicable).map(async (rule) => {
    const usage = usages.get(rule.name) ?? (mayApply(rule, given) && (await limiter.usageOn(rule.name, given)));
    return usage ? [standingOf(usage, rule, limits.get(rule.name), given, atMs)] : [];
  });
  const standings = (await Promise.all(looks)).flat();
  if (standings.some(({ degraded }) => degraded) || !limiter.policy) {
    throw new HeadgateError(
      'HEADGATE_NO_REDIS',
      'Redis did not answer in time, so the counters are unknown. Try again.',
    );
  }
  const ruledOut = new Set<string | null>(rules.filter((rule) => !applicable.includes(rule)).map(({ name }) => name));
  const attributes = clientOf(Object.keys(given), given, identity);
  return {
    atMs,
    attributes,
    list,
    rules: standings,
    excepted: list ? [] : excepted.map(({ name }) => name),
    incidents: endAbandoned(incidents, atMs).filter(({ rule, ended }) => !ended && usages.has(rule)),
    refusals: refusals.filter(({ rule, client }) => !ruledOut.has(rule) && isSameClient(attributes, client)),
  };
}
