// One rule can have several sets of counters: its own, those of its overrides and bans, and those left by an earlier
// algorithm or by keys that were not yet secret. Each set has the id of a variant of the rule, and all are saved.
import type { Rule } from '../../config/rule.ts';
import { auxiliariesOf } from '../counters/auxiliary.ts';
import { algorithmsOf } from '../counters/rule-counters.ts';

/** The rule as it counts while its secret attributes are keys in clear. */
export const inClear = ({ secrets: _, ...rule }: Rule): Rule => rule as Rule;

/** The rule as it may have counted before: with each smaller set of its attributes as digests, starting with none. */
export function earlierFormsOf(rule: Rule): Rule[] {
  let subsets: string[][] = [[]];
  for (const name of rule.secrets ?? []) subsets = [...subsets, ...subsets.map((subset) => [...subset, name])];
  return subsets.slice(0, -1).map((secrets) => (secrets.length > 0 ? { ...rule, secrets } : inClear(rule)));
}

/** Holds the counters whose clear key was too long to give its digest, until a request brings the whole key. */
export const unclaimedOf = (rule: Rule): Rule => ({ ...rule, secrets: [] });

/** The rule, and those that hold its overrides and bans. They share their keys, so all of them move to digests. */
export const withAuxiliaries = (rule: Rule): Rule[] => [rule, ...auxiliariesOf(rule)];

/** The rule itself comes first. Spending is carried over from its other algorithms when a key is next checked. */
export function variantsOf(rule: Rule): Rule[] {
  const others = algorithmsOf(rule).filter((algorithm) => algorithm !== rule.algorithm);
  const own = withAuxiliaries(rule);
  return [
    ...own,
    ...(rule.secrets ? [...own.flatMap(earlierFormsOf), ...own.map(unclaimedOf)] : []),
    ...others.map((algorithm) => ({ ...rule, algorithm }) as Rule),
  ];
}
