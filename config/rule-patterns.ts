import type { Path } from './config-error.ts';
import type { Match, Rule } from './rule.ts';

/** The patterns that one setting gives one attribute, and where that setting is written. */
export interface Patterns {
  attribute: string;
  patterns: string[];
  path: Path;
}

/** Of an `exempt`, `deny` or `except` list. */
export const patternsOfList = (list: Match[], key: string): Patterns[] =>
  list.flatMap(Object.entries).map(([attribute, patterns]) => ({ attribute, patterns, path: [key] }));

/** Of a rule's `match`, `except`, `priorities` and `overrides`. */
export function patternsOfRule({ match, except = [], priorities, per, overrides }: Rule): Patterns[] {
  const ofMatch = (conditions: Match, ...path: Path): Patterns[] =>
    Object.entries(conditions).map(([attribute, patterns]) => ({ attribute, patterns, path: [...path, attribute] }));
  return [
    ...ofMatch(match, 'match'),
    ...patternsOfList(except, 'except'),
    ...priorities.flatMap((priority, index) => ofMatch(priority.match ?? {}, 'priorities', index, 'match')),
    { attribute: per[0] ?? '', patterns: overrides.map(([pattern]) => pattern), path: ['overrides'] },
  ];
}
