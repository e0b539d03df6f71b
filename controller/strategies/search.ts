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
import { BLIP_MS, clamp, isUnexplained, type Observation, type Proposal } from './observation.ts';
import { rateBetween } from './traffic.ts';

/** The time since the signal went over its target. */
interface Stretch {
  ms: number;
  firstRate: number;
  ceilingBefore: number;
  peak: number;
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
/** A wall under this share of the ceiling before it is likelier a passing fault than a new capacity. */
const PASSING_FAULT = 0.35;
const RELIEF = 0.9;
const USUAL_MS = 1500;
const SETTLES_MS = 2000;
const LEAST_SHARE = 0.1;
const LONGEST_STRETCH_MS = 15_000;
const LONGEST_DELAY_MS = 5000;
/** A signal that stays this close to one level for this long after a deep cut is not answering it. */
const STUCK_WITHIN = 0.12;
const STUCK_MS = 3500;
const DEEP_CUT = 0.6;
const TOLERATE_MS = 120_000;
const TOLERATE_MARGIN = 1.25;

const NO_STRETCH: Stretch = { ms: 0, firstRate: 0, ceilingBefore: 0, peak: 0, level: 0, levelMs: 0 };

export function startSearch(rate: number): Search {
  const unknown = { usual: 0, usualRate: 0, calmMs: 0, wallLoad: 0, delayMs: 0, tolerated: 0, toleratedMs: 0 };
  return { ceiling: rate, share: 1, state: 'learning', pace: FIRST_PACE, stretch: NO_STRETCH, ...unknown, evidence: 0 };
}

/** The mean rate over the stretch, as the signal saw it. Only part of the time that it took to turn is lateness. */
function stretchRate({ stretch, delayMs }: Search, { traffic, toMs }: Observation): number {
  const endMs = toMs - delayMs * 0.6;
  return rateBetween(traffic, endMs - Math.min(stretch.ms, LONGEST_STRETCH_MS), endMs);
}

function endStretch(search: Search, seen: Observation, rate: number): Search {
  const { stretch, evidence } = search;
  const wall = Math.min(stretch.ceilingBefore, stretchRate(search, { ...seen, toMs: seen.fromMs }));
  const ceiling = Math.max(wall * UNDER_WALL, seen.startRate / 100);
  const capacity = { perSecond: ceiling, low: Math.min(rate, ceiling), high: stretch.ceilingBefore, evidence };
  const pace = wall < PASSING_FAULT * stretch.ceilingBefore ? MOST_PACE : LEAST_PACE;
  return { ...search, ceiling, share: 1, state: 'measured', capacity, pace, calmMs: 0, stretch: NO_STRETCH };
}

function rise(search: Search, seen: Observation, rate: number, target: number): Search {
  const spanMs = seen.toMs - seen.fromMs;
  const calmMs = search.calmMs + spanMs;
  const weight = Math.min(1, spanMs / Math.min(calmMs, USUAL_MS));
  const usual = search.usual + (seen.value - search.usual) * weight;
  const usualRate = search.usualRate + (rate - search.usualRate) * weight;
  const settling = search.capacity && calmMs <= search.delayMs + SETTLES_MS;
  const wallLoad = settling ? usual * search.ceiling : search.wallLoad;

  const near = rate > 0.7 * search.ceiling;
  const climbing = seen.value > search.usual + CLIMB * (target - search.usual) && calmMs > spanMs;
  const slowness = Math.max(1, search.delayMs / PROMPT_MS);
  const quickened = search.pace * 2 ** (near ? spanMs / PACE_DOUBLES_MS / slowness : 0);
  const pace = clamp(climbing ? search.pace / 2 : quickened, LEAST_PACE, MOST_PACE / slowness);
  const relieved = usual * search.ceiling < RELIEF * wallLoad && !climbing;
  const step = 1 + ((relieved ? MOST_PACE / slowness : pace) * Math.min(spanMs, LONGEST_STEP_MS)) / 1000;
  // A signal in proportion to the rate would meet its target here; one that curves upward meets it sooner.
  const most = Math.max(rate, seen.startRate / 100) * Math.min(REACH, target / seen.value);
  const ceiling = clamp(most, search.ceiling, search.ceiling * step);

  const capacity = search.capacity && ceiling <= search.capacity.high ? search.capacity : undefined;
  const state = capacity ? 'measured' : near ? 'probing' : 'learning';
  return { ...search, ceiling, state, capacity, pace, usual, usualRate, calmMs, wallLoad, stretch: NO_STRETCH };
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
  return { ...search, stretch, delayMs: stillRising ? Math.min(before.ms, LONGEST_DELAY_MS) : search.delayMs };
}

function cut(before: Search, seen: Observation, rate: number, target: number): Search {
  const search = lengthen(before, seen, rate, target);
  const { stretch } = search;
  const unexplained = search.state !== 'draining' && isUnexplained(rate, search.usualRate, search.ceiling);
  if (unexplained && (stretch.ms < BLIP_MS || rate === 0)) return { ...search, state: 'doubting' };

  // Far over target, a level signal may be a timeout that hides a backlog, so the wait is longer.
  const stuck = stretch.levelMs >= STUCK_MS * Math.max(1, Math.log2(stretch.level / target));
  if (seen.obeyed && stuck && rate < DEEP_CUT * stretch.firstRate) {
    const tolerance = { tolerated: stretch.level, toleratedMs: TOLERATE_MS, wallLoad: 0, capacity: undefined };
    const calm = { share: 1, pace: LEAST_PACE, calmMs: 0, stretch: NO_STRETCH };
    return { ...search, ...tolerance, ...calm, ceiling: stretch.ceilingBefore, state: 'futile' };
  }
  const share = Math.max(LEAST_SHARE, Math.sqrt(target / seen.value));
  return { ...search, ceiling: Math.min(search.ceiling, stretchRate(search, seen)), share, state: 'draining' };
}

export function followSearch(before: Search, seen: Observation): Search {
  const spanMs = seen.toMs - seen.fromMs;
  const rate = rateBetween(seen.traffic, seen.fromMs, seen.toMs);
  const toleratedMs = seen.value <= seen.target ? 0 : Math.max(0, before.toleratedMs - spanMs);
  const target = toleratedMs > 0 ? before.tolerated * TOLERATE_MARGIN : seen.target;
  const search = { ...before, toleratedMs, evidence: Math.round(before.evidence + (rate * spanMs) / 1000) };
  if (seen.value > target) return cut(search, seen, rate, target);
  const next = search.state === 'draining' ? endStretch(search, seen, rate) : rise(search, seen, rate, target);
  return toleratedMs > 0 ? { ...next, state: 'futile' } : next;
}
