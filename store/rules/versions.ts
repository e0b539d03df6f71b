// Reads and changes the versions of the rules in Redis. lua/rules/stored.lua has the layout.
import { HeadgateError } from '../../config/errors.ts';
import { redactPolicy } from '../../config/redact-policy.ts';
import type { Policy } from '../../config/rule.ts';
import { isNewerFormat, upgradeWarning } from '../client/formats.ts';
import { parseIntact } from '../client/json-hash.ts';
import type { Store } from '../client/store.ts';
import { FORMAT, KEY } from '../keys.ts';
import { hasLegacyProcesses } from '../nodes/legacy.ts';
import { legacyCopyOf } from './legacy-copy.ts';
import { append, type Cause, digestOf, merge, type Publication, type RuleVersion, trim } from './version-list.ts';

/** The rules as Redis held them at `nowMs`. */
export interface StoredRules {
  nowMs: number;
  revision: string;
  /** When the rules were last written; 0 when they are missing or damaged. */
  writtenAtMs: number;
  versions: RuleVersion[];
  /** The copy for release 0.1, which its daemons overwrite with their own file. `inClear` is set if it has secrets. */
  copy?: Publication & { inClear?: Policy };
}

export interface Change {
  /** Versions known from elsewhere, to put back if Redis has lost them. */
  remembered?: RuleVersion[];
  /** Secret values are stored as digests. The rules as written serve only release 0.1, which cannot match those. */
  asWritten?: Policy;
  publish?(versions: RuleVersion[]): { policy: Policy; by: string; cause: Cause } | undefined;
}

type Reply = [nowMs: number, format: number, ...rest: [] | [string, number, string, number, string, string, number]];

const STARTING_MS = 5000;

export const ruleKeys = (store: Store): string[] => [store.key(KEY.rules), store.key(KEY.policy)];

const isIntact = (versions: RuleVersion[]): boolean =>
  Array.isArray(versions.at(-1)?.policy?.rules) &&
  versions.every(({ number, atMs, digest }) => Number.isFinite(number + atMs) && typeof digest === 'string');

function publicationOf(asWritten: Policy, by: string, cause: Cause, atMs: number): Publication & { policy: Policy } {
  const policy = redactPolicy(asWritten);
  return { digest: digestOf(policy), by, atMs, cause, policy };
}

/** Undefined when the rules are in a newer format. `known` saves reading the same again, unless `verify` finds damage. */
export async function readStoredRules(
  store: Store,
  known?: StoredRules,
  verify = false,
): Promise<StoredRules | undefined> {
  const args = [known?.revision ?? '', verify ? 'verify' : ''];
  const [nowMs, format, ...rest] = await store.run<Reply>('rules/read-versions', ruleKeys(store), args);
  if (isNewerFormat(store, 'rules', format)) return undefined;
  if (rest.length === 0) return known && { ...known, nowMs };
  const [revision, writtenAtMs, json, copyAtMs, node, copyJson, inForce] = rest;
  const stored: StoredRules = { nowMs, revision, writtenAtMs, versions: parseIntact(json, isIntact) ?? [] };
  const asWritten = parseIntact<Policy>(copyJson, ({ rules }) => Array.isArray(rules));
  if (!asWritten) return stored;
  const copy = publicationOf(asWritten, node, inForce ? 'reload' : 'legacy', copyAtMs);
  return { ...stored, copy: { ...copy, inClear: digestOf(asWritten) === copy.digest ? undefined : asWritten } };
}

/** The stored and remembered versions, followed by what a daemon of release 0.1 has written since, if acceptable. */
function versionsOf({ versions, writtenAtMs, copy }: StoredRules, remembered: RuleVersion[] = []): RuleVersion[] {
  const merged = merge(versions, remembered);
  const last = merged.at(-1);
  if (!copy || (last && copy.atMs < Math.max(writtenAtMs, last.atMs))) return merged;
  if (last?.policy && digestOf(legacyCopyOf(last.policy)) === copy.digest) return merged;
  const { inClear: _, ...publication } = copy;
  return append(merged, publication);
}

async function readOrThrow(store: Store): Promise<StoredRules> {
  const stored = await readStoredRules(store);
  if (stored) return stored;
  throw new HeadgateError('HEADGATE_UPGRADE', `${upgradeWarning(store)}`);
}

/** Oldest first. Empty when Redis has none, or has them in a newer format. */
export async function readVersions(store: Store): Promise<RuleVersion[]> {
  const stored = await readStoredRules(store);
  return stored ? versionsOf(stored) : [];
}

const idsOf = (versions: RuleVersion[]): string =>
  versions.map(({ number, atMs, digest }) => `${number} ${atMs} ${digest}`).join();

/** The copy of `inForce` with its secret values in clear, if those are at hand and a process of release 0.1 runs. */
async function secretsFor(
  store: Store,
  { copy, writtenAtMs, nowMs }: StoredRules,
  inForce: Policy,
  asWritten: Policy | undefined,
): Promise<Policy | undefined> {
  const wanted = digestOf(legacyCopyOf(inForce));
  const inClear = [copy?.inClear, asWritten && legacyCopyOf(asWritten)].find(
    (each) => each && digestOf(each) !== wanted && digestOf(redactPolicy(each)) === wanted,
  );
  // A daemon publishes a moment before its first heartbeat.
  const justWrote = copy && copy.atMs >= writtenAtMs && nowMs - copy.atMs < STARTING_MS;
  return inClear && (justWrote || (await hasLegacyProcesses(store))) ? inClear : undefined;
}

/** Applies a change, again if another process writes first. Resolves to what Redis then holds. */
export async function changeRules(store: Store, change: Change, known?: StoredRules): Promise<StoredRules> {
  for (let stored = known ?? (await readOrThrow(store)); ; stored = await readOrThrow(store)) {
    const before = versionsOf(stored, change.remembered);
    const next = change.publish?.(before);
    const versions = trim(
      next ? append(before, publicationOf(next.policy, next.by, next.cause, stored.nowMs)) : before,
    );
    const last = versions.at(-1);
    if (!last?.policy) return stored;

    const { copy, writtenAtMs } = stored;
    const inClear = await secretsFor(store, stored, last.policy, change.asWritten);
    const copyIsRight = copy && copy.atMs < writtenAtMs && !copy.inClear === !inClear;
    if (copyIsRight && idsOf(versions) === idsOf(stored.versions)) return stored;

    const atMs = Math.max(last.atMs, writtenAtMs + 2, (copy?.atMs ?? 0) + 1);
    const texts = [last.policy, versions, inClear ?? legacyCopyOf(last.policy)];
    const args = [stored.revision, FORMAT.rules, atMs, last.by, ...texts.map((each) => JSON.stringify(each))];
    if (await store.run('rules/write', ruleKeys(store), args)) return readOrThrow(store);
  }
}

/** Puts back versions that Redis may have lost. Safe at any time. */
export async function restoreVersions(store: Store, remembered: RuleVersion[]): Promise<void> {
  const stored = await readStoredRules(store);
  if (stored) await changeRules(store, { remembered }, stored);
}
