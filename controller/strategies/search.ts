// The law for every other signal: latency, queue length, pressure. Such a signal can stay flat right up to a wall,
// so nothing is extrapolated; the wall is found by walking towards it.
//
// Idle: the ceiling stays put unless traffic comes near it.
// Overloaded: the further over target, the smaller the share admitted. From crossing the target to coming back the
//   service works flat out, so the mean rate over that stretch is the wall, and the ceiling goes just under it.
// Recovering: the ceiling creeps up, faster the longer the signal does not answer. It runs while signal × rate is
//   below what it was at the wall: by Little's law, less is then in flight than the service could hold.
// Futile: when a deep cut leaves the signal where it was, traffic is not the cause. The cut is undone, and that level
//   is put up with for a while.
import { CONTROL_PERIOD_MS } from '../../config/settings.ts';
import { BLIP_MS, clamp, isUnexplained, NEAR, type Observation, type Proposal } from './observation.ts';
import { rateBetween, type Traffic } from './traffic.ts';

/** The time since the signal went over its target. */
interface Stretch {
  ms: number;
  firstRate: number;
  ceilingBefore: number;
  peak: number;
  /** How long it went on rising after the cut began. */
  turnMs: number;
  /** How long the signal has stayed near `level`. */
  level: number;
  levelMs: number;
}

export interface Search extends Proposal {
  /** How fast the ceiling may rise, as a share of itself in a second. */
  pace: number;
  /** The signal and the rate while under target, smoothed. */
  usual: number;
  usualRate: number;
  calmMs: number;
  /** Signal × rate just under the last wall. */
  wallLoad: number;
  /** How long the signal took to turn after the last cut began. */
  delayMs: number;
  stretch: Stretch;
  /** The level that cutting did not cure, and how much longer it is put up with. */
  tolerated: number;
  toleratedMs: number;
  evidence: number;
}

const FIRST_PACE = 0.05;
const LEAST_PACE = 0.004;
const MOST_PACE = 0.25;
const PACE_DOUBLES_MS = 2500;
/** The pace is slowed in proportion for a signal that takes longer than this to answer. */
const PROMPT_MS = 1500;
/** One reading of a slow signal earns at most this long at the pace. */
const LONGEST_STEP_MS = 3000;
/** The ceiling rises to at most this many times a rate that was seen. */
const REACH = 1.5;
/** The signal is answering when it covers this share of the way from its usual level to the target. */
const CLIMB = 0.2;
const UNDER_WALL = 0.95;
/** A new wall leaves this share of the load that was safe before it. */
const LOAD_KEPT = 0.8;
const RELIEF = 0.9;
const USUAL_MS = 1500;
const SETTLES_MS = 2000;
/** A latency is measured on the traffic that is let in, so a deeper cut would leave it blind. */
const LEAST_SHARE = 0.2;
/** A cut that has had time to work and has not deepens by this each second. */
const LASTING_CUT = 0.85;
const LONGEST_STRETCH_MS = 15_000;
const LONGEST_DELAY_MS = 5000;
/** A signal that stays this close to one level for this long after a deep cut is not answering it. */
const STUCK_WITHIN = 0.12;
const STUCK_MS = 3500;
const DEEP_CUT = 0.6;
const TOLERATE_MS = 120_000;
const TOLERATE_MARGIN = 1.25;

const NO_STRETCH: Stretch = { ms: 0, firstRate: 0, ceilingBefore: 0, peak: 0, turnMs: 0, level: 0, levelMs: 0 };

export function startSearch(rate: number): Search {
  const unknown = { usual: 0, usualRate: 0, calmMs: 0, wallLoad: 0, delayMs: 0, tolerated: 0, toleratedMs: 0 };
  return { ceiling: rate, share: 1, state: 'learning', pace: FIRST_PACE, stretch: NO_STRETCH, ...unknown, evidence: 0 };
}

/** The mean rate over the stretch, as the signal saw it. Only part of the time that it took to turn is lateness. */
function stretchRate({ stretch, delayMs }: Search, traffic: Traffic, toMs: number): number {
  const endMs = toMs - clamp(0.6 * delayMs, CONTROL_PERIOD_MS, PROMPT_MS);
  return rateBetween(traffic, endMs - Math.min(stretch.ms, LONGEST_STRETCH_MS), endMs);
}

/** Stands for the work in flight. The offset keeps it steady for a signal that rests at 0, as a queue does. */
function loadOf(signal: number, rate: number, target: number): number {
  return (signal + target / 10) * rate;
}

function endStretch(before: Search, seen: Observation, rate: number, target: number): Search {
  const { stretch, evidence } = before;
  const search = { ...before, delayMs: stretch.turnMs || before.delayMs };
  const least = (Math.min(stretch.firstRate, stretch.ceilingBefore) * target) / stretch.peak;
  const wall = clamp(stretchRate(search, seen.traffic, seen.fromMs), least, stretch.ceilingBefore);
  const ceiling = Math.max(wall * UNDER_WALL, seen.startRate / 100);
  const capacity = {
    perSecond: ceiling,
    low: Math.min(rate, ceiling),
    high: Math.max(ceiling, stretch.ceilingBefore),
    evidence,
  };
  const wallLoad = LOAD_KEPT * Math.max(search.wallLoad, LOAD_KEPT * loadOf(search.usual, search.usualRate, target));
  // A wall that traffic met far under the limit may have been a passing fault.
  const pace = stretch.firstRate < NEAR * stretch.ceilingBefore ? 2 * FIRST_PACE : LEAST_PACE;
  return { ...search, ceiling, share: 1, state: 'measured', capacity, pace, wallLoad, calmMs: 0, stretch: NO_STRETCH };
}

function rise(search: Search, seen: Observation, rate: number, target: number): Search {
  const spanMs = seen.toMs - seen.fromMs;
  const calmMs = search.calmMs + spanMs;
  const weight = Math.min(1, spanMs / Math.min(calmMs, USUAL_MS));
  const usual = search.usual + (seen.value - search.usual) * weight;
  const usualRate = search.usualRate + (rate - search.usualRate) * weight;
  const load = loadOf(usual, search.ceiling, target);
  const settled = calmMs / (search.delayMs + SETTLES_MS);
  const wallLoad = search.capacity && settled <= 1 ? Math.max(search.wallLoad, load * settled) : search.wallLoad;

  const near = rate > NEAR * search.ceiling;
  const climbing = seen.value > search.usual + CLIMB * (target - search.usual) && calmMs > spanMs;
  const slowness = Math.max(1, search.delayMs / PROMPT_MS);
  const quickened = search.pace * 2 ** (near ? spanMs / PACE_DOUBLES_MS / slowness : 0);
  const pace = clamp(climbing ? search.pace / 2 : quickened, LEAST_PACE, MOST_PACE / slowness);
  const creep = 1 + (pace * Math.min(spanMs, LONGEST_STEP_MS)) / 1000;
  const run = climbing || wallLoad === 0 ? 1 : ((RELIEF * wallLoad) / load) ** (1 / 3 / slowness ** 2);
  // A signal in proportion to the rate would meet its target here; one that curves upward meets it sooner.
  const most = Math.max(rate, seen.startRate / 100) * Math.min(REACH, target / seen.value);
  const from = Math.max(search.ceiling, seen.startRate / 100);
  const ceiling = clamp(most, from, from * Math.max(creep, run));

  const capacity = search.capacity && ceiling <= search.capacity.high ? search.capacity : undefined;
  const state = capacity && ceiling < 1.1 * capacity.perSecond ? 'measured' : near ? 'probing' : 'learning';
  return {
    ...search,
    ceiling,
    share: 1,
    state,
    capacity,
    pace,
    usual,
    usualRate,
    calmMs,
    wallLoad,
    stretch: NO_STRETCH,
  };
}

function lengthen(search: Search, seen: Observation, rate: number, target: number): Search {
  const spanMs = seen.toMs - seen.fromMs;
  const opening = { ...NO_STRETCH, firstRate: rate, ceilingBefore: search.ceiling };
  const before = search.state === 'draining' ? search.stretch : { ...opening, ms: search.stretch.ms };
  const level = Math.abs(seen.value - before.level) <= Math.min(STUCK_WITHIN * before.level, target / 2);
  const stretch = {
    ...before,
    ms: before.ms + spanMs,
    peak: Math.max(before.peak, seen.value),
    level: level ? before.level : seen.value,
    levelMs: level ? before.levelMs + spanMs : 0,
  };
  const stillRising = seen.value > before.peak * 1.05 && before.peak > 0;
  return { ...search, stretch: stillRising ? { ...stretch, turnMs: Math.min(before.ms, LONGEST_DELAY_MS) } : stretch };
}

function cut(before: Search, seen: Observation, rate: number, target: number): Search {
  const search = lengthen(before, seen, rate, target);
  const { stretch } = search;
  const unexplained = search.state !== 'draining' && isUnexplained(seen, rate, search.usualRate, search.ceiling);
  if (unexplained && (stretch.ms < BLIP_MS || rate === 0)) return { ...search, state: 'doubting' };

  if (!seen.obeyed) {
    // Nothing will come of a cut, so the signal says only that this rate is too much.
    const ceiling = Math.min(search.ceiling, rate * Math.max(0.5, target / seen.value));
    return { ...search, ceiling, share: 1, state: 'draining' };
  }
  // Far over target, a level signal may be a timeout that hides a backlog, so the wait is longer.
  const stuck = stretch.levelMs >= STUCK_MS * Math.max(1, Math.log2(stretch.level / target));
  if (stuck && rate < DEEP_CUT * stretch.firstRate) {
    const tolerance = { tolerated: stretch.level, toleratedMs: TOLERATE_MS, wallLoad: 0, capacity: undefined };
    const calm = { share: 1, pace: LEAST_PACE, calmMs: 0, stretch: NO_STRETCH };
    return { ...search, ...tolerance, ...calm, ceiling: stretch.ceilingBefore, state: 'futile' };
  }
  // Gentle just over the target, where it may be noise, and steep far over it, where a backlog has formed.
  const excess = seen.value / target - 1;
  const lasting = LASTING_CUT ** (Math.max(0, stretch.ms - search.delayMs - SETTLES_MS) / 1000);
  const share = Math.max(LEAST_SHARE, lasting / (1 + 0.4 * excess + 0.3 * excess ** 2));
  return {
    ...search,
    ceiling: Math.min(search.ceiling, stretchRate(search, seen.traffic, seen.toMs)),
    share,
    state: 'draining',
  };
}

export function followSearch(before: Search, seen: Observation): Search {
  const spanMs = seen.toMs - seen.fromMs;
  const rate = rateBetween(seen.traffic, seen.fromMs, seen.toMs);
  const toleratedMs = seen.value <= seen.target ? 0 : Math.max(0, before.toleratedMs - spanMs);
  const target = toleratedMs > 0 ? before.tolerated * TOLERATE_MARGIN : seen.target;
  // What was in flight at a level that was only put up with says nothing of the wall once that level has gone.
  const relieved = before.toleratedMs > 0 && seen.value <= seen.target && { wallLoad: 0, calmMs: 0, pace: LEAST_PACE };
  const search = {
    ...before,
    ...relieved,
    toleratedMs,
    evidence: Math.round(before.evidence + (rate * spanMs) / 1000),
  };
  if (seen.value > target) return cut(search, seen, rate, target);
  const next = search.state === 'draining' ? endStretch(search, seen, rate, target) : rise(search, seen, rate, target);
  return toleratedMs > 0 ? { ...next, state: 'futile' } : next;
}
