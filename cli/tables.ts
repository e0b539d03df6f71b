// Tables that several commands print.

import type { Rule } from '../config/rule.ts';
import { table } from '../config/terminal-text.ts';
import type { RuleUsage } from '../limiter/usage.ts';
import { clockTime } from '../reports/pages/browser/clock.js';
import { limitText } from '../reports/pages/browser/flows.js';
import { clientText } from '../reports/pages/browser/incident.js';
import type { Refusal } from '../store/traffic/traffic.ts';
import { figure, span } from './text.ts';

export const USAGE_HEAD = ['RULE', 'LIMIT', 'USED', 'LEFT', 'RESETS IN'];

export function usageCells(rule: Rule, { limit, used, remaining, resetMs }: Omit<RuleUsage, 'source'>): string[] {
  const left = Number.isFinite(remaining) ? figure(remaining) : 'all';
  const reset = resetMs > 0 && rule.algorithm !== 'concurrency' ? span(resetMs) : '-';
  return [rule.name, limitText({ ...rule, limit }), figure(used), left, reset];
}

export function refusalTable(refusals: Refusal[], nowMs: number): string[] {
  return table([
    ['LAST REFUSED', 'TIMES', 'RULE', 'REASON', 'ROUTE', 'CLIENT'],
    ...refusals.map(({ atMs, count, rule, reason, shadow, route, client }) => [
      clockTime(atMs, nowMs, true),
      figure(count),
      rule ?? '-',
      shadow ? 'shadow: let through' : reason,
      route ?? '-',
      clientText(client),
    ]),
  ]);
}
