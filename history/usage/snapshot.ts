import { parseIntact } from '../../store/client/json-hash.ts';
import type { Store } from '../../store/client/store.ts';
import { type ControlRecord, readControlRecords } from '../../store/control/records.ts';
import { readLimits } from '../../store/counters/limits.ts';
import { type Ledger, readLedgers, USAGE_FIELDS } from '../../store/counters/usage.ts';
import { KEY } from '../../store/keys.ts';
import { isLive, type NodeSample, readNodes, summarizeSignals } from '../../store/nodes/samples.ts';
import { followPolicy } from '../../store/rules/policy.ts';
import { isReliable } from '../estimate.ts';
import { SCOPES, type Scope } from '../sql/schema.ts';
import { routeSamples } from './route-samples.ts';

const FORMAT = 1;

export type Sample = [scope: Scope, subject: string, name: string, value: number];

/** Running totals, not differences: a snapshot that is lost, skipped or seen twice cannot change a count. */
export interface Snapshot {
  format: typeof FORMAT;
  /** The totals were read between these two times. */
  readFromMs: number;
  atMs: number;
  ledgers: Ledger[];
  /** The Redis process that held each partition. */
  servers?: string[];
  samples: Sample[];
}

export async function readLiveNodes(store: Store, nowMs: number): Promise<NodeSample[]> {
  return (await readNodes(store, nowMs)).filter((node) => isLive(node, nowMs));
}

function nodeSamples(nodes: NodeSample[]): Sample[] {
  const samples: Sample[] = [['service', '', 'nodes', nodes.length]];
  for (const { node, signals } of nodes) {
    for (const [signal, { value }] of Object.entries(signals)) samples.push(['node', node, signal, value]);
  }
  for (const [signal, mean, highest] of summarizeSignals(nodes)) {
    samples.push(['service', signal, 'mean', mean], ['service', signal, 'highest', highest]);
  }
  return samples;
}

function capacitySamples({ rule, capacity, binding }: ControlRecord): Sample[] {
  if (!capacity || !isReliable(capacity)) return [];
  return [
    ['rule', rule, 'capacity', capacity.perSecond],
    ['rule', rule, `unitCost:${binding}`, capacity.unitCost ?? Number.NaN],
  ];
}

export async function takeSnapshot(store: Store): Promise<Snapshot> {
  const readFromMs = await store.now();
  const serverOf = (partition: number) => store.run<string>('server-id', [store.keyIn(partition, KEY.ledgers)], []);
  const [ledgers, servers] = await Promise.all([readLedgers(store), Promise.all(store.partitions.map(serverOf))]);
  const atMs = await store.now();

  const rules = (await followPolicy(store))?.policy.rules ?? [];
  const charted = rules.filter((rule) => rule.adaptive || rule.per.length === 0);
  const [nodes, records, limits] = await Promise.all([
    readLiveNodes(store, atMs),
    readControlRecords(store),
    readLimits(store, charted),
  ]);
  const samples = [
    ...nodeSamples(nodes),
    ...[...records.values()].flatMap(capacitySamples),
    ...[...records.values()].flatMap(routeSamples),
    ...charted.map(({ name, limit, windowMs }): Sample => {
      return ['rule', name, 'limit', ((limits.get(name)?.limit ?? limit) * 1000) / windowMs];
    }),
  ];
  return {
    format: FORMAT,
    readFromMs,
    atMs,
    ledgers: ledgers.filter(isValidLedger),
    servers,
    samples: samples.filter(isValidSample),
  };
}

// Beyond these bounds, sums would overflow their columns and no save could succeed again.
const isValidLedger = ({ id, rule, usage }: Ledger): boolean =>
  typeof id === 'string' &&
  typeof rule === 'string' &&
  USAGE_FIELDS.every((field) =>
    field.endsWith('Cost') ? usage[field] >= 0 && usage[field] < 1e100 : Number.isSafeInteger(usage[field]),
  );

const isValidSample = ([scope, subject, name, value]: Sample): boolean =>
  SCOPES.includes(scope) &&
  typeof subject === 'string' &&
  typeof name === 'string' &&
  Number.isFinite(value) &&
  Math.abs(value) < 1e100;

/** Undefined when it is damaged, or in a later version's format. */
export function parseSnapshot(json: string): Snapshot | undefined {
  return parseIntact<Snapshot>(
    json,
    ({ format, readFromMs, atMs, ledgers, samples }) =>
      format === FORMAT &&
      [readFromMs, atMs].every(Number.isSafeInteger) &&
      ledgers.every(isValidLedger) &&
      samples.every(isValidSample),
  );
}
