import { groupBy } from '../../config/collections.ts';
import { mean } from '../../config/numbers.ts';
import { deleteFields, encodeRecord } from '../client/json-hash.ts';
import type { Store } from '../client/store.ts';
import { KEY } from '../keys.ts';
import { readApps } from './apps.ts';
import { machineId } from './machine.ts';
import { processIdOf, type Registry, readRegistry, register } from './registry.ts';

export interface Reading {
  value: number;
  /** When the value was measured, on Redis's clock. A reading that was not refreshed keeps its time. */
  atMs: number;
}

/** What one agent last reported. A signal is in `signals` or in `failures`, or does not apply to the node. */
export interface NodeSample {
  node: string;
  /** The host name, by which apps are matched to the node. */
  host?: string;
  machine?: string;
  process?: string;
  /** The configured name, when another daemon has it. */
  wanted?: string;
  atMs: number;
  startedAtMs: number;
  /** How many cores the node may use. */
  cores: number;
  signals: Record<string, Reading>;
  failures: Record<string, string>;
  /** The host name of the apps that are joined to the node. */
  appHost?: string;
  /** Set when `cpu` is that of the apps' container, and holds what the agent measured. */
  agent?: { cpu?: Reading };
  /** A host that runs apps and no agent: its only signals are `eventLoop` and perhaps `cpu`. */
  appsOnly?: true;
}

/** A node that has not reported for this long is shown as silent. */
export const SILENT_AFTER_MS = 3000;

export const isLive = ({ atMs }: NodeSample, nowMs: number): boolean => nowMs - atMs <= SILENT_AFTER_MS;

/** Each signal's mean and highest value over the nodes that report it. */
export function summarizeSignals(nodes: NodeSample[]): [signal: string, mean: number, highest: number][] {
  const readings = nodes.flatMap(({ signals }) => Object.entries(signals));
  return [...groupBy(readings, ([signal]) => signal)].map(([signal, group]) => {
    const values = group.map(([, { value }]) => value);
    return [signal, mean(values), Math.max(...values)];
  });
}

const SAMPLES: Registry<NodeSample> = {
  name: KEY.samples,
  kind: 'samples',
  keepMs: 30_000,
  isIntact: ({ startedAtMs, cores, signals, failures }) =>
    Number.isFinite(startedAtMs) &&
    cores > 0 &&
    Object.values(signals).every(({ value, atMs }) => Number.isFinite(value) && Number.isFinite(atMs)) &&
    Object.values(failures).every((failure) => typeof failure === 'string'),
};

export function writeSample(store: Store, sample: NodeSample): Promise<void> {
  return register(store, SAMPLES, sample.node, sample);
}

/** Writes one agent's samples. When an earlier daemon has its name, it takes the first free of `name#2`, `name#3`... */
export class SampleWriter {
  readonly #store: Store;
  readonly #name: string;
  readonly #machine = machineId();
  #rank = 1;

  constructor(store: Store, name: string) {
    this.#store = store;
    this.#name = name;
  }

  /** Resolves to the name that it used. */
  async write(readings: Omit<NodeSample, 'node'>): Promise<string> {
    const store = this.#store;
    for (let rank = 1; ; rank++) {
      const node = this.#nameOf(rank);
      const wanted = rank > 1 ? this.#name : undefined;
      const sample = { ...readings, node, wanted, process: processIdOf(store), machine: this.#machine };
      const args = [node, encodeRecord('samples', sample), SAMPLES.keepMs, SILENT_AFTER_MS];
      if (!(await store.run('control/write-sample', [store.key(KEY.samples)], args))) continue;
      if (rank < this.#rank) await this.remove();
      this.#rank = rank;
      return node;
    }
  }

  /** For a clean stop, so that the node does not show as silent. */
  remove(): Promise<void> {
    return deleteFields(this.#store, KEY.samples, [this.#nameOf(this.#rank)]);
  }

  #nameOf(rank: number): string {
    return rank > 1 ? `${this.#name}#${rank}` : this.#name;
  }
}

/** One node for each host whose apps report their event loop. It has the readings of its busiest app. */
async function readAppHosts(store: Store): Promise<Map<string, NodeSample>> {
  const hosts = new Map<string, NodeSample>();
  const apps = await readApps(store);
  for (const { host, machine, atMs, startedAtMs, eventLoop } of apps) {
    if (eventLoop === undefined || eventLoop < (hosts.get(host)?.signals.eventLoop?.value ?? 0)) continue;
    const signals = { eventLoop: { value: eventLoop, atMs } };
    hosts.set(host, {
      node: host,
      host,
      machine,
      atMs,
      startedAtMs,
      cores: 1,
      signals,
      failures: {},
      appsOnly: true,
    });
  }
  for (const { host, atMs, cpu, cores = 1 } of apps) {
    const node = hosts.get(host);
    if (!node || cpu === undefined || cpu < (node.signals.cpu?.value ?? 0)) continue;
    node.signals.cpu = { value: cpu, atMs };
    node.cores = cores;
    node.agent = {};
  }
  return hosts;
}

/**
 * Every node, silent ones included. Apps are joined to agents here and not by each agent, which would have every
 * agent read every app twice a second.
 */
export async function readNodes(store: Store, nowMs: number): Promise<NodeSample[]> {
  const [agents, appHosts] = await Promise.all([readRegistry(store, SAMPLES, nowMs), readAppHosts(store)]);
  const unjoined = new Map([...appHosts].sort(([a], [b]) => (a < b ? -1 : 1)));
  function join(agent: NodeSample, apps: NodeSample | undefined): boolean {
    if (!apps) return false;
    if (apps.signals.cpu) {
      agent.agent = { cpu: agent.signals.cpu };
      agent.cores = apps.cores;
      delete agent.failures.cpu;
    }
    Object.assign(agent.signals, apps.signals);
    agent.appHost = apps.host;
    unjoined.delete(apps.node);
    return true;
  }
  const alone = agents.filter(
    (agent) => !join(agent, appHosts.get(agent.host ?? agent.node) ?? appHosts.get(agent.node)),
  );
  // A daemon in a container beside its app has another host name. Each takes one, as a machine may run several pairs.
  const byMachine = groupBy(unjoined.values(), ({ machine }) => machine);
  for (const agent of alone.sort((a, b) => (a.node < b.node ? -1 : 1))) {
    if (agent.machine && isLive(agent, nowMs)) join(agent, byMachine.get(agent.machine)?.shift());
  }
  return [...agents, ...unjoined.values()];
}
