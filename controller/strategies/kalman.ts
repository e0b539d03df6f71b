// A Kalman filter for the line  busy = background + cost × rate.
//
// Least squares over a window fails here twice: at one level of load it has no solution, and after a deploy it mixes
// two lines for as long as the window lasts. The filter's prior settles the first: no background, so all the load is
// the requests' until other levels show otherwise. For the second, a miss that noise cannot explain widens the
// filter's variance by its own size, so the line is relearned in a reading or two.
import { clamp } from './strategy.ts';

export interface Line {
  background: number;
  cost: number;
  backgroundVariance: number;
  costVariance: number;
  covariance: number;
  /** The variance of a reading near full load, as learned from the misses. */
  noise: number;
  /** A fading negative log-likelihood of the readings. Only differences between lines mean anything. */
  loss: number;
}

export interface Point {
  rate: number;
  /** From chance, and from not knowing just when the reading was taken. */
  rateVariance: number;
  busy: number;
  seconds: number;
}

/** A miss of this many standard deviations means that the line has moved. */
const JUMP = 4;
/** A reading this many standard deviations above the line is hardly noise. */
export const SURPRISE = 2.5;
/**
 * Drift in a second, of the background and of the cost relative to itself, in standard deviations of a reading. Were it
 * fixed, a run of misses would pass for more noise, and the line would follow it the more slowly the further off it was.
 */
const DRIFT = 0.25;
/** The standard deviation of a background that nothing is known about. */
const UNKNOWN_BACKGROUND = 0.07;
/** How closely one busy period measures the load at its rate, relative to that load. */
const RESTART_SPREAD = 0.05;
const FIRST_NOISE = 0.03 ** 2;
const NOISE_GAIN = 0.03;
const LOSS_KEPT = 0.99;

/** A line through 0 that meets `target` at `rate`. `spread` is its cost's standard deviation, relative to the cost. */
export function lineThrough(rate: number, target: number, spread: number): Line {
  const cost = target / rate;
  const variances = { backgroundVariance: UNKNOWN_BACKGROUND ** 2, costVariance: (spread * cost) ** 2, covariance: 0 };
  return { background: 0, cost, ...variances, noise: FIRST_NOISE, loss: 0 };
}

/** Forgets the cost, and puts the line through `point`. What is later learned of the background turns it about there. */
export function restartAt(line: Line, { rate, busy }: Point): Line {
  if (rate === 0) return line;
  const background = Math.min(line.background, busy / 2);
  const fresh = lineThrough(rate, busy - background, RESTART_SPREAD);
  const covariance = -fresh.backgroundVariance / rate;
  const costVariance = fresh.costVariance - covariance / rate;
  return { ...fresh, background, costVariance, covariance, noise: line.noise, loss: line.loss };
}

export const busyAt = (line: Line, rate: number): number => line.background + line.cost * rate;

export const costDeviation = (line: Line): number => Math.sqrt(Math.max(0, line.costVariance));

export function varianceAt(line: Line, rate: number): number {
  return Math.max(0, line.backgroundVariance + 2 * line.covariance * rate + line.costVariance * rate ** 2);
}

/** The busier a node is, the more its readings scatter. */
function noiseOf(line: Line, { rate, rateVariance }: Point): number {
  return line.noise * (0.2 + Math.min(1, busyAt(line, rate))) + line.cost ** 2 * rateVariance;
}

/** How many standard deviations the point lies above the line. */
export function deviationsOf(line: Line, point: Point): number {
  return (point.busy - busyAt(line, point.rate)) / Math.sqrt(varianceAt(line, point.rate) + noiseOf(line, point));
}

/** Drift stops adding variance where little is known anyway, so an hour at one rate winds nothing up. */
function drift(line: Line, { seconds, rate }: Point): void {
  const variance = DRIFT ** 2 * line.noise * seconds;
  if (line.backgroundVariance < UNKNOWN_BACKGROUND ** 2) line.backgroundVariance += variance;
  if (rate > 0 && costDeviation(line) < line.cost / 4) line.costVariance += variance * line.cost ** 2;
}

/** Blames a jump on each term in proportion to its size. */
function allowJump(line: Line, miss: number, rate: number): void {
  const background = line.background + UNKNOWN_BACKGROUND;
  const scale = miss ** 2 / (background ** 2 + (line.cost * rate) ** 2);
  line.backgroundVariance += scale * background ** 2;
  line.costVariance += scale * line.cost ** 2;
}

/** Neither term can be negative. When one is, the line turns about the latest point until it is not. */
function keepPositive(line: Line, rate: number): void {
  const busy = Math.max(0, busyAt(line, rate));
  line.cost = Math.max(costDeviation(line) / 10, rate > 0 ? Math.min(line.cost, busy / rate) : line.cost);
  line.background = Math.max(0, busy - line.cost * rate);
}

export function fitPoint(before: Line, point: Point): Line {
  const line = { ...before };
  const { rate } = point;
  drift(line, point);
  const miss = point.busy - busyAt(line, rate);
  const noise = noiseOf(line, point);
  const deviations = deviationsOf(line, point);
  // Student's t with five degrees of freedom, so that one jump does not outweigh all the other readings.
  line.loss = line.loss * LOSS_KEPT + 6 * Math.log1p(deviations ** 2 / 5) + Math.log(varianceAt(line, rate) + noise);
  if (Math.abs(deviations) > JUMP) allowJump(line, miss, rate);
  line.noise = clamp(line.noise * (1 + NOISE_GAIN * (Math.min(deviations ** 2, JUMP) - 1)), FIRST_NOISE / 10, 1);

  const total = varianceAt(line, rate) + noise;
  const backgroundPull = line.backgroundVariance + line.covariance * rate;
  const costPull = line.covariance + line.costVariance * rate;
  line.background += (backgroundPull * miss) / total;
  line.cost += (costPull * miss) / total;
  line.backgroundVariance -= backgroundPull ** 2 / total;
  line.covariance -= (backgroundPull * costPull) / total;
  line.costVariance -= costPull ** 2 / total;
  keepPositive(line, rate);
  // Rates that differ by many orders of magnitude can round a variance away.
  return Object.values(line).every(Number.isFinite) ? line : before;
}
