// Finds attributes that a rule needs and no check in the fleet has ever carried, as when an app spells one differently.
import { pairsOf } from '../../config/collections.ts';
import { DAY_MS } from '../../config/duration.ts';
import type { Rule } from '../../config/rule.ts';
import type { Store } from '../client/store.ts';
import { KEY } from '../keys.ts';

/** Fewer checks than this without an attribute prove nothing. */
const MIN_CHECKS = 20;
const MAX_WARNINGS = 5;

/** For each attribute that a rule reads, whether this process has ever seen it; and its checks since the last report. */
export interface AttributeUse {
  checks: number;
  seen: [name: string, seen: boolean][];
}

function effectOn({ name, match, per, fair, priorities }: Rule, attribute: string): string | undefined {
  if (Object.hasOwn(match, attribute)) return `${name} never applies`;
  if (per.includes(attribute) || fair === attribute) {
    return `${name} counts all requests as one ${attribute}`;
  }
  const lost = priorities.find(({ match = {} }) => Object.hasOwn(match, attribute));
  return lost && `${name} puts no request in its class ${lost.name}`;
}

function warningsOf(hash: string[], rules: Rule[]): string[] {
  const warnings = pairsOf(hash).flatMap(([attribute, checksWithout]) => {
    if (!(Number(checksWithout) >= MIN_CHECKS)) return [];
    const [effect, ...more] = rules.flatMap((rule) => effectOn(rule, attribute) ?? []);
    if (!effect) return [];
    const others =
      more.length > 0 ? `, and ${more.length} more ${more.length > 1 ? 'rules need' : 'rule needs'} it` : '';
    return (
      `No request has carried the attribute "${attribute}", so rule ${effect}${others}. ` +
      'Pass it with each check, or take it from a header with "headers".'
    );
  });
  return warnings.slice(0, MAX_WARNINGS);
}

/** Resolves to the warnings for `rules`, from the reports of all processes. */
export async function reportAttributes(store: Store, { checks, seen }: AttributeUse, rules: Rule[]): Promise<string[]> {
  const pairs = seen.flatMap(([name, isSeen]) => [name, isSeen ? 'seen' : checks]);
  return warningsOf(
    await store.run('rules/report-attributes', [store.key(KEY.attributes)], [7 * DAY_MS, ...pairs]),
    rules,
  );
}

export async function attributeWarnings(store: Store, rules: Rule[]): Promise<string[]> {
  return warningsOf(await store.run('control/read-hash', [store.key(KEY.attributes)], []), rules);
}
