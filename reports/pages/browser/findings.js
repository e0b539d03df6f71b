// What the live page has to say, most urgent first. A finding is `{ tone, state, text, steps }`; its text is a list of nodes.
import { clockTime } from './clock.js';
import { element } from './dom.js';
import { counted, percent, rate, reading, SHARE_SIGNALS } from './figures.js';
import { limitText } from './flows.js';
import { keyText, OVERLOAD_SHARE, sentenceOf } from './incident.js';
import { explainStep, incidentSteps, whyStep } from './steps.js';

/** A share with no target is flagged from here. */
const SATURATED = 0.95;

const finding = (tone, state, text, steps = []) => ({ tone, state, text: [text].flat(), steps });

/** An incident's sentence as DOM nodes, with its route and client in bold. */
export function incidentNodes(incident, clock) {
  const terms = [];
  const mark = (term) => {
    terms.push(term);
    return '\0';
  };
  const parts = sentenceOf(incident, clock, mark).split('\0');
  return parts.flatMap((part, i) => (i < terms.length ? [part, element('b', 'term', terms[i])] : [part]));
}

/** The lowest target of each signal that has one. */
export function targetsOf(rules) {
  const targets = new Map();
  for (const { signal, target } of rules.flatMap(({ adaptive }) => adaptive?.inputs ?? [])) {
    if (target != null) targets.set(signal, Math.min(target, targets.get(signal) ?? target));
  }
  return targets;
}

export const isHigh = (signal, value, targets) =>
  value > (targets.get(signal) ?? (SHARE_SIGNALS.includes(signal) ? SATURATED : Number.POSITIVE_INFINITY));

/**
 * From each node's own readings, since the controller's figure is smoothed and would show it late. A signal that was
 * high in any of `statuses` stays flagged, so that one which hovers at its target does not flicker.
 */
function signalFindings(statuses, rules) {
  const targets = targetsOf(rules);
  const newestFirst = statuses.toReversed().map(({ nodes }) => nodes.filter(({ silent }) => !silent));
  const names = new Set([...targets.keys(), ...newestFirst[0].flatMap(({ signals }) => Object.keys(signals))]);
  return [...names].flatMap((signal) => {
    const isHighOn = ({ signals }) => isHigh(signal, signals[signal], targets);
    const live = newestFirst.find((nodes) => nodes.some(isHighOn));
    if (!live) return [];
    const [worst, ...others] = live.filter(isHighOn).sort((a, b) => b.signals[signal] - a.signals[signal]);
    const level = `${live === newestFirst[0] ? 'is' : 'was just'} at ${reading(signal, worst.signals[signal])}`;
    const target = targets.has(signal) ? `, over its target of ${reading(signal, targets.get(signal))}` : '';
    const more = others.length > 0 ? `, and high on ${counted(others.length, 'other node')}` : '';
    const rule = rules.find(({ adaptive }) => adaptive?.inputs.some((input) => input.signal === signal));
    const steps = [rule ? explainStep(rule.name) : ['See every node', 'status']];
    return finding('doubt', 'High signal', `${signal} ${level} on ${worst.id}${target}${more}.`, steps);
  });
}

/** A key's own limit is no overload, but whoever meets it may be calling support. */
function keyFindings({ keys }, rules, opening) {
  const enforced = new Map(
    rules.filter(({ per, shadow }) => per.length > 0 && !shadow).map((rule) => [rule.name, rule]),
  );
  const refused = keys.filter((row) => row.refused > 0 && enforced.has(row.rule)).sort((a, b) => b.refused - a.refused);
  if (refused.length === 0) return [];
  const [{ rule, client, refused: count }] = refused;
  const others = refused.length > 1 ? ' Other keys met their limits too.' : '';
  const text = [
    `${opening}${rule} refused ${counted(count, 'request')} from `,
    element('b', 'term', keyText(client)),
    ` in the last minute.${others}`,
  ];
  return [finding('note', 'Limiting keys', text, [...whyStep(client), ['Watch from a terminal', 'top']])];
}

const refusesSome = ({ flow }) => flow?.refused >= OVERLOAD_SHARE;

function pinFinding(rule, nowMs) {
  const effect = refusesSome(rule) ? `, and refuses ${percent(rule.flow.refused)} of requests` : '';
  const text = `${rule.name} is pinned at ${limitText(rule)} until ${clockTime(rule.pinnedUntilMs, nowMs)}${effect}.`;
  return finding('note', 'Pinned', text, [['End the pin', 'unpin', rule.name], explainStep(rule.name)]);
}

/** What holds when nothing is wrong. */
function calmFinding(rules, anyRefused) {
  if (!rules.some(({ flow }) => flow)) return finding('', 'Measuring', 'Measuring the traffic…');
  if (!rules.some(({ flow }) => flow?.demand > 0)) return finding('', 'Idle', 'No requests are arriving.');
  return finding('good', 'All clear', anyRefused ? 'Nothing is overloaded.' : 'Demand is within every limit.');
}

/** Never empty. `statuses` are those of the last few seconds, oldest first, and `rules` are ranked. */
export function findingsOf(statuses, { incidents, minute }, rules) {
  const { warnings, atMs } = statuses.at(-1);
  const inState = (wanted) => rules.filter(({ state }) => state === wanted);
  const overloaded = new Map(inState('overloaded').map((rule) => [rule.name, rule]));
  const clock = (ms) => clockTime(ms, atMs);
  const urgent = [
    ...incidents
      .filter(({ rule, ended }) => !ended && overloaded.has(rule))
      .sort((a, b) => !overloaded.get(a.rule).adaptive - !overloaded.get(b.rule).adaptive)
      .map((incident) =>
        finding('bad', 'Overloaded', incidentNodes(incident, clock), incidentSteps(incident, rules, minute.keys)),
      ),
    ...inState('refusing').map(({ name, flow }) => {
      const text = `${name} is refusing ${percent(flow.refused)} of requests, at a demand of ${rate(flow.demand)}.`;
      return finding('doubt', 'Refusing', text, [explainStep(name)]);
    }),
    ...signalFindings(statuses, rules),
    ...inState('pinned').map((rule) => pinFinding(rule, atMs)),
    ...(rules.length === 0
      ? [finding('doubt', 'No rules', 'No rules are in force.', [['Check the file', 'validate']])]
      : warnings.map((text) => finding('doubt', 'Warning', text, [['See the whole state', 'status']]))),
  ];
  const limited = keyFindings(minute, rules, urgent.length === 0 ? 'Nothing is overloaded. ' : '');
  const closed = inState('closed').filter(refusesSome);
  const shadows = inState('shadow').filter(refusesSome);
  const intended = [
    ...closed.map(({ name, flow }) =>
      finding('', 'Limit 0', `${name} refuses what it matches, as it is set to: ${rate(flow.demand)}.`),
    ),
    ...shadows.map(({ name, flow }) =>
      finding('', 'Shadow', `${name} refuses nothing. Enforced, it would refuse ${percent(flow.refused)} of requests.`),
    ),
  ];
  const calm = urgent.length + limited.length === 0 ? [calmFinding(rules, intended.length > 0)] : [];
  return [...urgent, ...limited, ...calm, ...intended];
}
