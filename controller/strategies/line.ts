// A Kalman filter for `busy = background + cost × rate`. Both terms drift slowly. A reading that the line cannot
// explain means that one of them jumped: the filter then widens its doubt by the size of the miss, and so relearns
// in a reading or two.
import { clamp } from './observation.ts';

export interface Line {
  background: number;
  cost: number;
  backgroundVariance: number;
  costVariance: number;
  covariance: number;
  /** The variance of a reading, as learned from the misses. */
  noise: number;
  /** The recent misses, smoothed, in standard deviations. It stays near 0 while they are only noise. */
  bias: number;
  /** 1 just after a jump, fading to 0. A change is often not over, so smaller misses then count as jumps. */
  alert: number;
  /** A fading sum of how badly this line predicted each reading. Only differences between lines mean anything. */
  loss: number;
}

export interface Point {
  rate: number;
  /** The variance of `rate`, from chance and from not knowing just when the reading was taken. */
  rateVariance: number;
  busy: number;
  seconds: number;
}

/** How many standard deviations to allow for: in the signal at the present rate, and in the cost of more. */
export interface Doubt {
  level: number;
  cost: number;
}

/** A miss of more standard deviations than this is a jump, not noise. */
const JUMP = 5;
/** So is a run of smaller misses on one side. */
const BIAS_GAIN = 0.3;
const BIASED = 1.8;
/** A miss past JUMP sets the alert, which takes this share off both thresholds. */
const ALERT_SHARE = 0.6;
const ALERT_KEPT = 0.96;
/** Drift in a second, as a standard deviation: of the background, and of the cost relative to itself. */
const BACKGROUND_DRIFT = 0.003;
const COST_DRIFT = 0.005;
/** A jump may be a new background of about this size. */
const NEW_BACKGROUND = 0.14;
const LEAST_NOISE = 0.01 ** 2;
const NOISE_GAIN = 0.03;
const LOSS_KEPT = 0.99;

/** A line that meets `target` at `rate`, held loosely. */
export function guessLine(rate: number, target: number): Line {
  const cost = target / rate;
  const doubts = { backgroundVariance: 0.1 ** 2, costVariance: (3 * cost) ** 2, covariance: 0 };
  return { background: 0, cost, ...doubts, noise: 0.03 ** 2, bias: 0, alert: 1, loss: 0 };
}

export function busyAt(line: Line, rate: number): number {
  return line.background + line.cost * rate;
}

export function rateAt(line: Line, busy: number): number {
  return Math.max(0, (busy - line.background) / line.cost);
}

/** The busier a node is, the more its readings scatter. */
export function noiseAt(line: Line, rate: number): number {
  return line.noise * (0.2 + Math.min(1, busyAt(line, rate)));
}

function varianceAt(line: Line, rate: number): number {
  return Math.max(0, line.backgroundVariance + 2 * line.covariance * rate + line.costVariance * rate ** 2);
}

/** Drift stops adding doubt at the point where nothing is known, so an hour at one rate winds nothing up. */
function drift(line: Line, { seconds, rate }: Point): void {
  // Between slow readings a trend can run on, so doubt grows faster than a random walk's.
  const steps = seconds * Math.max(1, seconds);
  if (line.backgroundVariance < 0.1 ** 2) line.backgroundVariance += BACKGROUND_DRIFT ** 2 * steps;
  if (rate > 0 && line.costVariance < line.cost ** 2 / 16) line.costVariance += (COST_DRIFT * line.cost) ** 2 * steps;
}

/** Blames a jump on each term in proportion to its size, with a little extra for a background that may be new. */
function allowJump(line: Line, miss: number, rate: number): void {
  const background = line.background + NEW_BACKGROUND;
  const traffic = line.cost * rate;
  const scale = miss ** 2 / (background ** 2 + traffic ** 2);
  line.backgroundVariance += scale * background ** 2;
  line.costVariance += scale * line.cost ** 2;
}

/** Neither term can be negative. When one is, the line turns about the latest point until it is not. */
function keepPhysical(line: Line, { rate }: Point, leastCost: number): void {
  const busy = Math.max(0, busyAt(line, rate));
  line.cost = Math.max(leastCost, rate > 0 ? Math.min(line.cost, busy / rate) : line.cost);
  line.background = Math.max(0, busy - line.cost * rate);
}

export function fitPoint(before: Line, point: Point): Line {
  const line = { ...before };
  const { rate } = point;
  drift(line, point);
  const miss = point.busy - busyAt(line, rate);
  const pointVariance = noiseAt(line, rate) + line.cost ** 2 * point.rateVariance;
  const expected = varianceAt(line, rate) + pointVariance;
  const surprise = miss ** 2 / expected;
  line.loss = line.loss * LOSS_KEPT + 6 * Math.log1p(surprise / 5) + Math.log(expected);
  const deviations = miss / Math.sqrt(expected);
  line.bias += BIAS_GAIN * (deviations - line.bias);
  line.alert *= ALERT_KEPT;
  const patience = 1 - line.alert * ALERT_SHARE;
  if (Math.abs(deviations) > JUMP * patience || Math.abs(line.bias) > BIASED * patience) {
    allowJump(line, miss, rate);
    line.bias = 0;
    if (Math.abs(deviations) > JUMP) line.alert = 1;
  }
  line.noise = Math.max(LEAST_NOISE, line.noise * (1 + NOISE_GAIN * (clamp(surprise, 0, 4) - 1)));

  const total = varianceAt(line, rate) + pointVariance;
  const backgroundPull = line.backgroundVariance + line.covariance * rate;
  const costPull = line.covariance + line.costVariance * rate;
  line.background += (backgroundPull * miss) / total;
  line.cost += (costPull * miss) / total;
  line.backgroundVariance -= backgroundPull ** 2 / total;
  line.covariance -= (backgroundPull * costPull) / total;
  line.costVariance -= costPull ** 2 / total;
  keepPhysical(line, point, Math.sqrt(Math.max(0, line.costVariance)) / 10);
  // Rates that differ by many orders of magnitude can round a variance away.
  return Object.values(line).every(Number.isFinite) ? line : before;
}

export function hasSlope(line: Line, doubt: Doubt): boolean {
  return line.cost > doubt.cost * Math.sqrt(Math.max(0, line.costVariance));
}

/**
 * The least and the most that the rate meeting `target` can be, within `doubt`, as seen from `rate`.
 * The most is Infinity while the cost may be nothing.
 */
export function rangeAt(line: Line, rate: number, target: number, doubt: Doubt): [low: number, high: number] {
  const busy = busyAt(line, rate);
  const costDoubt = doubt.cost * Math.sqrt(Math.max(0, line.costVariance));
  const steepest = Math.min(line.cost + costDoubt, rate > 0 ? Math.max(line.cost, busy / rate) : Infinity);
  const flattest = Math.max(0, line.cost - costDoubt);
  const reach = (room: number, cost: number) => (room === 0 ? rate : Math.max(0, rate + room / cost));
  const levelDoubt = doubt.level * Math.sqrt(varianceAt(line, rate));
  const least = target - busy - levelDoubt;
  const most = target - busy + levelDoubt;
  return [reach(least, least > 0 ? steepest : flattest), reach(most, most > 0 ? flattest : steepest)];
}
