import { addChart } from './charts.js';
import { byId, element, fill, fillSection, keepViews } from './dom.js';
import { percent, perText, rate } from './figures.js';
import { limitText } from './flows.js';
import { OVERLOAD_SHARE } from './incident.js';
import { bandsOf, columnsOf } from './timeline.js';

const MAX_CHARTED = 2;
const RULE_COLUMNS = [
  ['Rule'],
  ['State', 'short state-cell'],
  ['Demand', 'number'],
  ['Refused', 'number'],
  ['Limit'],
  ['Reason', 'long'],
];

const rateOrDash = (perSecond) => (perSecond === undefined ? '-' : rate(perSecond));

function refusedCell({ flow, badge }) {
  return { text: flow ? percent(flow.refused) : '-', tone: flow?.refused >= OVERLOAD_SHARE ? badge.tone : '' };
}

function addRuleView({ name, per }) {
  const [title, reason, figures] = [element('h3', ''), element('p', 'soft'), element('dl', 'figures')];
  const article = byId('charted').appendChild(element('article', { 'data-rule': name }, title, reason, figures));
  // The limit of one key says nothing about the traffic of all keys.
  const labels = per.length === 0 ? ['allowed', 'demand', 'limit'] : ['allowed', 'demand'];
  const chart = addChart(article, { unit: 'rate', labels, live: true });
  return {
    article,
    show(rule, view, incidents) {
      const { flow, badge, shadow } = rule;
      const all = [
        ['Demand', { text: rateOrDash(flow?.demand) }],
        ['Allowed', { text: rateOrDash(flow?.allowed) }],
        [shadow ? 'Would refuse' : 'Refused', refusedCell(rule)],
        [per.length > 0 ? 'Limit per key' : 'Limit', { text: limitText(rule) }],
      ];
      fill(title, name, rule.state === 'serving' ? '' : element('span', `state ${badge.tone}`, badge.text));
      fill(reason, rule.reason);
      fill(
        figures,
        ...all.map(([label, { text, tone }]) =>
          element('div', '', element('dt', '', label), element('dd', tone ?? '', text)),
        ),
      );
      const valuesOf = (point) => {
        const [, demand = 0, allowed = 0, , limit] = point.rules.find(([each]) => each === name) ?? [];
        return [allowed, demand, limit];
      };
      const now = [flow?.allowed, flow?.demand, (rule.limit * 1000) / rule.windowMs];
      const own = incidents.filter((incident) => incident.rule === name);
      chart.show(columnsOf(view, valuesOf, now.slice(0, labels.length)), bandsOf(view, own));
    },
    remove() {
      chart.remove();
      article.remove();
    },
  };
}

const ruleViews = new Map();

/** `rules` are ranked. The first has a chart, and so has the next if it is adaptive or in trouble. */
export function showRules(rules, view, incidents) {
  const notable = rules.filter(({ adaptive, badge }, i) => i === 0 || adaptive || badge.tone);
  const charted = new Map(notable.slice(0, MAX_CHARTED).map((rule) => [`${rule.name} ${rule.per}`, rule]));
  byId('traffic').hidden = rules.length === 0;
  keepViews(ruleViews, [...charted.keys()], (key) => addRuleView(charted.get(key)));
  for (const [i, [key, rule]] of [...charted].entries()) {
    const { article, show } = ruleViews.get(key);
    const inPlace = byId('charted').children[i];
    if (inPlace !== article) inPlace.before(article);
    show(rule, view, incidents);
  }
  const rowOf = (rule) => [
    rule.name,
    rule.badge,
    rateOrDash(rule.flow?.demand),
    rule.shadow ? 'none' : refusedCell(rule),
    limitText(rule) + perText(rule.per),
    rule.shadow && rule.flow ? `Enforced, it would refuse ${percent(rule.flow.refused)}` : rule.reason,
  ];
  fillSection('rules', RULE_COLUMNS, rules.map(rowOf));
}
