// The law for signals that are a share of time spent busy: `cpu` and `eventLoop`. They are close to linear in the
// rate, so the rate that meets the target is computed from a fitted line, long before traffic reaches it.
//
// Idle: the ceiling moves only as far as the evidence demands, so it neither winds up nor collapses.
// Overloaded: a reading near 100% hides a backlog, so only a share of the ceiling is admitted until it comes down.
//   All the work admitted meanwhile is then done, and the whole stretch is one true point on the line.
// Recovering: the ceiling goes straight to the low end of what the line allows.
// Late signals: one line is fitted for each possible delay, and the one that predicts best is used.
import type { Capacity } from '../../store/control.ts';
import { busyAt, type Doubt, fitPoint, guessLine, hasSlope, type Line, type Point, rangeAt } from './line.ts';
import { BLIP_MS, clamp, isUnexplained, type Observation, type Proposal, SLOW_MS } from './observation.ts';
import { rateBetween } from './traffic.ts';

export interface CostModel extends Proposal {
  /** One for each of DELAYS_MS. */
  lines: Line[];
  chosen: number;
  /** Readings that are not yet a point: how long they span, and their mean. */
  heldMs: number;
  heldBusy: number;
  /** How many readings in a row have been saturated. */
  saturations: number;
  /** The rate of the latest point. */
  lastRate: number;
  evidence: number;
  /** For `waryMs` more, the most that the last saturation allows. Where work is dropped, the line would ask for more. */
  bound: number;
  waryMs: number;
}

const DELAYS_MS = [0, 1000, 2000, 3000, 4000, 5000];
/** How much better another delay must predict before it is believed. */
const SWITCH_LOSS = 4;
/** A point waits for this much served cost, or this long. */
const POINT_COST = 25;
const POINT_MS = 2000;
/** The variance that chance adds to a served cost, as a share of a Poisson count's. */
const CHANCE = 0.05;
const LONGEST_HELD_MS = 20_000;
/** The ceiling rises to at most this many times a rate that was seen. */
const REACH = 10;
const UNSUPPORTED_REACH = 3;
/** While nothing is wrong, one point lowers the ceiling only to this share: it may be start-up work or a blip. */
const UNHURRIED_CUT = 0.75;
/** The same as a blip, for a service that has only just started. */
const START_UP_MS = 2200;
/** A reading this far above the line may be the edge of a blip. */
const BLIP_RISE = 0.12;
const SATURATED = 0.95;
const ACTING_DOUBT: Doubt = { level: 0.5, cost: 1.5 };
const REPORTED_DOUBT: Doubt = { level: 2, cost: 2 };
const WARY_MS = 2000;
const DRAIN_DEPTH = 5;
const LEAST_SHARE = 0.12;
/** A longer drain may only be a late signal. It lets more in, so that the readings to come say something. */
const DEEP_READINGS = 4;
const LONG_DRAIN_SHARE = 0.3;

export function startCostModel(rate: number, target: number): CostModel {
  const lines = DELAYS_MS.map(() => guessLine(rate, target));
  const held = { heldMs: 0, heldBusy: 0, saturations: 0 };
  return {
    ceiling: rate,
    share: 1,
    state: 'learning',
    lines,
    chosen: 0,
    ...held,
    lastRate: 0,
    evidence: 0,
    waryMs: 0,
    bound: 0,
  };
}

function lineOf({ lines, chosen }: CostModel): Line {
  return (lines[chosen] ?? lines[0]) as Line;
}

function heldPoint({ heldMs, heldBusy }: CostModel, { traffic, toMs }: Observation, index: number): Point {
  const delayMs = DELAYS_MS[index] ?? 0;
  const rateAt = (shiftMs: number) => rateBetween(traffic, toMs - shiftMs - heldMs, toMs - shiftMs);
  const slackMs = delayMs === 0 ? 100 : 400;
  const rate = rateAt(delayMs);
  const seconds = heldMs / 1000;
  const timing = (rateAt(delayMs + slackMs) - rateAt(delayMs - slackMs)) / 2;
  return { rate, rateVariance: timing ** 2 + (CHANCE * rate) / seconds, busy: heldBusy, seconds };
}

function chooseDelay(lines: Line[], chosen: number): number {
  const losses = lines.map((line, index) => line.loss + (index === chosen ? 0 : SWITCH_LOSS + index / 2));
  return Math.max(0, losses.indexOf(Math.min(...losses)));
}

function moveCeiling(ceiling: number, line: Line, rate: number, seen: Observation): number {
  // With no traffic there is nothing to cut, but a ceiling that was cut may come back.
  if (rate === 0 && ceiling >= seen.startRate) return ceiling;
  const [low, high] = rangeAt(line, rate, seen.target, ACTING_DOUBT);
  const unhurried = seen.value <= seen.target && !seen.refusing;
  // Until the cost is known to be more than nothing, only the rate at which all load would be traffic's is safe.
  const reach = hasSlope(line, REPORTED_DOUBT) ? REACH : Math.min(REACH, seen.target / busyAt(line, rate));
  const least = Math.min(low, Math.max(reach * rate, seen.startRate / 10));
  // With real traffic to go by, a ceiling far above it must be supported, not merely possible.
  const telling = rate >= POINT_COST && busyAt(line, rate) >= seen.target / 5;
  const most = telling ? Math.min(high, Math.max(1.1 * least, UNSUPPORTED_REACH * rate)) : high;
  return Math.max(clamp(ceiling, least, most), unhurried ? ceiling * UNHURRIED_CUT : 0);
}

function capacityOf(
  line: Line,
  rate: number,
  { target, nodeCount }: Observation,
  evidence: number,
): Capacity | undefined {
  const [low, high] = rangeAt(line, rate, target, REPORTED_DOUBT);
  const perSecond = Math.max(0, (target - line.background) / line.cost);
  if (!hasSlope(line, REPORTED_DOUBT)) return undefined;
  return { perSecond: clamp(perSecond, low, high), low, high, evidence, unitCost: line.cost * nodeCount };
}

/** Makes a point of the held readings and fits every line to it. */
function learn(model: CostModel, seen: Observation): CostModel {
  const drained = model.state === 'draining';
  const lines = model.lines.map((line, index) => {
    const fitted = fitPoint(line, heldPoint(model, seen, index));
    // A backlog delays the signal too, so a saturated stretch says nothing of which delay is right.
    return drained ? { ...fitted, loss: line.loss } : fitted;
  });
  const chosen = chooseDelay(lines, model.chosen);
  const line = lines[chosen] as Line;
  const { rate, seconds } = heldPoint(model, seen, chosen);
  const evidence = Math.round(model.evidence + rate * seconds);
  const waryMs = drained ? WARY_MS : Math.max(0, model.waryMs - model.heldMs);
  const ceiling = Math.min(moveCeiling(model.ceiling, line, rate, seen), waryMs > 0 ? model.bound : Infinity);
  const capacity = capacityOf(line, rate, seen, evidence);
  const state = capacity ? 'measured' : 'learning';
  const held = { heldMs: 0, heldBusy: 0, saturations: 0 };
  return {
    ceiling,
    share: 1,
    state,
    capacity,
    lines,
    chosen,
    ...held,
    lastRate: rate,
    evidence,
    waryMs,
    bound: model.bound,
  };
}

/** A saturated stretch gives only the least that its traffic cost, so it may lower the ceiling but teaches no line. */
function drain(model: CostModel, line: Line, point: Point, seen: Observation): CostModel {
  const saturations = model.saturations + 1;
  const worse = point.busy > busyAt(line, point.rate);
  const ceiling = worse ? Math.min(model.ceiling, (point.rate * seen.target) / point.busy) : model.ceiling;
  // The further the target is below saturation, the larger the jump that got there and the backlog that it left.
  // Guards keep that backlog short.
  const depth = seen.guarded ? saturations - 1 : DRAIN_DEPTH * saturations;
  const share = seen.obeyed
    ? Math.max(saturations > DEEP_READINGS ? LONG_DRAIN_SHARE : LEAST_SHARE, seen.target ** depth)
    : 1;
  const bound = saturations > 1 ? model.bound : Math.max(ceiling, model.ceiling * seen.target);
  return { ...model, bound, ceiling, share, saturations, state: 'draining' };
}

/** A slow signal is a mean over its span. If it came out clearly high, the end of the span was higher still. */
function latestBusy(line: Line, point: Point, { value, fromMs, toMs }: Observation): number {
  const miss = point.busy - busyAt(line, point.rate);
  return toMs - fromMs > SLOW_MS && miss > 2 * Math.sqrt(line.noise) ? value + miss : value;
}

export function followCostModel(before: CostModel, seen: Observation): CostModel {
  const { value, target } = seen;
  const spanMs = seen.toMs - seen.fromMs;
  const heldMs = Math.min(before.heldMs, LONGEST_HELD_MS) + spanMs;
  const model = { ...before, heldMs, heldBusy: before.heldBusy + ((value - before.heldBusy) * spanMs) / heldMs };
  const line = lineOf(model);
  const point = heldPoint(model, seen, model.chosen);
  const wasDraining = before.state === 'draining';

  const started = model.evidence >= POINT_COST;
  const high = value > (started ? Math.min(target, busyAt(line, point.rate) + BLIP_RISE) : target);
  if (before.state === 'doubting' && !high)
    return { ...before, heldMs: 0, state: before.capacity ? 'measured' : 'learning' };
  const rateBefore = started ? Math.max(model.lastRate, Number.MIN_VALUE) : 0;
  const doubtful = high && !wasDraining && isUnexplained(seen, point.rate, rateBefore, model.ceiling);
  const waiting = heldMs < (started ? BLIP_MS : START_UP_MS) || (point.rate === 0 && value > target);
  if (doubtful && waiting) return { ...model, state: 'doubting' };

  const tooFew = point.rate * point.seconds < POINT_COST && heldMs < POINT_MS;
  const saturated = (wasDraining ? value : latestBusy(line, point, seen)) >= Math.max(SATURATED, (1 + target) / 2);
  if (saturated && (wasDraining || !tooFew)) return drain(model, line, point, seen);
  return tooFew && !wasDraining ? model : learn(model, seen);
}
