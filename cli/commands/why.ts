import { MINUTE_MS } from '../../config/duration.ts';
import type { Rule } from '../../config/rule.ts';
import { table } from '../../config/terminal-text.ts';
import { clockTime } from '../../reports/pages/browser/clock.js';
import { clientText, sentenceOf } from '../../reports/pages/browser/incident.js';
import { findRule, parseAttributes } from '../arguments.ts';
import { readWhy, type Standing, type Why } from '../standing.ts';
import { refusalTable, USAGE_HEAD, usageCells } from '../tables.ts';
import { burstOf, LISTED, print, printJson, span } from '../text.ts';
import { warnOfUnread, withLimiter } from '../with-limiter.ts';

const REFUSALS_SHOWN = 10;

function sourceOf({ source, overrideForMs, pinnedForMs }: Standing): string {
  const names = { override: 'an override set at run time', adaptive: 'the controller', pin: 'a pin' };
  const name = Object.hasOwn(names, source) ? names[source as keyof typeof names] : `"${source}" in the rule`;
  const lasting = (forMs: number | undefined): string => (forMs === undefined ? '' : ` for another ${span(forMs)}`);
  if (source === 'pin') return name + lasting(pinnedForMs);
  return name + lasting(overrideForMs) + (pinnedForMs === undefined ? '' : `, under a pin${lasting(pinnedForMs)}`);
}

function notesOf(standing: Standing): string[] {
  const { rule, shadow, onlyWith, missing, limitBy } = standing;
  const burst = burstOf(standing);
  const conditions = Object.entries(onlyWith ?? {}).map(([name, patterns]) => `${name} is ${patterns.join(' or ')}`);
  return [
    ...(shadow ? [`${rule} is in shadow, and refuses nothing.`] : []),
    ...(burst ? [`${rule} spreads its limit over the window, and lets ${burst} through at once.`] : []),
    ...(conditions.length > 0 ? [`${rule} applies only where ${conditions.join(' and ')}.`] : []),
    ...(missing
      ? [`${rule} is shown for requests with no ${missing.join(' or ')}. Add ${missing[0]}=VALUE for one client.`]
      : []),
    ...(limitBy ? [`${rule} has other limits by ${limitBy}. Add ${limitBy}=VALUE for the one that applies.`] : []),
  ];
}

function verdictsOf({ atMs, attributes, list, rules, refusals }: Why, inForce: Rule[]): string[] {
  const who = clientText(attributes);
  if (list) return [`${who} ${LISTED[list]}.`];
  const verdicts = rules.flatMap(({ rule, shadow, missing, limitBy, limit, remaining, bannedForMs }) => {
    if (shadow || missing) return [];
    if (bannedForMs) return `${rule} has banned ${who} for another ${span(bannedForMs)}.`;
    if (remaining > 0) return [];
    const unless = limitBy ? `, unless its ${limitBy} gives it more` : '';
    const whose = findRule(inForce, rule).per.length > 0 ? 'its limit' : 'the limit that all clients share';
    return `${rule} refuses ${who}: ${limit === 0 ? 'its limit is 0' : `nothing is left of ${whose}`}${unless}.`;
  });
  if (verdicts.length > 0) return verdicts;
  const last = refusals.find((refusal) => !refusal.shadow && refusal.atMs > atMs - MINUTE_MS);
  if (last) {
    const when = `${span(Math.max(1000, atMs - last.atMs))} ago`;
    return [`${who} has spent no limit of its own, but was refused ${when} (${last.rule ?? 'deny'}: ${last.reason}).`];
  }
  return [rules.length > 0 ? `${who} is within these limits.` : `No rule applies to ${who}.`];
}

export async function why(file: string, pairs: string[], options: { json?: boolean }): Promise<void> {
  const attributes = parseAttributes(pairs);
  await withLimiter(file, async (limiter, policy, store) => {
    const found = await readWhy(store, limiter, policy, attributes);
    // Refusals are recorded by `ip` and `user` even when no rule reads them.
    const names = Object.keys(attributes).filter((name) => name !== 'ip' && name !== 'user');
    warnOfUnread(limiter, names);
    if (options.json) return printJson(found);

    const { atMs, rules, excepted, refusals, incidents } = found;
    const rowOf = (standing: Standing): string[] => [
      ...usageCells(findRule(policy.rules, standing.rule), standing),
      sourceOf(standing),
    ];
    const paragraphs = [
      [
        ...verdictsOf(found, policy.rules),
        ...incidents.map((incident) => sentenceOf(incident, (ms) => clockTime(ms, atMs))),
      ],
      rules.length > 0 ? table([[...USAGE_HEAD, 'LIMIT FROM'], ...rules.map(rowOf)]) : [],
      [...rules.flatMap(notesOf), ...excepted.map((rule) => `${rule} does not apply, because of its "except".`)],
      refusals.length > 0
        ? refusalTable(refusals.slice(0, REFUSALS_SHOWN), atMs)
        : ['The sample of recent refusals holds none for it.'],
    ];
    print(...paragraphs.filter((lines) => lines.length > 0).flatMap((lines, i) => (i > 0 ? ['', ...lines] : lines)));
  });
}
