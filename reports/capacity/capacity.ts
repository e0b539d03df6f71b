import type { Rule } from '../../config/rule.ts';
import { BUILT_IN_SIGNALS } from '../../config/settings.ts';
import { MIN_EVIDENCE } from '../../history/estimate.ts';
import type { Estimate, State } from '../../history/sql/state.ts';

export interface ReportedCapacity extends Omit<Estimate, 'rule'> {
  /** False when the signal is not a node's own, so that more nodes may not raise the capacity. */
  scalesWithNodes: boolean;
}

/** A rule's last reliable estimate if it was made after `fromMs`, else why there is none. */
export function capacityOf(
  rule: Rule | undefined,
  learned: State['learned'] | undefined,
  fromMs: number,
): ReportedCapacity | string {
  if (!rule) return 'not measured: the rule is not among those in force';
  if (rule.adaptive?.strategy !== 'capacity') return 'not measured: the rule has no adaptive targets';
  const estimate = learned?.estimates?.find((each) => each.rule === rule.name && each.atMs >= fromMs);
  if (estimate) {
    const { rule: _, ...rest } = estimate;
    return { ...rest, scalesWithNodes: BUILT_IN_SIGNALS.some((name) => name === estimate.signal) };
  }
  const capacity = learned?.records.find((each) => each.rule === rule.name && each.atMs >= fromMs)?.capacity;
  if (!capacity) return 'not enough data: traffic has not yet shown what a request costs';
  if (capacity.evidence >= MIN_EVIDENCE) return 'not enough data: the measurements still vary too much';
  return `not enough data: only ${Math.round(capacity.evidence)} requests have been measured`;
}

export interface NodesNeeded {
  times: number;
  perSecond: number;
  nodes: number;
}

/** Enough nodes like today's to carry each multiple of `peakPerSecond` while one of them is lost. */
export function nodesNeeded(estimate: ReportedCapacity, peakPerSecond: number, multiples: number[]): NodesNeeded[] {
  if (!(estimate.nodes > 0 && peakPerSecond > 0)) return [];
  return multiples.map((times) => {
    const perSecond = times * peakPerSecond;
    return { times, perSecond, nodes: Math.ceil((perSecond * estimate.nodes) / estimate.perSecond) + 1 };
  });
}
