// Turns the nodes' reports into one level for each signal. Rules share this work within a tick.
import { type NodeSample, type Reading, SILENT_AFTER_MS } from '../../store/samples.ts';

/** A reading this much older than the newest is left over, as on a node that gets no traffic to measure. */
const LEFT_OVER_MS = 20_000;
/** For this long, the load on a node that joined a running service may be its start-up work. */
const STARTING_MS = 60_000;
/** Nodes that start this close to the oldest one came up with it. */
const TOGETHER_MS = 5000;

interface Survey {
  /** Highest first. */
  readings: Reading[];
  highestStarting: number;
  /** Why the readings are incomplete. */
  gap?: string;
}

export interface Level {
  /** Absent when no node has a reading. */
  reading?: Reading;
  highest?: number;
  /** How many nodes have one. */
  nodeCount: number;
  /** Set when a node that should count does not, so that the level may be too low. */
  gap?: string;
}

const surveys = new WeakMap<NodeSample[], { nowMs: number; bySignal: Map<string, Survey> }>();

export function liveNodes(nodes: NodeSample[], nowMs: number): NodeSample[] {
  return nodes.filter((node) => nowMs - node.atMs <= SILENT_AFTER_MS);
}

function survey(nodes: NodeSample[], nowMs: number, signal: string): Survey {
  const result: Survey = { readings: [], highestStarting: -Infinity };
  const reporting: [NodeSample, Reading][] = [];
  for (const node of nodes) {
    const failed = Object.hasOwn(node.failures, signal);
    if (!failed && !Object.hasOwn(node.signals, signal)) continue;
    const reading = node.signals[signal];
    if (nowMs - node.atMs > SILENT_AFTER_MS) result.gap ??= `${node.node} is silent`;
    else if (failed || !reading || !Number.isFinite(reading.value)) result.gap ??= `${node.node} cannot read ${signal}`;
    else reporting.push([node, reading]);
  }
  const oldestMs = reporting.reduce((least, [node]) => Math.min(least, node.startedAtMs), Infinity);
  const newestMs = reporting.reduce((most, [, reading]) => Math.max(most, reading.atMs), -Infinity);
  for (const [{ startedAtMs }, reading] of reporting) {
    const starting = nowMs - startedAtMs < STARTING_MS && startedAtMs - oldestMs > TOGETHER_MS;
    if (starting) result.highestStarting = Math.max(result.highestStarting, reading.value);
    else if (newestMs - reading.atMs <= LEFT_OVER_MS) result.readings.push(reading);
  }
  result.readings.sort((a, b) => b.value - a.value);
  return result;
}

function sharedSurvey(nodes: NodeSample[], nowMs: number, signal: string): Survey {
  let cached = surveys.get(nodes);
  if (cached?.nowMs !== nowMs) {
    cached = { nowMs, bySignal: new Map() };
    surveys.set(nodes, cached);
  }
  const found = cached.bySignal.get(signal) ?? survey(nodes, nowMs, signal);
  cached.bySignal.set(signal, found);
  return found;
}

/**
 * The mean over the hottest nodes: those within `spread` of the highest. The mean of all would hide a slow node, and
 * the highest alone would follow the noise. A node that is starting does not count, but while it is the hottest it
 * leaves a gap.
 */
export function levelOf(nodes: NodeSample[], nowMs: number, signal: string, spread: number): Level {
  const { readings, highestStarting, gap } = sharedSurvey(nodes, nowMs, signal);
  const highest = readings[0]?.value;
  if (highest === undefined) return { nodeCount: 0, gap };
  let count = 0;
  let sum = 0;
  let ageMs = 0;
  for (const { value, atMs } of readings) {
    if (value < highest - spread) break;
    count += 1;
    sum += value;
    ageMs += Math.max(0, nowMs - atMs);
  }
  return {
    reading: { value: Math.max(0, sum / count), atMs: nowMs - ageMs / count },
    highest,
    nodeCount: readings.length,
    gap: gap ?? (highestStarting > highest + spread ? 'a node is still starting' : undefined),
  };
}
