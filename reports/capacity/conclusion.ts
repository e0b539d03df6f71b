import { amount, counted, percent, rate } from '../pages/browser/figures.js';
import type { RuleReport } from './rule-report.ts';
import { day, span } from './times.ts';

const requestsOf = ({ allowed, refused, wouldRefuse }: RuleReport): number => allowed + refused + wouldRefuse;

export const isIdle = (rule: RuleReport): boolean => requestsOf(rule) + rule.degraded === 0;

function refusals(rule: RuleReport): string {
  const [verb, count] = rule.shadow ? ['would have refused', rule.wouldRefuse] : ['refused', rule.refused];
  return `${verb} ${count ? percent(count / requestsOf(rule)) : 'none'} of ${counted(requestsOf(rule), 'request')}`;
}

function costClause({ costChange }: RuleReport): string {
  if (typeof costChange !== 'object' || !costChange || costChange.factor <= 1) return '';
  return `; a request has cost ${amount(Number(costChange.factor.toFixed(1)))} times as much since ${day(costChange.atMs)}`;
}

/**
 * What the trend predicts. It can disagree with the headroom, which is measured at the period's peak: one spike can
 * leave no headroom while ordinary days fit, and a quiet period can leave some that the busiest weekday does not.
 */
export function outlookOf({ trend, headroom }: RuleReport): string | undefined {
  if (trend?.atCapacity) return 'the busiest weekday already reaches the capacity';
  if (!trend?.runsOutAtMs) return undefined;
  const event = headroom && headroom.atPeak <= 0 ? 'an ordinary day reaches the capacity' : 'headroom runs out';
  return `at the present growth, ${event} on ${day(trend.runsOutAtMs)}`;
}

export function ruleConclusionOf(rule: RuleReport): string {
  const { name, shadow, demand, capacity, headroom, overload, trend } = rule;
  if (isIdle(rule)) return `${name} saw no requests.`;
  if (requestsOf(rule) === 0) return `${name} saw only requests decided without Redis.`;
  if (!demand || !capacity || !headroom) return `${name} ${refusals(rule)}.`;

  const against = `${rate(demand.peak)} against a capacity of about ${rate(capacity.perSecond)}`;
  const outlook = outlookOf(rule);
  const rest = `${costClause(rule)}${outlook ? `; ${outlook}` : ''}.`;
  if (headroom.atPeak <= 0) {
    const overloaded = overload.count ? `, and it was overloaded for ${span(overload.totalMs)}` : '';
    return `${name} has no headroom at its peak: demand reached ${against}${overloaded}${rest}`;
  }
  const spare = `${percent(headroom.atPeak)} headroom`;
  const state = trend?.atCapacity ? `had ${spare} in this period only` : `has ${spare}`;
  // Demand stayed under today's capacity, so these refusals had another cause.
  const verb = shadow ? 'would have caused' : 'caused';
  const limited = overload.count
    ? `; a lower limit or short bursts ${verb} refusals for ${span(overload.totalMs)}`
    : '';
  return `${name} ${state}: demand peaked at ${against}${limited}${rest}`;
}

/** Sorts rules: the least headroom first, then those with no estimate, by their refusals and then their requests. */
export function byUrgency(a: RuleReport, b: RuleReport): number {
  const headroomOf = (rule: RuleReport): number => (requestsOf(rule) > 0 && rule.headroom ? rule.headroom.atPeak : 2);
  const refusalsOf = ({ refused, wouldRefuse }: RuleReport): number => refused + wouldRefuse;
  return (
    headroomOf(a) - headroomOf(b) ||
    refusalsOf(b) - refusalsOf(a) ||
    requestsOf(b) - requestsOf(a) ||
    b.degraded - a.degraded
  );
}

/** The report's one sentence, about its most urgent rule. */
export function conclusionOf(rule: RuleReport | undefined): string {
  if (!rule || isIdle(rule)) return 'Not enough data: no requests were recorded in this period.';
  return rule.headroom ? ruleConclusionOf(rule) : `Not enough data to estimate capacity; ${ruleConclusionOf(rule)}`;
}
