// Follows one targeted signal from tick to tick: hands each new reading to the law that suits the signal, and keeps
// missing data from raising the ceiling.
import { BUILT_IN_SIGNALS } from '../../config/settings.ts';
import { type CostModel, followCostModel, startCostModel } from './cost-model.ts';
import { surveyOf } from './fleet.ts';
import { type HotNodes, levelOf, recallHotNodes } from './hot-nodes.ts';
import { fieldOf, recall } from './memory.ts';
import { type Observation, type Proposal, SLOW_MS } from './observation.ts';
import { followRebound, NO_REBOUND, type Rebound } from './rebound.ts';
import { followRefresh, isRound, NEVER, type Refresh, SLOWEST_REFRESH_MS } from './refresh.ts';
import { followSearch, type Search, startSearch } from './search.ts';
import type { Tick } from './strategy.ts';
import type { Traffic } from './traffic.ts';
import type { Guards } from './wall.ts';

interface WatchMemory {
  law: CostModel | Search;
  refresh: Refresh;
  rebound: Rebound;
  hot: HotNodes;
  /** The ceiling when no data was last missing. */
  trusted: number;
  /** Set once a reading has been too high for a share. */
  unbounded: boolean;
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

/** What a rule's signals share at one tick. */
interface Context {
  tick: Tick;
  traffic: Traffic;
  guards: Guards;
  /** Each signal's last `memory`, by name. */
  remembered: unknown;
}

const MOST_SHARE = 1.1;
const BUSY_SHARES = ['cpu', 'eventLoop'];
/** A built-in signal that no node has had for this long does not apply. */
const ABSENT_AFTER_MS = 10_000;
/** Guards that shed this long before a reading may have seen what it tells of, since it may be late. */
const SEEN_WITHIN_MS = 6000;

function isBuiltIn(signal: string): boolean {
  return (BUILT_IN_SIGNALS as readonly string[]).includes(signal);
}

/** One of the user's own signals passes for a busy share if its target suits one, until a reading proves otherwise. */
function isBusyShare(signal: string, target: number, unbounded: boolean): boolean {
  return isBuiltIn(signal) ? BUSY_SHARES.includes(signal) : target >= 0.5 && target < 1 && !unbounded;
}

export function watchSignal({ tick, traffic, guards, remembered }: Context, signal: string, target: number): Watch {
  const { rule, nodes, nowMs } = tick;
  const startRate = (Math.max(rule.limit, rule.adaptive.min, 1) * 1000) / rule.windowMs;
  const memory = fieldOf(remembered, signal);
  let trusted = recall(memory, 'trusted', startRate);
  let hot = recallHotNodes(fieldOf(memory, 'hot'));
  let refresh = recall(memory, 'refresh', NEVER);
  let rebound = recall(memory, 'rebound', NO_REBOUND);
  // The clock has stepped back.
  if (refresh.last.atMs > nowMs || rebound.staleUntilMs > nowMs + SLOWEST_REFRESH_MS)
    [refresh, rebound] = [NEVER, NO_REBOUND];

  const survey = surveyOf(nodes, nowMs, signal);
  const { reading, gap, hot: nextHot } = levelOf(survey, hot, target, guards.present && refresh.spanMs <= SLOW_MS);
  const unbounded = recall(memory, 'unbounded', false) || (reading?.value ?? 0) > MOST_SHARE;
  const busyShare = isBusyShare(signal, target, unbounded);
  let law = recall(memory, 'law', busyShare ? startCostModel(trusted, target) : startSearch(trusted));
  if (reading && survey.average && tick.elapsedMs > 0) {
    const mayRepeat = isBuiltIn(signal) || (busyShare ? survey.highest === 0 : isRound(survey.highest));
    refresh = followRefresh(refresh, reading, survey.average, mayRepeat);
  }
  if (reading === refresh.last && reading.atMs - refresh.spanMs >= rebound.staleUntilMs) {
    // Another signal may show a backlog that the guards cannot see, such as one of jobs. They must have seen this one.
    const present = BUSY_SHARES.includes(signal)
      ? guards.present
      : guards.sinceShedMs < SEEN_WITHIN_MS + refresh.spanMs;
    const seen: Observation = {
      value: reading.value,
      target,
      fromMs: reading.atMs - refresh.spanMs,
      toMs: reading.atMs,
      traffic,
      startRate,
      nodeCount: survey.readings.size,
      obeyed: !rule.shadow && !tick.pinned,
      refusing: tick.denied > tick.served / 4,
      guards: { ...guards, present },
    };
    law = busyShare ? followCostModel(law as CostModel, seen) : followSearch(law as Search, seen);
    hot = nextHot;
  }
  const missing = gap ?? (reading ? undefined : `no node reports ${signal}`);
  if (busyShare && !missing) {
    [rebound, law] = followRebound(rebound, law as CostModel, { tick, guards, target, refreshMs: refresh.spanMs });
  }

  // A ceiling dips while a backlog drains, and a node that then falls silent must not pin it there.
  if (!missing && law.state !== 'draining') trusted = law.ceiling;
  const { atMs } = refresh.last;
  const applies = reading || gap || !isBuiltIn(signal) || (atMs > 0 && nowMs - atMs < ABSENT_AFTER_MS);
  return {
    signal,
    target,
    value: reading?.value,
    proposal: law,
    rate: applies ? Math.min(law.ceiling, trusted) * law.share : undefined,
    gap: !reading || law.ceiling >= trusted ? missing : undefined,
    memory: { law, refresh, rebound, hot, trusted, unbounded },
  };
}
