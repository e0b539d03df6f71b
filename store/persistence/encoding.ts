// How counters travel between the scripts that save, restore or move them and their callers.

import { PatternTable } from '../../config/patterns/pattern-table.ts';
import { DEFAULT_IDENTITY, type Rule } from '../../config/rule.ts';
import { isDigest, trustedDigest } from '../../config/secrets.ts';
import { hashOf } from '../counters/counter-key.ts';
import { requestFor } from '../counters/request.ts';
import type { RuleCounters, Shard } from '../counters/rule-counters.ts';

export interface SavedCounter {
  key: Buffer;
  shard: number;
  /** Only the rule's algorithm reads these. Empty after a reset. */
  state: Buffer;
}

const overrideTables = new WeakMap<Rule, PatternTable<number>>();

/** The limit that the key has of its own, as far as the key tells: a long key is cut, and a digest matches no glob. */
export function overrideOf(rule: Rule, key: string): number | undefined {
  const [attribute] = rule.per;
  if (attribute === undefined || rule.overrides.length === 0) return undefined;
  let table = overrideTables.get(rule);
  if (!table) {
    const secretAttributes = rule.overrides.some(([pattern]) => pattern.includes('sha256:')) ? [attribute] : [];
    table = new PatternTable(attribute, rule.overrides, { ...DEFAULT_IDENTITY, secretAttributes });
    overrideTables.set(rule, table);
  }
  const value: string | undefined = key.startsWith('[')
    ? (JSON.parse(/^\[("(?:[^"\\]|\\.)*")/.exec(key)?.[1] ?? 'null') ?? undefined)
    : key;
  if (value === undefined) return undefined;
  return table.get(rule.secrets?.includes(attribute) && isDigest(value) ? trustedDigest(value) : value);
}

/** Reads keys and states, each after its length. Leaves out counters that a change of `shards` has stranded here. */
export function decodeCounters(
  bytes: Buffer,
  ledger: RuleCounters,
  partition: number,
): (SavedCounter & { index: number })[] {
  const counters: (SavedCounter & { index: number })[] = [];
  for (let at = 0, index = 0; at < bytes.length; index++) {
    const keyEnd = at + 1 + bytes.readUInt8(at);
    const key = bytes.subarray(at + 1, keyEnd);
    at = keyEnd + 4 + bytes.readUInt32LE(keyEnd);
    const hash = hashOf(key.toString());
    const shard = ledger.shards.findIndex(({ number }) => ledger.partitionOf(hash, number) === partition);
    if (shard >= 0) counters.push({ key, shard, state: bytes.subarray(keyEnd + 4, at), index });
  }
  return counters;
}

/** A request that names these counters of one partition, and their states in its order, each after its length. */
export function encodeCounters(ledger: RuleCounters, counters: SavedCounter[]): [request: Buffer, states: Buffer] {
  // A rule's shards each have a partition of their own.
  const shard = ledger.shards[counters[0]?.shard ?? 0] as Shard;
  const named = counters.map(({ key: bytes, state }) => {
    const key = bytes.toString();
    return { key, hash: hashOf(key), ownLimit: overrideOf(ledger.rule, key), wanted: 0, number: 0, state };
  });
  const request = requestFor(shard, named);
  named.sort((a, b) => a.number - b.number);
  const states = Buffer.allocUnsafe(named.reduce((size, { state }) => size + 4 + state.length, 0));
  let at = 0;
  for (const { state } of named) {
    at = states.writeUInt32LE(state.length, at);
    at += state.copy(states, at);
  }
  return [request, states];
}
