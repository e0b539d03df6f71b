import type { Rule } from '../../config/rule.ts';
import { BUILT_IN_SIGNALS } from '../../config/settings.ts';
import type { Capacity, ControlRecord } from '../../store/control.ts';

const MIN_EVIDENCE = 200;
const MAX_SPREAD = 3;

export interface Estimate extends Capacity {
  atMs: number;
  /** The nodes that it was measured on. */
  nodes: number;
  signal: string | null;
  target: number | null;
  /** False when the signal is not a node's own, so that more nodes may not raise the capacity. */
  scalesWithNodes: boolean;
}

/** True when an estimate rests on enough, and is narrow enough, to plan with. */
export function isFirm({ low, high, evidence }: Capacity): boolean {
  return evidence >= MIN_EVIDENCE && low > 0 && high > 0 && high <= low * MAX_SPREAD;
}

/** The controller's last estimate if it is firm, else why there is none. */
export function estimateOf(
  rule: Rule | undefined,
  record: ControlRecord | undefined,
  nodes: number,
): Estimate | string {
  if (!rule) return 'not measured: the rule is not among those in force';
  if (rule.adaptive?.strategy !== 'capacity') return 'not measured: the rule has no adaptive targets';
  if (!record?.capacity) return 'not enough data: traffic has not yet shown what a request costs';
  const { perSecond, low, high, evidence } = record.capacity;
  if (evidence < MIN_EVIDENCE) return `not enough data: only ${Math.round(evidence)} requests have been measured`;
  if (!isFirm(record.capacity)) return 'not enough data: the measurements still vary too much';
  const signal = record.binding ?? null;
  return {
    perSecond,
    low,
    high,
    evidence,
    atMs: record.atMs,
    nodes,
    signal,
    target: record.inputs.find((input) => input.signal === signal)?.target ?? null,
    scalesWithNodes: BUILT_IN_SIGNALS.some((name) => name === signal),
  };
}

export interface NodesNeeded {
  times: number;
  perSecond: number;
  nodes: number;
}

/** Enough nodes like today's to carry each multiple of `peakPerSecond` while one of them is lost. */
export function nodesNeeded(estimate: Estimate, peakPerSecond: number, multiples: number[]): NodesNeeded[] {
  if (!(estimate.nodes > 0 && peakPerSecond > 0)) return [];
  return multiples.map((times) => {
    const perSecond = times * peakPerSecond;
    return { times, perSecond, nodes: Math.ceil((perSecond * estimate.nodes) / estimate.perSecond) + 1 };
  });
}
