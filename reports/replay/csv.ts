import { type Cell, csvOf, iso } from '../csv.ts';
import type { ReplayedRule, ReplayResult } from './replay.ts';
import { LISTED_KEYS, TOUCHED_SHARES } from './tally.ts';

function cellsOf(rule?: ReplayedRule): Record<string, Cell> {
  const counts = rule?.judged ? rule : undefined;
  const limits = TOUCHED_SHARES.map((share) => [
    `limit_for_${share * 100}_percent`,
    counts?.suggestions.find((suggestion) => suggestion.share === share)?.limit,
  ]);
  const keys = Array.from({ length: LISTED_KEYS }, (_, i) => [
    [`key_${i + 1}`, counts?.mostRefused[i]?.key],
    [`key_${i + 1}_refused`, counts?.mostRefused[i]?.refused],
  ]);
  return {
    rule: rule?.name,
    limit: rule?.limit,
    matched: counts?.matched,
    allowed: counts?.allowed,
    refused: counts?.refused,
    first_refused_at: iso(counts?.firstRefusedAtMs),
    last_refused_at: iso(counts?.lastRefusedAtMs),
    keys: counts?.keys,
    refused_keys: counts?.refusedKeys,
    ...Object.fromEntries(limits),
    note: rule?.judged ? rule.caveats.join(' ') : rule?.whyNot,
    ...Object.fromEntries(keys.flat()),
  };
}

/** One row a rule. */
export const renderCsv = ({ rules }: ReplayResult): string => csvOf(rules, cellsOf);
