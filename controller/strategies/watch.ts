// Follows one targeted signal from tick to tick: decides what is a new reading, hands it to the law that suits the
// signal, and keeps missing data from raising the ceiling.
import { BUILT_IN_SIGNALS, CONTROL_PERIOD_MS } from '../../config/settings.ts';
import type { Reading } from '../../store/samples.ts';
import { type CostModel, followCostModel, startCostModel } from './cost-model.ts';
import { levelOf } from './fleet.ts';
import { fieldOf, recall } from './memory.ts';
import { type Observation, type Proposal, SLOW_MS } from './observation.ts';
import { followSearch, type Search, startSearch } from './search.ts';
import type { Tick } from './strategy.ts';
import type { Traffic } from './traffic.ts';

interface WatchMemory {
  law: CostModel | Search;
  /** The last reading that was used; `atMs` is 0 before the first. */
  last: Reading;
  /** The ceiling when no data was last missing. */
  trusted: number;
  /** Set once a reading has been too high for a share. */
  unbounded: boolean;
  gathering: boolean;
}

export interface Watch {
  signal: string;
  target: number;
  value?: number;
  proposal: Proposal;
  /** The rate that this signal allows now; absent when the signal does not apply. */
  rate?: number;
  /** What is missing, when that is what keeps the rate from rising. */
  gap?: string;
  memory: WatchMemory;
}

const NEVER: Reading = { value: 0, atMs: 0 };
const MOST_SHARE = 1.1;
const BUSY_SHARES = ['cpu', 'eventLoop'];
/** An exporter may serve one value for this long, however often it is scraped. */
const SLOWEST_REFRESH_MS = 16_000;
/** A built-in signal that no node has had for this long does not apply. */
const ABSENT_AFTER_MS = 10_000;
/** Nodes within this share of the target of each other count as equally hot. */
const SPREAD = 0.15;

function isBuiltIn(signal: string): boolean {
  return (BUILT_IN_SIGNALS as readonly string[]).includes(signal);
}

/** One of the user's own signals passes for a busy share if its target suits one, until a reading proves otherwise. */
function isBusyShare(signal: string, target: number, unbounded: boolean): boolean {
  return isBuiltIn(signal) ? BUSY_SHARES.includes(signal) : target >= 0.5 && target < 1 && !unbounded;
}

/** A count, or a quantile inside one bucket, repeats by chance. A long fraction repeats only from a cache. */
function isRound(value: number): boolean {
  return Math.abs(Number(value.toPrecision(6)) - value) <= 1e-12 * Math.abs(value);
}

function isNew(signal: string, reading: Reading, last: Reading, mayRepeat: boolean): boolean {
  const sinceMs = reading.atMs - last.atMs;
  const repeated = reading.value === last.value && !mayRepeat && !isBuiltIn(signal);
  return sinceMs >= (repeated ? SLOWEST_REFRESH_MS : CONTROL_PERIOD_MS / 2);
}

/** Nodes that serve few requests in a period differ by chance alone. */
function spreadOf(target: number, ceiling: number, nodeCount: number): number {
  const eachServes = (ceiling * CONTROL_PERIOD_MS) / 1000 / Math.max(1, nodeCount);
  return target * Math.max(SPREAD, Math.min(1, 1.5 / Math.sqrt(eachServes)));
}

export function watchSignal(tick: Tick, traffic: Traffic, signal: string, target: number, remembered: unknown): Watch {
  const { rule, nodes, nowMs } = tick;
  const startRate = (Math.max(rule.limit, rule.adaptive.min, 1) * 1000) / rule.windowMs;
  const memory = fieldOf(remembered, signal);
  let trusted = recall(memory, 'trusted', startRate);
  let last = recall(memory, 'last', NEVER);
  if (last.atMs > nowMs) last = NEVER;

  const {
    reading,
    highest = 0,
    nodeCount,
    gap,
  } = levelOf(nodes, nowMs, signal, spreadOf(target, trusted, nodes.length));
  const unbounded = recall(memory, 'unbounded', false) || (reading?.value ?? 0) > MOST_SHARE;
  const busyShare = isBusyShare(signal, target, unbounded);
  let law = recall(memory, 'law', busyShare ? startCostModel(trusted, target) : startSearch(trusted));
  const fresh =
    reading !== undefined &&
    tick.elapsedMs > 0 &&
    isNew(signal, reading, last, busyShare ? highest === 0 : isRound(highest));
  // The nodes see a slow signal change one after another. A tick later they all have, and it is one reading.
  const gathering = fresh && last.atMs > 0 && reading.atMs - last.atMs > SLOW_MS && !recall(memory, 'gathering', false);
  if (fresh && !gathering) {
    const unbroken = reading.atMs - last.atMs <= 2 * SLOWEST_REFRESH_MS;
    const seen: Observation = {
      value: reading.value,
      target,
      fromMs: unbroken ? last.atMs : reading.atMs - CONTROL_PERIOD_MS,
      toMs: reading.atMs,
      traffic,
      startRate,
      nodeCount,
      obeyed: !rule.shadow && !tick.pinned,
      refusing: tick.denied > tick.served / 4,
      guarded: tick.shed > 0,
    };
    law = busyShare ? followCostModel(law as CostModel, seen) : followSearch(law as Search, seen);
    last = reading;
  }

  const missing = gap ?? (reading ? undefined : `no node reports ${signal}`);
  if (!missing) trusted = law.ceiling;
  const applies = reading || gap || !isBuiltIn(signal) || (last.atMs > 0 && nowMs - last.atMs < ABSENT_AFTER_MS);
  return {
    signal,
    target,
    value: reading?.value,
    proposal: law,
    rate: applies ? Math.min(law.ceiling, trusted) * law.share : undefined,
    gap: !reading || law.ceiling >= trusted ? missing : undefined,
    memory: { law, last, trusted, unbounded, gathering },
  };
}
