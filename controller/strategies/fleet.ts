// What the nodes' reports say about one signal. Rules share this work within a tick.
import type { NodeSample } from '../../store/samples.ts';

/** A node that has not reported for this long is silent. */
const SILENT_AFTER_MS = 2000;

export function liveNodes(nodes: NodeSample[], nowMs: number): NodeSample[] {
  return nodes.filter((node) => nowMs - node.atMs <= SILENT_AFTER_MS);
}

export function highest(nodes: NodeSample[], signal: string, nowMs: number): number | undefined {
  const values = liveNodes(nodes, nowMs).flatMap((node) => node.signals[signal]?.value ?? []);
  return values.length === 0 ? undefined : Math.max(...values);
}
