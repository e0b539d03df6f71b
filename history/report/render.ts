import type { ReportFormat } from '../../config/settings.ts';
import { renderCsv } from './csv.ts';
import { renderHtml } from './html.ts';
import type { Findings } from './report.ts';
import { renderText } from './text.ts';

/** JSON itself escapes only the lowest control characters, and a terminal obeys others too. */
function renderJson(value: unknown): string {
  const escaped = (character: string): string => `\\u${character.charCodeAt(0).toString(16).padStart(4, '0')}`;
  return `${JSON.stringify(value, null, 2).replace(/[\u007f-\u009f\p{Bidi_Control}]/gu, escaped)}\n`;
}

export function render(findings: Findings, format: ReportFormat): string {
  if (format === 'html') return renderHtml(findings);
  return { text: renderText, json: renderJson, csv: renderCsv }[format](findings.report);
}
