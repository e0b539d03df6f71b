// A replay's result for a terminal.
import { formatDuration } from '../../config/duration.ts';
import { indent, plain, plainLines, table } from '../../config/terminal-text.ts';
import { second } from '../capacity/times.ts';
import { amount, counted, percent, perText } from '../pages/browser/figures.js';
import { SKIP_CAUSES } from './log/entry.ts';
import type { ReplayedRule, ReplayResult } from './replay.ts';
import type { Suggestion } from './tally.ts';

type JudgedRule = Extract<ReplayedRule, { judged: true }>;

const partOf = (part: number, whole: number): string => (part ? `${amount(part)} (${percent(part / whole)})` : 'none');

/** What was skipped, and the warnings. */
export function problemsOf({ lines, requests, skipped, warnings }: ReplayResult): string[] {
  const causes = skipped.map((each) => [amount(each.lines), `${SKIP_CAUSES[each.cause]} (first at ${each.first})`]);
  return [
    ...(skipped.length > 0 ? [`Skipped ${amount(lines - requests)} of ${counted(lines, 'line')}:`] : []),
    ...indent(table(causes)),
    ...warnings.map((warning) => `warning: ${warning}`),
  ].map(plain);
}

function summaryOf({ fromMs, toMs, requests, refused, denied }: ReplayResult): string[] {
  if (fromMs === null || toMs === null) return ['The log has no requests.'];
  return [
    `Of ${counted(requests, 'request')}, ${partOf(refused, requests)} would have been refused.`,
    ...(denied > 0 ? [`"deny" refuses ${amount(denied)} of those.`] : []),
    `From ${second(fromMs)} to ${second(toMs)} UTC.`,
  ];
}

function suggestionOf({ share, limit, keys }: Suggestion): string[] {
  const label = share > 0 ? `To touch ${percent(share)} of keys` : 'To refuse nothing';
  if (limit === null) return [label, 'no limit is enough; raise burst'];
  return [label, `limit: ${limit}${share > 0 ? ` (touches ${counted(keys, 'key')})` : ''}`];
}

function factsOf(rule: JudgedRule): string[][] {
  const { per, matched, allowed, refused, keys, refusedKeys, exact, firstRefusedAtMs, lastRefusedAtMs } = rule;
  const others = matched - allowed - refused;
  const about = exact ? '' : 'about ';
  const byOthers = others ? `, ${amount(others)} refused by other rules` : '';
  const facts = [['Requests', `${amount(allowed)} allowed, ${partOf(refused, matched)} refused${byOthers}`]];
  if (firstRefusedAtMs && lastRefusedAtMs) {
    facts.push(['Refusals', `from ${second(firstRefusedAtMs)} to ${second(lastRefusedAtMs)}`]);
  }
  if (per.length > 0) facts.push(['Keys', `${about}${amount(keys)}, and ${partOf(refusedKeys, keys)} refused`]);
  else if (refusedKeys > 0) facts.push(['Clients', `${about}${amount(refusedKeys)} refused`]);
  return [...facts, ...rule.suggestions.map(suggestionOf)];
}

function mostRefusedOf({ per, mostRefused }: JudgedRule): string[] {
  if (mostRefused.length === 0) return [];
  if (per.length === 0) {
    return ['', ...table([['Refused', 'Client'], ...mostRefused.map(({ refused, key }) => [amount(refused), key])])];
  }
  const rows = mostRefused.map(({ refused, needsLimit, key }) => [amount(refused), `${needsLimit ?? '-'}`, key]);
  return ['', ...table([['Refused', 'Needs limit', per.join(', ')], ...rows])];
}

function linesOf(rule: ReplayedRule): string[] {
  const { name, limit, windowMs, calendar, unit, per, shadow } = rule;
  if (!rule.judged) return [`${name} cannot be judged: ${rule.whyNot}.`];
  if (rule.matched === 0) return [`${name} matches no request.`];
  const window = calendar ? `a calendar ${calendar.unit}` : formatDuration(windowMs);
  const title = `${name}${shadow ? ' (shadow)' : ''}: ${amount(limit)}${unit ? ` ${unit}` : ''} in ${window}${perText(per)}`;
  return [title, ...indent([...rule.caveats, ...table(factsOf(rule)), ...mostRefusedOf(rule)])];
}

export function renderText(result: ReplayResult): string {
  const rules = result.requests > 0 ? result.rules.flatMap((rule) => ['', ...linesOf(rule)]) : [];
  return plainLines([...summaryOf(result), ...problemsOf(result), ...rules]);
}
