// How much a rule's counter holds at once.
import type { Rule } from './rule.ts';

/** A counter holds `max(floor, limit × ratio)`, which lets Redis derive it from a live limit. */
export interface Burst {
  floor: number;
  ratio: number;
}

const DEFAULT_BURST_MS = 50;
// Poisson arrivals at half the limit overrun a bucket of this size about once in 10,000 requests.
const MIN_BURST = 8;
// With `fair`, a tenant that gets half of this ahead of the others is held back. Chance alone must seldom do that.
const MIN_FAIR_BURST = 12;

/** The burst is divided into equal steps: one for each priority class, and twice that with `fair`. */
export function burstStepsOf(rule: Rule): number {
  return Math.max(1, rule.priorities.length) * (rule.fair === undefined ? 1 : 2);
}

/** True when the burst is a fraction of a second's worth that Headgate chose, not the operator. */
export function hasDefaultBurst(rule: Rule): boolean {
  return rule.algorithm === 'token-bucket' && rule.burst === undefined && !!rule.adaptive && rule.per.length === 0;
}

export function burstOf(rule: Rule): Burst {
  if (rule.burst !== undefined) return { floor: rule.burst, ratio: 0 };
  if (!hasDefaultBurst(rule)) return { floor: 0, ratio: 1 };
  const steps = burstStepsOf(rule);
  const floor = rule.fair === undefined ? MIN_BURST : MIN_FAIR_BURST;
  return { floor: floor * steps, ratio: (DEFAULT_BURST_MS * steps) / rule.windowMs };
}
