import { namesPort } from './patterns/read-pattern.ts';
import type { Rule } from './rule.ts';
import { patternsOfRule } from './rule-patterns.ts';

/** What does not work as it reads, and cannot be an error because release 0.1 accepted it. */
export function warningOf(rules: Rule[]): string | undefined {
  for (const rule of rules) {
    const hosts = patternsOfRule(rule).flatMap(({ attribute, patterns }) => (attribute === 'host' ? patterns : []));
    const host = hosts.find(namesPort);
    if (host) return `Rule "${rule.name}" names the host ${host}, which matches on every port. Remove the port.`;
  }
  return undefined;
}
