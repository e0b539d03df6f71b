// The law for shares of time spent busy, such as `cpu`. By the utilisation law, busy = background + cost × rate, so
//
//   ceiling = (target − background) / cost
//
// is known from light load, long before traffic reaches it. The obvious law, rate × target / busy, takes the
// background for the requests' cost, so it collapses at idle, and it follows every bit of noise.
import type { Capacity } from '../../store/control/records.ts';
import { DELAYS_MS, fitAll, type Held, type Hypothesis, hypothesesOf } from './filter-bank.ts';
import {
  busyAt,
  costDeviation,
  deviationsOf,
  fitPoint,
  type Line,
  lineThrough,
  restartAt,
  SURPRISE,
  varianceAt,
} from './kalman.ts';
import { NEAR, type Observation, type Proposal } from './observation.ts';
import { blamelessRate, isOtherWork, LIGHT } from './other-work.ts';
import { SLOW_MS } from './refresh.ts';
import { drainShare, isStillSaturated, onsetOf, saturatedAt } from './saturation.ts';
import { clamp } from './strategy.ts';
import { rateBetween } from './traffic.ts';
import { followUsual, forgetUsual, NO_USUAL, roomFor, type Usual } from './usual.ts';

export interface CostModel extends Proposal {
  /** One for each possible delay. */
  lines: Line[];
  held: Held;
  usual: Usual;
  ignoredMs: number;
  lastValue: number;
  /** The work that the lines rest on. */
  evidence: number;
}

/** A point waits for this much work, or this long. */
const POINT_WORK = 25;
const POINT_MS = 2000;
const MAX_HELD_MS = 16_000;
/** The ceiling rises to at most this many times a rate that was seen. */
const REACH = 10;
/** A range allows this many standard deviations in the cost. */
const COST_DEVIATIONS = 1.5;

const SETTLED = { share: 1, held: { ms: 0, busy: 0 }, ignoredMs: 0 };

export function startCostModel(rate: number, target: number): CostModel {
  const lines = DELAYS_MS.map(() => lineThrough(rate, target, REACH));
  const unknown = { usual: NO_USUAL, lastValue: 0, evidence: 0 };
  return { ...SETTLED, ...unknown, ceiling: rate, state: 'learning', lines };
}

/**
 * The least and the most that the rate meeting `target` can be, allowing `z` standard deviations in the present level.
 * Other work never takes the room that light traffic needs.
 */
function rangeOf({ line, point: { rate } }: Hypothesis, target: number, z: number): [low: number, high: number] {
  const busy = busyAt(line, rate);
  const steepest = Math.min(
    line.cost + COST_DEVIATIONS * costDeviation(line),
    rate > 0 ? Math.max(line.cost, busy / rate) : Infinity,
  );
  const flattest = Math.max(line.cost / REACH, line.cost - COST_DEVIATIONS * costDeviation(line));
  const [room, error] = [target - busy, z * Math.sqrt(varianceAt(line, rate))];
  const low = Math.max(0, rate + (room - error) / (room > error ? steepest : line.cost));
  return [
    low,
    Math.max(low, (LIGHT * target) / steepest, rate + (room + error) / (room > -error ? flattest : steepest)),
  ];
}

function capacityOf(best: Hypothesis, { target, nodeCount }: Observation, evidence: number): Capacity | undefined {
  const { background, cost } = best.line;
  if (cost <= 2 * costDeviation(best.line)) return undefined;
  const [low, high] = rangeOf(best, target, 2);
  return { perSecond: clamp((target - background) / cost, low, high), low, high, evidence, unitCost: cost * nodeCount };
}

/** The ceiling moves only as far as the evidence demands, so at idle it neither winds up nor collapses. */
function moveCeiling(ceiling: number, hypotheses: [Hypothesis, ...Hypothesis[]], seen: Observation): number {
  const [{ line, point }] = hypotheses;
  const { target, startRate } = seen;
  if (point.rate === 0 && ceiling >= startRate) return ceiling;
  const [low, high] = rangeOf(hypotheses[0], target, 0.5);
  const reach = Math.max(REACH * point.rate, startRate / REACH);
  if (seen.queued) {
    // Queues make it harmless to admit too much. A slow signal is taken to have fallen midway through its reading.
    const proportional = point.rate * (target / point.busy) ** (seen.spanMs > SLOW_MS ? 2 : 1);
    return clamp(ceiling, Math.min(clamp(proportional || 0, low, high), reach), high);
  }
  // Without them, a spike that gets in costs seconds. A ceiling must then be supported, and not just possible.
  const agreed = Math.min(...hypotheses.map((other) => rangeOf(other, target, 0.25)[0]));
  const telling = line.cost * point.rate > (LIGHT * target) / 2;
  return clamp(ceiling, Math.min(agreed, reach), telling ? clamp(point.rate / NEAR, low, high) : high);
}

function learn(model: CostModel, held: Held, seen: Observation): CostModel {
  const drained = model.state === 'draining';
  const lines = fitAll(model.lines, held, seen, drained ? restartAt : fitPoint);
  const hypotheses = hypothesesOf(lines, held, seen);
  const [best] = hypotheses;
  const evidence = Math.round(model.evidence + best.point.rate * best.point.seconds);
  const capacity = capacityOf(best, seen, evidence);
  const ceiling = drained ? moveCeiling(0, [best], seen) : moveCeiling(model.ceiling, hypotheses, seen);
  return { ...model, ...SETTLED, lines, evidence, ceiling, state: capacity ? 'measured' : 'learning', capacity };
}

function drain(model: CostModel, held: Held, seen: Observation): CostModel {
  const [{ point }] = hypothesesOf(model.lines, held, seen);
  const ceiling = Math.min(model.ceiling, ((seen.obeyed ? point.rate : seen.demand) * seen.target) / held.busy);
  return { ...model, ceiling, share: drainShare(model.share, seen), held, state: 'draining' };
}

/**
 * Work is counted when it is admitted, and shows in the signal only as it is done. So a reading taken during a pause, or
 * just after a spike began, makes requests look cheap until the next one makes up for it.
 */
function mayMissWork({ line, point }: Hypothesis, ceiling: number, seen: Observation): boolean {
  const { traffic, toMs, spanMs, demand } = seen;
  const grown = point.rate > roomFor(rateBetween(traffic, toMs - 2 * spanMs, toMs - spanMs));
  return grown || (demand < ceiling && deviationsOf(line, point) < -SURPRISE);
}

function step(model: CostModel, latest: Hypothesis, blameless: boolean, seen: Observation): CostModel {
  const { value, spanMs } = seen;
  const ms = Math.min(model.held.ms, MAX_HELD_MS) + spanMs;
  const held = { ms, busy: model.held.busy + ((value - model.held.busy) * spanMs) / ms };
  if (model.state === 'draining') {
    return isStillSaturated(seen) && !seen.queued ? drain(model, held, seen) : learn(model, held, seen);
  }
  if ((blameless && value > seen.target) || isOtherWork(model, latest, seen))
    return { ...model, ...SETTLED, state: 'ignoring', ignoredMs: latest.point.rate > 0 ? model.ignoredMs + spanMs : 0 };
  const onset = seen.queued ? undefined : onsetOf(latest, seen, model.lastValue);
  // The work that began a busy period may have been admitted during the readings that are held.
  if (onset) return drain(model, spanMs <= SLOW_MS && held.ms > onset.ms ? held : onset, seen);
  // A full reading shows only the least that the traffic cost.
  const clipped = !seen.queued && value >= saturatedAt(seen.target);
  const little = (latest.point.rate * ms) / 1000 < POINT_WORK;
  const waiting = clipped || (ms < POINT_MS && (little || mayMissWork(latest, model.ceiling, seen)));
  return waiting ? { ...model, held, state: model.capacity ? 'measured' : 'learning' } : learn(model, held, seen);
}

function usualAfter({ usual, ceiling }: CostModel, { point }: Hypothesis, seen: Observation): Usual {
  if (point.rate === 0 || seen.standing) return forgetUsual(usual, seen.spanMs);
  return seen.demand <= ceiling ? followUsual(usual, point.rate, seen.value, seen.spanMs) : usual;
}

/** A share that reads over 1, as a rate over a short span can, is full. */
export function followCostModel(model: CostModel, observed: Observation): CostModel {
  const seen = { ...observed, value: clamp(observed.value, 0, 1) };
  const { value, spanMs } = seen;
  const [latest] = hypothesesOf(model.lines, { ms: spanMs, busy: value }, seen);
  const blameless = blamelessRate(model, latest, seen);
  const next = step(model, latest, blameless > 0, seen);
  const usual = next.state === 'draining' ? forgetUsual(model.usual, Infinity) : usualAfter(model, latest, seen);
  // What got through a standing queue fits, however long the signal stays full.
  const fits =
    seen.queued && value >= saturatedAt(seen.target) ? Math.min(model.ceiling, seen.target * seen.throughput) : 0;
  return { ...next, ceiling: Math.max(next.ceiling, roomFor(blameless), fits), usual, lastValue: value };
}
