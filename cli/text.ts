// Text for a terminal.

import { formatDuration, roughDuration } from '../config/duration.ts';
import { plainJson, plainLines } from '../config/terminal-text.ts';
import type { RuleUsage } from '../limiter/usage.ts';
import { amount } from '../reports/pages/browser/figures.js';

export function print(...lines: string[]): void {
  process.stdout.write(plainLines(lines));
}

export function printJson(value: unknown): void {
  process.stdout.write(plainJson(value));
}

/** A dash stands for no figure. */
export function figure(value: number | undefined): string {
  return value !== undefined && Number.isFinite(value) ? amount(value) : '-';
}

export const rate = (perSecond: number | undefined): string =>
  perSecond === undefined ? '-' : `${figure(perSecond)}/s`;

/** To the second once it is a second or more. */
export function span(ms: number): string {
  return ms < 1000 ? formatDuration(ms) : roughDuration(ms);
}

/** What it means for a request to be on each list. */
export const LISTED = { exempt: 'matches "exempt", so no rule applies', deny: 'matches "deny", and is always refused' };

/** A token bucket's capacity, if that is below its limit. It explains why `used` and `remaining` add up to less. */
export function burstOf({ limit, used, remaining }: Omit<RuleUsage, 'source'>): string | undefined {
  return remaining > 0 && used + remaining < Math.floor(limit) ? figure(used + remaining) : undefined;
}
