// The time from a searched signal going over its target to its coming back. The service works flat out meanwhile, so
// the mean rate over the stretch is its wall.
import { CONTROL_PERIOD_MS } from '../../config/settings.ts';
import type { Observation } from './observation.ts';
import { latestRate } from './traffic.ts';

export interface Stretch {
  ms: number;
  /** The cost served in it. */
  cost: number;
  firstRate: number;
  lastRate: number;
  ceilingBefore: number;
  /** The last few rates served while the guards saw a queue, once they have held traffic back. */
  held: number[];
  peak: number;
  /** How long the signal went on rising. */
  turnMs: number;
  /** How long the signal has stayed near `level`, and how long a cut, not the guards, has held traffic back. */
  level: number;
  levelMs: number;
  guardedCutMs: number;
}

const NO_RATES = { cost: 0, firstRate: 0, lastRate: 0, ceilingBefore: 0, held: [] };
export const NO_STRETCH: Stretch = { ms: 0, ...NO_RATES, peak: 0, turnMs: 0, level: 0, levelMs: 0, guardedCutMs: 0 };

/** A prompt signal turns within this time of a cut. */
export const PROMPT_MS = 1500;
const MILD = 1.5;
const LONGEST_TURN_MS = 8000;
/** A signal that stays this close to one level for this long after a cut this deep is not answering it. */
const STUCK_WITHIN = 0.12;
const STUCK_MS = 3500;
const DEEP_CUT = 0.6;
/** The same where guards leave no backlog. They also make a wrong verdict harmless. */
const GUARDED_STUCK_MS = 1400;
const GUARDED_CUT = 0.85;

/** What the guards let through varies as their queue fills and empties, so it takes a few rates to tell the wall. */
const HELD_RATES = 3;
/** A rate this many times the latest is from before a slowdown. */
const STALE_HELD = 1.7;

/** The rate that the guards held the service to; 0 if that is not known. */
export function heldRateOf({ held }: Stretch): number {
  return held.length > 1 ? held.reduce((sum, rate) => sum + rate) / held.length : 0;
}

export function lengthen(
  before: Stretch,
  { value, guards, traffic, fromMs, toMs }: Observation,
  rate: number,
  target: number,
): Stretch {
  const spanMs = toMs - fromMs;
  const level = Math.abs(value - before.level) <= Math.min(STUCK_WITHIN * before.level, target / 2);
  const queued = guards.holding || (guards.shedding && before.held.length > 0);
  // A queue that the guards have stood over for a while is real, and must be gone before the cut is judged.
  const guarding = before.held.length < HELD_RATES ? guards.holding : guards.shedding;
  const latest = latestRate(traffic);
  const stillRising = value > before.peak * 1.05 && before.peak > 0;
  return {
    ...before,
    ms: before.ms + spanMs,
    cost: before.cost + (rate * spanMs) / 1000,
    // A spike may have begun late in the first reading.
    firstRate: before.ms <= spanMs ? Math.max(before.firstRate, rate) : before.firstRate,
    lastRate: rate,
    held: queued
      ? [...before.held.filter((held) => held < STALE_HELD * latest), latest].slice(-HELD_RATES)
      : before.held,
    peak: Math.max(before.peak, value),
    turnMs: stillRising ? Math.min(before.ms, LONGEST_TURN_MS) : before.turnMs,
    level: level ? before.level + (value - before.level) / 3 : value,
    levelMs: level ? before.levelMs + spanMs : 0,
    guardedCutMs:
      guards.present && !guarding && rate < GUARDED_CUT * before.firstRate ? before.guardedCutMs + spanMs : 0,
  };
}

/** True when a stretch that had stayed mild for a while meets a new fault, whose wall is another. */
export function isOvertaken({ ms, peak }: Stretch, value: number, target: number): boolean {
  return ms >= 2 * CONTROL_PERIOD_MS && peak < MILD * target && value > MILD * peak;
}

/** True when a cut has had time to lower the signal, and has not. */
export function isStuck(
  { level, levelMs, guardedCutMs, firstRate, lastRate }: Stretch,
  target: number,
  tolerating: boolean,
): boolean {
  if (Math.min(levelMs, guardedCutMs) >= GUARDED_STUCK_MS && !tolerating) return true;
  // Far over target, a level signal may be a timeout that hides a backlog, so the wait is longer.
  return levelMs >= STUCK_MS * Math.max(1, Math.log2(level / target)) && lastRate < DEEP_CUT * firstRate;
}

/** About half of the extra time that a late signal takes to turn is its lateness; the rest is the longer backlog. */
function latenessMs(turnMs: number): number {
  return Math.max(0, turnMs - PROMPT_MS) / 2;
}

export function wallOf(stretch: Stretch, turnMs: number): number {
  const { cost, ms, firstRate, lastRate, ceilingBefore } = stretch;
  // The signal tells of earlier traffic, and a quantile stays high for a while after the backlog has gone.
  const shiftMs = Math.min(ms, latenessMs(turnMs) + CONTROL_PERIOD_MS / 2);
  const lingerMs = Math.min(ms / 2, CONTROL_PERIOD_MS);
  const mean = (1000 * cost + shiftMs * (firstRate - lastRate) - lingerMs * lastRate) / (ms - lingerMs);
  return Math.min(heldRateOf(stretch) || Math.min(firstRate, Math.max(lastRate, mean)), ceilingBefore);
}
