import { clockTime, zoneAt } from './clock.js';
import { byId, element, fill, fillSection, fillSteadily, releaseHeights } from './dom.js';
import { amount, counted } from './figures.js';
import { findingsOf, incidentNodes, targetsOf } from './findings.js';
import { FLOW_SPAN_MS, rankedRules } from './flows.js';
import { showNodes, showSignals } from './live-nodes.js';
import { showRules } from './live-rules.js';
import { showWho } from './live-who.js';
import { copyCommand, stepsOf } from './steps.js';
import { TIMELINE_MS, viewOf } from './timeline.js';

const POLL_MS = 1000;
const POLL_TIMEOUT_MS = 5000;
const MAX_FINDINGS = 6;
const MAX_LISTED = 8;
const CHANGE_COLUMNS = [['When', 'time'], ['Rule'], ['Limit'], ['Reason', 'long']];

/** The statuses of the last few seconds, oldest first; the latest `v1/top`; and the last hour of the timeline. */
const known = { statuses: [], top: undefined, timeline: [], failure: undefined };

function showFindings([lead, ...others]) {
  const isNew = byId('state').textContent !== lead.state;
  byId('verdict').className = `verdict ${lead.tone}`;
  fill(byId('state'), lead.state);
  fillSteadily(byId('lead'), ...lead.text);
  fillSteadily(byId('steps'), ...stepsOf(lead.steps));
  const rest = others.length - MAX_FINDINGS;
  const more =
    rest > 0
      ? [{ tone: '', state: 'More', text: `${amount(rest)} more; \`headgate status\` lists every rule and warning.` }]
      : [];
  const itemOf = ({ tone, state, text }) =>
    element('li', '', element('p', `state ${tone || 'plain'}`, state), element('p', '', ...[text].flat()));
  fillSteadily(byId('findings'), ...[...others.slice(0, MAX_FINDINGS), ...more].map(itemOf));
  if (isNew) releaseHeights();
  document.title = [lead.state, known.statuses[0]?.namespace, 'Headgate'].filter(Boolean).join(' · ');
}

function showFailure(status) {
  const since = status ? ` What follows is from ${clockTime(status.atMs, Date.now(), true)}.` : '';
  showFindings([
    { tone: 'bad', state: 'Not live', text: [known.failure + since], steps: [['Ask Redis itself', 'status']] },
  ]);
}

function showHistory({ changes, atMs }, incidents) {
  const ended = incidents.filter((incident) => incident.ended).slice(0, MAX_LISTED);
  byId('incidents').parentElement.hidden = ended.length === 0;
  fill(
    byId('incidents'),
    ...ended.map((incident) => element('p', '', ...incidentNodes(incident, (ms) => clockTime(ms, atMs)))),
  );
  const rowOf = (change) => [
    clockTime(change.atMs, atMs, true),
    change.rule,
    `${amount(change.from)} → ${amount(change.to)}`,
    change.reason,
  ];
  fillSection('changes', CHANGE_COLUMNS, changes.slice(0, MAX_LISTED).map(rowOf));
}

function render() {
  const { statuses, top, timeline, failure } = known;
  const status = statuses.at(-1);
  byId('live').classList.toggle('stale', failure !== undefined);
  if (failure) showFailure(status);
  if (!status) return;
  const { namespace, leader, nodes, atMs } = status;
  const rules = rankedRules(status, statuses[0], timeline.at(-1), top.incidents);
  const targets = targetsOf(rules);
  const view = viewOf(timeline, atMs, Number(document.querySelector('[name=range]:checked').value));
  fill(
    byId('about'),
    [namespace, counted(nodes.length, 'node'), leader ? `led by ${leader}` : 'no leader'].join(' · '),
  );
  fill(byId('clock'), clockTime(atMs, atMs, true));
  fill(byId('zone'), `Times in ${zoneAt(atMs)}`);
  if (!failure) showFindings(findingsOf(statuses, top, rules));
  byId('live').hidden = false;
  showRules(rules, view, top.incidents);
  showWho(top, rules);
  showSignals(nodes, targets, view);
  showNodes(status, targets);
  showHistory(status, top.incidents);
}

async function fetchJson(path) {
  // Not relative to the document's address, which may hold a password: fetch refuses those.
  const url = new URL(path, location.origin + location.pathname);
  const response = await fetch(url, { cache: 'no-store', signal: AbortSignal.timeout(POLL_TIMEOUT_MS) }).catch(() => {
    throw new Error('The daemon does not answer.');
  });
  const body = await response.json().catch(() => undefined);
  if (!response.ok || !body) throw new Error(body?.detail ?? `The daemon answered ${response.status}.`);
  return body;
}

async function poll() {
  try {
    const paths = ['v1/status', 'v1/top', `v1/timeline?after=${known.timeline.at(-1)?.atMs ?? 0}`];
    const [status, top, points] = await Promise.all(paths.map(fetchJson));
    const within = (spanMs) => (each) => each.atMs >= status.atMs - spanMs && each.atMs <= status.atMs;
    known.statuses = [...known.statuses, status].filter(within(FLOW_SPAN_MS));
    known.timeline = [...known.timeline, ...points].filter(within(TIMELINE_MS));
    known.top = top;
    known.failure = undefined;
  } catch (error) {
    known.failure = error.message;
  }
  setTimeout(poll, POLL_MS);
  render();
}

/** At the reader's own action the page may shrink to fit. */
function refit() {
  render();
  releaseHeights();
}

document.addEventListener('input', refit);
document.addEventListener('click', ({ target }) => {
  if (target.matches('.copy')) return copyCommand(target);
  if (!target.matches('[data-search]')) return;
  byId('search').value = target.dataset.search;
  byId('search').focus();
  refit();
});
for (const event of ['resize', 'beforeprint']) addEventListener(event, releaseHeights);

poll();
