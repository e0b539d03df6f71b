// The law for every other signal: latency, queue length, pressure. Such a signal can stay flat right up to a wall,
// so nothing is extrapolated; the wall is found by walking towards it.
//
// Idle: the ceiling stays put unless traffic comes near it.
// Overloaded: the further over target, the smaller the share admitted. Once the signal is back, the ceiling goes just
//   under the wall that the stretch has shown. Guards leave no backlog to drain, so with them the cut is shallow.
// Recovering: the ceiling creeps up, faster the longer the signal does not answer. It leaps when a slowdown ends.
// Futile: when a cut leaves the signal where it was, traffic is not the cause. The cut is undone, and that level is
//   put up with for a while.
import { BLIP_MS, clamp, isUnexplained, NEAR, type Observation, type Proposal } from './observation.ts';
import { BACK, followRelief, NO_RELIEF, type Relief, SLOWED, unsettle } from './relief.ts';
import { heldRateOf, isOvertaken, isStuck, lengthen, NO_STRETCH, PROMPT_MS, type Stretch, wallOf } from './stretch.ts';
import { rateBetween } from './traffic.ts';

export interface Search extends Proposal {
  /** How fast the ceiling may rise, as a share of itself in a second. */
  pace: number;
  /** The signal and the rate while under target, smoothed. */
  usual: number;
  usualRate: number;
  calmMs: number;
  /** The ceiling after the last stretch, and whether any has ended at a wall. */
  setOutRate: number;
  walled: boolean;
  /** How long the signal took to turn after the last cut began. */
  turnMs: number;
  stretch: Stretch;
  relief: Relief;
  /** The level that cutting did not cure, and how much longer it is put up with. */
  tolerated: number;
  toleratedMs: number;
  evidence: number;
}

const FIRST_PACE = 0.05;
const LEAST_PACE = 0.004;
const MOST_PACE = 0.25;
const PACE_DOUBLES_MS = 2500;
const GUARDED_HASTE = 2;
/** One reading of a slow signal earns at most this long at the pace. */
const LONGEST_STEP_MS = 3000;
/** The ceiling rises to at most this many times a rate that was seen. */
const REACH = 1.5;
/** The signal is answering when it covers this share of the way from its usual level to the target. */
const CLIMB = 0.2;
const UNDER_WALL = 0.95;
/** A ceiling this many times the one that it set out from has passed the last wall. */
const PROBED = 1.06;
const UNDER_SET_OUT = 0.97;
const USUAL_MS = 1500;
const SETTLES_MS = 2000;
/** A latency is measured on the traffic that is let in, so a deeper cut would leave it blind. */
const LEAST_SHARE = 0.2;
/** With guards, a signal counts as at most this far over its target. */
const GUARDED_EXCESS = 0.4;
/** A cut that has had time to work and has not deepens by this each second. */
const LASTING_CUT = 0.85;
const TOLERATE_MS = 120_000;
const TOLERATE_MARGIN = 1.25;

export function startSearch(rate: number): Search {
  const calm = { share: 1, usual: 0, usualRate: 0, calmMs: 0, stretch: NO_STRETCH, relief: NO_RELIEF };
  const unknown = { setOutRate: 0, walled: false, turnMs: 0, tolerated: 0, toleratedMs: 0, evidence: 0 };
  return { ceiling: rate, state: 'learning', pace: FIRST_PACE, ...calm, ...unknown };
}

function paceAfter(stretch: Stretch, wall: number, guarded: boolean): number {
  const { firstRate, lastRate, ceilingBefore } = stretch;
  if (heldRateOf(stretch) > 0) return FIRST_PACE / 4;
  // A wall that traffic met far under the limit may have been a passing fault.
  if (firstRate < NEAR * ceilingBefore) return guarded ? MOST_PACE : 2 * FIRST_PACE;
  // The deeper the cut was, the rougher the wall is.
  return clamp(2 * FIRST_PACE * (1 - lastRate / wall) ** 2, LEAST_PACE, FIRST_PACE);
}

function nextPace(search: Search, { guards, fromMs, toMs }: Observation, near: boolean, climbing: boolean): number {
  const { pace, ceiling } = search;
  // While a level is only put up with, the signal is a poor guide, so a wall that is known is passed slowly.
  const wary = search.toleratedMs > 0 && (search.walled || guards.present);
  if (wary && ceiling > BACK * search.relief.servedRate) return LEAST_PACE;
  const slowness = Math.max(1, search.turnMs / PROMPT_MS);
  // Past the last wall with no answer, that wall is gone. With guards, overshooting the next is harmless.
  const haste = guards.present && !guards.shedding && ceiling > PROBED * search.setOutRate ? GUARDED_HASTE : 1;
  const doublings = near ? (haste * (toMs - fromMs)) / PACE_DOUBLES_MS / slowness : 0;
  return clamp(climbing ? pace / 2 : pace * 2 ** doublings, LEAST_PACE, MOST_PACE / slowness);
}

function endStretch(before: Search, seen: Observation, rate: number): Search {
  const { stretch, evidence } = before;
  const turnMs = stretch.turnMs || before.turnMs;
  const wall = Math.max(wallOf(stretch, turnMs), seen.startRate / 100);
  // Where it was only a probe that went too far, the rate that it set out from is still good.
  const probed = stretch.ceilingBefore > PROBED * before.setOutRate && wall > SLOWED * before.setOutRate;
  const ceiling = Math.max(
    wall * UNDER_WALL,
    probed && stretch.peak < 2 * seen.target ? UNDER_SET_OUT * before.setOutRate : 0,
  );
  const high = Math.max(ceiling, stretch.ceilingBefore);
  return {
    ...before,
    ceiling,
    share: 1,
    state: 'measured',
    capacity: { perSecond: ceiling, low: Math.min(rate, ceiling), high, evidence },
    pace: paceAfter(stretch, wall, seen.guards.present),
    setOutRate: ceiling,
    walled: true,
    calmMs: 0,
    turnMs,
    stretch: NO_STRETCH,
    relief: wall < SLOWED * before.usualRate ? unsettle(before.relief) : before.relief,
  };
}

function rise(search: Search, seen: Observation, rate: number, target: number): Search {
  const spanMs = seen.toMs - seen.fromMs;
  const calmMs = search.calmMs + spanMs;
  const weight = Math.min(1, spanMs / Math.min(calmMs, USUAL_MS));
  const usual = search.usual + (seen.value - search.usual) * weight;
  const usualRate = search.usualRate + (rate - search.usualRate) * weight;

  const near = rate > NEAR * search.ceiling;
  const climbing =
    seen.guards.holding || (seen.value > search.usual + CLIMB * (target - search.usual) && calmMs > spanMs);
  let pace = nextPace(search, seen, near, climbing);
  // A signal in proportion to the rate would meet its target here; one that curves upward meets it sooner.
  const most = Math.max(rate, seen.startRate / 100) * Math.min(REACH, target / seen.value);
  const from = Math.max(search.ceiling, seen.startRate / 100);
  let ceiling = clamp(most, from, from * (1 + (pace * Math.min(spanMs, LONGEST_STEP_MS)) / 1000));

  // The offset steadies a signal that rests at 0, as a queue does.
  const calm = { level: seen.value + target / 20, rate: climbing ? 0 : usualRate, ceiling: from, spanMs };
  const { relief, fall } = followRelief(search.relief, calm);
  if (fall > 1 && near) [ceiling, pace] = [from * fall, Math.max(pace, 2 * FIRST_PACE)];
  const former = BACK * relief.servedRate;
  if (relief.slowed && ceiling >= former) [ceiling, pace] = [former, 2 * LEAST_PACE];

  // The guards have found the wall before the signal could.
  if (seen.guards.holding && near) [ceiling, pace] = [from * UNDER_WALL, LEAST_PACE];

  const capacity = search.capacity && ceiling <= search.capacity.high ? search.capacity : undefined;
  const state = capacity && ceiling < 1.1 * capacity.perSecond ? 'measured' : near ? 'probing' : 'learning';
  return { ...search, ceiling, share: 1, state, capacity, pace, usual, usualRate, calmMs, relief, stretch: NO_STRETCH };
}

function cut(before: Search, seen: Observation, rate: number, target: number): Search {
  const opening = before.state !== 'draining';
  // The guards may already have cut the rate. A doubt that has lasted is part of the stretch.
  const firstRate = seen.guards.holding ? Math.max(rate, before.usualRate) : rate;
  const { ms, cost } = opening ? before.stretch : NO_STRETCH;
  const opened = { ...NO_STRETCH, ms, cost, firstRate, ceilingBefore: before.ceiling };
  const stretch = lengthen(
    opening || isOvertaken(before.stretch, seen.value, target) ? opened : before.stretch,
    seen,
    rate,
    target,
  );
  const search: Search = { ...before, stretch, state: 'draining' };
  const unexplained = opening && isUnexplained(seen, rate, search.usualRate, search.ceiling);
  if (unexplained && (stretch.ms < BLIP_MS || rate === 0)) return { ...search, state: 'doubting' };

  if (!seen.obeyed) {
    // Nothing will come of a cut, so the signal says only that this rate is too much.
    return { ...search, ceiling: Math.min(search.ceiling, rate * Math.max(0.5, target / seen.value)), share: 1 };
  }
  if (isStuck(stretch, target, search.toleratedMs > 0)) {
    const tolerance = { tolerated: stretch.level, toleratedMs: TOLERATE_MS, capacity: undefined };
    const calm = { share: 1, pace: LEAST_PACE, calmMs: 0, stretch: NO_STRETCH };
    // A ceiling that traffic was near may have been on its way past the wall.
    const ceiling = search.usualRate > NEAR * stretch.ceilingBefore ? search.usualRate : stretch.ceilingBefore;
    return { ...search, ...tolerance, ...calm, ceiling, setOutRate: UNDER_WALL * ceiling, state: 'futile' };
  }
  // The guards hold the queue, and their next tick gives the wall.
  if (seen.guards.holding && heldRateOf(stretch) === 0) return search;
  // Gentle just over the target, where it may be noise, and steep far over it, where a backlog has formed.
  const excess = Math.min(seen.value / target - 1, seen.guards.present ? GUARDED_EXCESS : Infinity);
  const lasting = LASTING_CUT ** (Math.max(0, stretch.ms - search.turnMs - SETTLES_MS) / 1000);
  const share = Math.max(LEAST_SHARE, lasting / (1 + 0.4 * excess + 0.3 * excess ** 2));
  // With the share at its least, only the ceiling can take a lasting cut further.
  const deeper =
    share === LEAST_SHARE && stretch.ms > 2 * SETTLES_MS ? LASTING_CUT ** ((seen.toMs - seen.fromMs) / 1000) : 1;
  return { ...search, ceiling: Math.min(search.ceiling * deeper, heldRateOf(stretch) || stretch.firstRate), share };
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
