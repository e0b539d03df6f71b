import { ConfigError } from './config-error.ts';
import { normalizerOf } from './patterns/normalize.ts';
import { rangesOf } from './patterns/pattern-table.ts';
import { isRedactedGlob, middleOf, redactGlob } from './patterns/redacted-glob.ts';
import type { Identity, Match, Policy, Rule } from './rule.ts';
import { type Patterns, patternsOfList } from './rule-patterns.ts';
import { digestOf, isDigest, isSecret } from './secrets.ts';

/** Address ranges and path globs stay as they are: they name networks and routes, not one client. */
function redactPattern(attribute: string, written: string, identity: Identity): string {
  if (!isSecret(attribute, identity) || written === '*' || isDigest(written) || isRedactedGlob(written)) return written;
  if (rangesOf(attribute, written, identity).length > 0) return written;
  const pattern = normalizerOf(attribute, identity)?.(written) ?? written;
  if (!pattern.includes('*')) return digestOf(pattern);
  return attribute === 'path' ? written : redactGlob(pattern);
}

const MAX_READABLE_CHARS = 8;

/** Refuses a glob on a secret that would publish much of a real value. */
export function assertRedactable({ attribute, patterns, path }: Patterns, identity: Identity): void {
  if (attribute === 'path' || !isSecret(attribute, identity)) return;
  if (!patterns.some((pattern) => pattern.includes('*') && middleOf(pattern).length > MAX_READABLE_CHARS)) return;
  const fix = `keep it to ${MAX_READABLE_CHARS} characters, or match the start or the end of the value`;
  throw new ConfigError(`${attribute} is secret, and text between two * is published as it is; ${fix}`, path, true);
}

type Lists = Pick<Policy, 'exempt' | 'deny'>;

/** A policy's `exempt` and `deny`, checked as rules are. An empty one is left out, so that it changes no digest. */
export function listsOf({ exempt = [], deny = [] }: Lists, identity: Identity): Lists {
  const lists = Object.entries({ exempt, deny }).filter(([, list]) => list.length > 0);
  for (const [key, list] of lists) {
    for (const patterns of patternsOfList(list, key)) assertRedactable(patterns, identity);
  }
  return Object.fromEntries(lists);
}

export function redactMatch(match: Match, identity: Identity): Match {
  return Object.fromEntries(
    Object.entries(match).map(([name, patterns]) => [
      name,
      isSecret(name, identity) ? patterns.map((each) => redactPattern(name, each, identity)) : patterns,
    ]),
  );
}

const redactList = (list: Match[], identity: Identity): Match[] => list.map((match) => redactMatch(match, identity));

function redactRule(rule: Rule, identity: Identity): Rule {
  const secrets = rule.per.filter((name) => isSecret(name, identity));
  return {
    ...rule,
    match: redactMatch(rule.match, identity),
    ...(rule.except && { except: redactList(rule.except, identity) }),
    overrides: rule.overrides.map(([value, limit]) => [redactPattern(rule.per[0] ?? '', value, identity), limit]),
    priorities: rule.priorities.map((each) =>
      each.match ? { ...each, match: redactMatch(each.match, identity) } : each,
    ),
    ...(secrets.length > 0 && { secrets }),
  } as Rule;
}

/** The policy, redacted, with the attributes that are secret under `identity` made secret in it too. */
export function withSecretsOf(identity: Identity, policy: Policy): Policy {
  const candidates = [...(identity.secretAttributes ?? []), ...Object.keys(identity.headers)];
  const added = candidates.filter((name) => isSecret(name, identity) && !isSecret(name, policy.identity));
  if (added.length === 0) return policy;
  const secretAttributes = [...new Set([...(policy.identity.secretAttributes ?? []), ...added])];
  return redactPolicy({ ...policy, identity: { ...policy.identity, secretAttributes } });
}

/** The same rules with every value of a secret attribute as its digest, and `secrets` set. Safe to apply twice. */
export function redactPolicy(policy: Policy): Policy {
  const { rules, exempt, deny, identity } = policy;
  return {
    ...policy,
    rules: rules.map((rule) => redactRule(rule, identity)),
    ...(exempt && { exempt: redactList(exempt, identity) }),
    ...(deny && { deny: redactList(deny, identity) }),
  };
}
