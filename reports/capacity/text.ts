import { indent, plainLines, table } from '../../config/terminal-text.ts';
import { isIdle } from './conclusion.ts';
import { factsOf, periodOf, ruleTablesOf, serviceTablesOf, type Table, titleOf } from './outline.ts';
import type { Report } from './report.ts';

const linesOf = ({ title, head, rows }: Table): string[] => ['', title, ...indent(table([head, ...rows]))];

export function renderText(report: Report): string {
  const rules = report.rules.flatMap((rule) => {
    if (isIdle(rule)) return ['', rule.conclusion];
    return ['', titleOf(rule), ...indent([...table(factsOf(rule)), ...ruleTablesOf(rule).flatMap(linesOf)])];
  });
  return plainLines([report.conclusion, periodOf(report), ...rules, ...serviceTablesOf(report).flatMap(linesOf)]);
}
