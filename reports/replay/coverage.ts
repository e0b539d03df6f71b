// What a log can and cannot say about the rules.
import { SECOND_MS } from '../../config/duration.ts';
import type { Identity, Policy, Rule } from '../../config/rule.ts';
import type { FieldMap } from './log/json-format.ts';

/** Why no log can judge the rule. */
export function whyNoLogJudges(rule: Rule): string | undefined {
  if (rule.adaptive) return 'its limit follows the load on the service, which a log does not record';
  if (rule.algorithm === 'concurrency') return 'it counts requests in progress, and a log has one time for each';
  return undefined;
}

/** How `--field` names a request's amount of a unit. */
export const costFieldOf = (unit: string): string => `cost.${unit}`;

/** What tells the rule's requests apart and what they spend. Without one of these, it would refuse the wrong ones. */
export const neededBy = (rule: Rule): string[] => [
  ...Object.keys(rule.match),
  ...rule.per,
  ...(rule.count === 'failures' ? ['status'] : []),
  ...(rule.unit ? [costFieldOf(rule.unit)] : []),
];

export function whyMissing(name: string, { headers }: Identity): string {
  const header = Object.hasOwn(headers, name) ? `, or its header ${headers[name]}` : '';
  return `no line has "${name}"${header}; if a JSON log has it, add --field ${name}=FIELD`;
}

/** The settings of the rule that read other attributes. */
function settingsOf({ except = [], limitBy, fair, priorities }: Rule): [setting: string, attributes: string[]][] {
  return [
    ['except', except.flatMap(Object.keys)],
    ['limitBy', limitBy ? [limitBy.attribute] : []],
    ['fair', fair ? [fair] : []],
    ['priorities', priorities.flatMap(({ match = {} }) => Object.keys(match))],
  ];
}

/** Where the result for a rule that was judged may differ from what production would have done. */
export function caveatsOf(rule: Rule, missing: ReadonlySet<string>, wholeSeconds: boolean): string[] {
  const caveats = settingsOf(rule).flatMap(([setting, attributes]) => {
    const name = attributes.find((attribute) => missing.has(attribute));
    return name ? `No line has "${name}", which ${setting} reads.` : [];
  });
  const perSecond = (rule.limit * SECOND_MS) / rule.windowMs;
  if (wholeSeconds && (rule.burst ?? rule.limit) < perSecond) {
    caveats.push('The log’s times are whole seconds, too coarse for this rule: it would refuse fewer.');
  }
  return caveats;
}

/** An entry of `exempt` or `deny` cannot match a line that lacks its attribute, though it may have matched the request. */
export function listWarningsOf(policy: Policy, missing: ReadonlySet<string>): string[] {
  return (['exempt', 'deny'] as const).flatMap((list) =>
    [...new Set(policy[list]?.flatMap(Object.keys))]
      .filter((name) => missing.has(name))
      .map((name) => `No line has "${name}", so the entries of ${list} that name it met no request.`),
  );
}

/** What is read from a line whatever the rules are. */
const ALWAYS_READ = ['time', 'status', 'request', 'cost', 'ip', 'method', 'path'];

/** A mistyped `--field` would otherwise change the figures without a word. */
export function fieldWarningsOf(fields: FieldMap, needed: ReadonlySet<string>, missing: ReadonlySet<string>): string[] {
  return [...fields].flatMap(([name, field]) => {
    if (missing.has(name)) return `--field ${name}=${field} has no effect: no line has "${field}".`;
    const isRead = needed.has(name) || ALWAYS_READ.includes(name);
    return isRead ? [] : `--field ${name}=${field} has no effect: no rule reads "${name}".`;
  });
}
