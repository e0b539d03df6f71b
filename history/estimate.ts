import type { Capacity, ControlRecord } from '../store/control/records.ts';
import type { Estimate } from './sql/state.ts';

export const MIN_EVIDENCE = 200;
const MAX_SPREAD = 3;

/** True when an estimate of capacity has enough samples, and a narrow enough range, to plan with. */
export function isReliable({ low, high, evidence }: Capacity): boolean {
  return evidence >= MIN_EVIDENCE && low > 0 && high > 0 && high <= low * MAX_SPREAD;
}

/** The record's estimate of capacity, if it is good enough to plan with. */
export function estimateOf(
  { rule, atMs, capacity, binding, inputs }: ControlRecord,
  nodes: number,
): Estimate | undefined {
  if (!capacity || !isReliable(capacity)) return undefined;
  const { perSecond, low, high, evidence } = capacity;
  const target = inputs.find(({ signal }) => signal === binding)?.target ?? null;
  return { rule, perSecond, low, high, evidence, atMs, nodes, signal: binding ?? null, target };
}
