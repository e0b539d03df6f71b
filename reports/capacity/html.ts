import { escapeHtml, pageOf } from '../pages/page.ts';
import { REPORT_STYLE } from '../pages/report-style.ts';
import { type ChartSet, ruleChartsOf, signalChartsOf } from './charts.ts';
import { isIdle } from './conclusion.ts';
import { factsOf, periodOf, ruleTablesOf, serviceTablesOf, type Table, titleOf } from './outline.ts';
import type { Findings, Report } from './report.ts';
import type { RuleHistory } from './rule-report.ts';

const CHARTED_RULES = 20;

const tag = (name: string, text: string): string => `<${name}>${escapeHtml(text)}</${name}>`;

function tableOf({ title, head, rows }: Table): string {
  const row = (name: string, cells: string[]): string => `<tr>${cells.map((cell) => tag(name, cell)).join('')}</tr>`;
  const body = rows.map((cells) => row('td', cells)).join('\n');
  // What may scroll sideways must be within reach of the keyboard.
  const holder = `<div class="scroll" tabindex="0" role="group" aria-label="${escapeHtml(title)}">`;
  return `${holder}<table><thead>${row('th', head)}</thead><tbody>${body}</tbody></table></div>`;
}

function chartsOf(set: ChartSet): string {
  if (set.charts.length === 0) return '';
  const json = JSON.stringify(set).replaceAll('<', '\\u003c');
  return `<div class="grid" data-charts><script type="application/json">${json}</script></div>`;
}

function ruleSection(rule: Report['rules'][number], history: RuleHistory | undefined, lead: string): string {
  const facts = factsOf(rule).map(([label, text]) => tag('dt', label) + tag('dd', text));
  const tables = ruleTablesOf(rule).map((table) => `<div>${tag('h3', table.title)}${tableOf(table)}</div>`);
  const conclusion = lead.endsWith(rule.conclusion) ? '' : `<p class="soft">${escapeHtml(rule.conclusion)}</p>`;
  const heading = tag('h2', titleOf(rule)) + conclusion;
  if (isIdle(rule)) return `<section>${heading}</section>`;
  return `<section>${heading}
${history ? chartsOf(ruleChartsOf(history)) : ''}
<dl>${facts.join('\n')}</dl>
${tables.length > 0 ? `<div class="tables">${tables.join('\n')}</div>` : ''}</section>`;
}

function toneOf({ rules }: Report): string {
  const headrooms = rules.flatMap(({ headroom }) => headroom?.atPeak ?? []);
  if (headrooms.length === 0) return '';
  if (Math.min(...headrooms) <= 0) return 'bad';
  return rules.some(({ trend }) => trend?.runsOutAtMs || trend?.atCapacity) ? 'doubt' : 'good';
}

export function renderHtml(findings: Findings): string {
  const { report, histories } = findings;
  const historyOf = (rule: { name: string }) => histories.find(({ name }) => name === rule.name);
  const signals = chartsOf(signalChartsOf(findings));
  const body = [
    `<header><h1>Headgate capacity report</h1><p class="soft">${escapeHtml(periodOf(report))}</p></header>`,
    `<p class="lead ${toneOf(report)}">${escapeHtml(report.conclusion)}</p>`,
    ...report.rules.map((rule, i) =>
      ruleSection(rule, i < CHARTED_RULES ? historyOf(rule) : undefined, report.conclusion),
    ),
    signals && `<section><h2>Signals</h2>${signals}</section>`,
    ...serviceTablesOf(report).map((table) => `<section>${tag('h2', table.title)}${tableOf(table)}</section>`),
  ];
  return pageOf(`${report.namespace} · Headgate capacity report`, body.join('\n'), ['report'], REPORT_STYLE);
}
