// One key of a rule, as an operator names it on the command line.
import type { Identity, Rule } from '../config/rule.ts';
import { isSecret, trustingDigests } from '../config/secrets.ts';
import { counterValuesOf } from '../limiter/matching/attributes.ts';
import { parseAttributes, usageError } from './arguments.ts';

export interface CounterKey {
  /** For the limiter. A secret may have been given as its digest. */
  attributes: Record<string, string>;
  /** The rule and the key, with secrets as digests. */
  label: string;
  /** The first of the rule's `per` attributes that was not given. */
  missing: string | undefined;
}

/** `command`, such as `reset login`, starts the usage that an error shows. */
export function readKey(command: string, rule: Rule, pairs: string[], identity: Identity): CounterKey {
  const written = parseAttributes(pairs);
  const { name, per, match } = rule;
  // A mistyped name would quietly stand for the counter of the requests that lack the attribute.
  const stray = Object.keys(written).find((key) => !per.includes(key) && !Object.hasOwn(match, key));
  if (stray !== undefined || (pairs.length === 0 && per.length > 0)) {
    const counters = per.length > 0 ? `a counter for each ${per.join(' and ')}` : 'one counter for all';
    const usage = ['headgate', command, ...per.map((key) => `${key}=VALUE`)].join(' ');
    throw usageError(`${name} has ${counters}${stray === undefined ? '' : `, not "${stray}"`}. Write: ${usage}`);
  }
  const attributes = trustingDigests(written, identity);
  const values = counterValuesOf(rule, attributes, identity);
  const shown = (key: string): string =>
    isSecret(key, identity) ? (values[per.indexOf(key)] ?? '...') : `${written[key]}`;
  const label = [name, ...Object.keys(written).map((key) => `${key}=${shown(key)}`)].join(' ');
  return { attributes, label, missing: per.find((key) => !Object.hasOwn(written, key)) };
}

/** Like `readKey`, for an override or a ban: it takes all of the rule's `per` attributes, and no others. */
export function readWholeKey(command: string, rule: Rule, pairs: string[], identity: Identity): CounterKey {
  const { name, per } = rule;
  if (per.length === 0) throw usageError(`${name} has one counter for all, so it has no keys. Use \`headgate pin\`.`);
  const key = readKey(command, { ...rule, match: {} }, pairs, identity);
  if (key.missing === undefined) return key;
  throw usageError(`${name} has a counter for each ${per.join(' and ')}. Add ${key.missing}=VALUE.`);
}
