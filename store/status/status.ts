import { roughDuration } from '../../config/duration.ts';
import type { Rule } from '../../config/rule.ts';
import { someOf } from '../../config/terminal-text.ts';
import { upgradeWarning } from '../client/formats.ts';
import type { Store } from '../client/store.ts';
import { type LimitChange, recentChanges } from '../control/changes.ts';
import { readLeader } from '../control/election.ts';
import { type Capacity, type ControlRecord, readControlRecords, type Verdict } from '../control/records.ts';
import { readLimits } from '../counters/limits.ts';
import { noUsage, readLedgers, type Usage, usageBetween } from '../counters/usage.ts';
import { type NodeSample, readNodes, SILENT_AFTER_MS } from '../nodes/samples.ts';
import { backlogWarning } from '../persistence/backlog.ts';
import { attributeWarnings } from '../rules/attributes.ts';
import { type RuleFile, readRuleFiles } from '../rules/drift.ts';
import { followPolicy } from '../rules/policy.ts';
import { unendedWarning } from '../rules/unended.ts';
import { readDenied } from '../traffic/denied.ts';
import { clusterWarning } from './cluster.ts';
import { evictionWarning, writeWarning } from './redis-health.ts';

export interface NodeStatus {
  id: string;
  ageMs: number;
  silent: boolean;
  appsOnly: boolean;
  cores: number;
  signals: Record<string, number>;
  signalAgesMs: Record<string, number>;
  failures: Record<string, string>;
  rulesDiffer: boolean;
}

/** Rates are in cost a second; `min`, `max` and `computed` are in cost per window. */
export interface AdaptiveStatus {
  strategy: string;
  min: number;
  max: number;
  /** How long ago the leader last computed the limit or, if none has, the rule was published. */
  ageMs: number;
  /** The strategy's own limit, which a pin overrides. */
  computed?: number;
  binding?: string;
  capacity?: Capacity;
  inputs: Verdict['inputs'];
  routes?: Verdict['routes'];
  demandPerSecond?: number;
  servedPerSecond?: number;
}

export interface RuleStatus {
  name: string;
  limit: number;
  reason: string;
  windowMs: number;
  per: string[];
  algorithm: Rule['algorithm'];
  calendar?: Rule['calendar'];
  unit?: string;
  shadow: boolean;
  /** Running totals, which restart when Redis is emptied. */
  usage: Usage;
  pinnedUntilMs?: number;
  adaptive?: AdaptiveStatus;
}

/** The whole service, the same from every node. Times are on Redis's clock. */
export interface Status {
  namespace: string;
  atMs: number;
  leader: string | null;
  nodes: NodeStatus[];
  rules: RuleStatus[];
  /** The running total of requests that `deny` has refused. */
  denied: number;
  /** Newest first. */
  changes: LimitChange[];
  warnings: string[];
}

const RECENT_CHANGES = 20;
export const STALE_AFTER_MS = 3000;

function nodeStatus(sample: NodeSample, nowMs: number, drifted: RuleFile[]): NodeStatus {
  const readings = Object.entries(sample.signals);
  const age = (atMs: number): number => Math.max(0, Math.round(nowMs - atMs));
  return {
    id: sample.node,
    ageMs: age(sample.atMs),
    silent: age(sample.atMs) > SILENT_AFTER_MS,
    appsOnly: sample.appsOnly === true,
    cores: sample.cores,
    signals: Object.fromEntries(readings.map(([name, { value }]) => [name, value])),
    signalAgesMs: Object.fromEntries(readings.map(([name, { atMs }]) => [name, age(atMs)])),
    failures: sample.failures,
    rulesDiffer: drifted.some(({ process, node }) => (process ? process === sample.process : node === sample.node)),
  };
}

function adaptiveStatus(rule: Rule, record: ControlRecord | undefined, ageMs: number): AdaptiveStatus | undefined {
  if (!rule.adaptive) return undefined;
  const { strategy, min, max } = rule.adaptive;
  if (!record) return { strategy, min, max, ageMs, inputs: [] };
  const { limit: computed, binding, capacity, inputs, routes, demandPerSecond, servedPerSecond } = record;
  return { strategy, min, max, ageMs, computed, binding, capacity, inputs, routes, demandPerSecond, servedPerSecond };
}

function reasonOf(rule: Rule, record: ControlRecord | undefined, pinnedForMs: number | undefined): string {
  if (pinnedForMs !== undefined) return `Pinned by an operator for another ${roughDuration(pinnedForMs)}`;
  if (!rule.adaptive) return 'Set in the configuration';
  return record?.reason ?? 'No controller has computed this limit yet';
}

function warningsOf({ leader, nodes, rules }: Pick<Status, 'leader' | 'nodes' | 'rules'>): string[] {
  const warnings: string[] = [];
  if (leader === null) warnings.push('No controller leads, so adaptive limits hold. Start one with `headgate run`.');
  const stale = rules.filter(({ adaptive }) => adaptive && adaptive.ageMs > STALE_AFTER_MS);
  if (stale.length > 0) {
    const ageMs = Math.max(...stale.map(({ adaptive }) => adaptive?.ageMs ?? 0));
    warnings.push(`Stale limits, last computed ${roughDuration(ageMs)} ago: ${someOf(stale.map(({ name }) => name))}.`);
  }
  const silent = nodes.filter((node) => node.silent).map(({ id }) => id);
  if (silent.length > 0) warnings.push(`Silent nodes: ${someOf(silent)}.`);
  const failures = nodes.flatMap(({ id, failures }) => Object.entries(failures).map((entry) => [id, ...entry]));
  for (const signal of new Set(failures.map(([, name]) => name))) {
    const where = failures.filter(([, name]) => name === signal);
    warnings.push(`Signal ${signal} cannot be read on ${someOf(where.map(([id]) => `${id}`))}: ${where[0]?.[2]}`);
  }
  return warnings;
}

export async function readStatus(store: Store): Promise<Status> {
  const [atMs, published] = await Promise.all([store.now(), followPolicy(store)]);
  const inForce = published?.policy.rules ?? [];
  const [leadership, samples, files, records, limits, ledgers, denied, changes, ...problems] = await Promise.all([
    readLeader(store),
    readNodes(store, atMs),
    readRuleFiles(store, atMs),
    readControlRecords(store),
    readLimits(store, inForce),
    readLedgers(store, inForce),
    readDenied(store),
    recentChanges(store, RECENT_CHANGES),
    writeWarning(store),
    attributeWarnings(store, inForce),
    unendedWarning(store, inForce, atMs),
    evictionWarning(store),
    clusterWarning(store),
    backlogWarning(store, atMs),
  ]);
  const drifted = files.filter(({ differs }) => differs);
  const totals = usageBetween([], ledgers);
  const leader = leadership?.node ?? null;
  const nodes = samples.map((sample) => nodeStatus(sample, atMs, drifted)).sort((a, b) => (a.id < b.id ? -1 : 1));
  const rules = inForce.map((rule): RuleStatus => {
    const { name, windowMs, per, algorithm, calendar, unit, shadow } = rule;
    const { limit, pinnedUntilMs } = limits.get(name) ?? { limit: rule.limit };
    const record = records.get(name);
    const reason = reasonOf(rule, record, pinnedUntilMs && pinnedUntilMs - atMs);
    const adaptive = adaptiveStatus(rule, record, Math.max(0, atMs - ((record ?? published)?.atMs ?? atMs)));
    const usage = totals.get(name) ?? noUsage();
    return { name, limit, reason, windowMs, per, algorithm, calendar, unit, shadow, usage, pinnedUntilMs, adaptive };
  });

  const warnings = warningsOf({ leader, nodes, rules });
  if (!published)
    warnings.unshift('No rules are in force. A daemon publishes those under "rules" in its file when it starts.');
  else if (drifted.length > 0) {
    const where = someOf(drifted.map(({ node }) => node).sort());
    warnings.push(
      `The rules in force, published by ${published.node}, differ from the file on ${where}. ` +
        'There, `headgate rules diff file` shows how.',
    );
  }
  const shared = [...new Set(samples.flatMap(({ wanted }) => wanted ?? []))];
  if (shared.length > 0) warnings.push(`More than one daemon is named ${someOf(shared)}. Give each its own "node".`);
  warnings.push(...[...problems, upgradeWarning(store)].flatMap((warning) => warning ?? []));
  return { namespace: store.namespace, atMs, leader, nodes, rules, denied, changes, warnings };
}
