// The traffic that has lately been served in full, and how the signal moved with it: a least squares fit with
// exponential forgetting. Unlike the Kalman filter, it assumes nothing about the background, so it finds a slope only
// where the signal has followed the traffic.
import { busyAt, type Line } from './kalman.ts';
import { NEAR } from './observation.ts';

export interface Usual {
  /** How much time the mean rate rests on. Overload and idleness use it up. */
  ms: number;
  rate: number;
  fit: Fit;
}

/** The means and second moments of the readings, and how many they are. */
interface Fit {
  count: number;
  rate: number;
  busy: number;
  rateVariance: number;
  busyVariance: number;
  covariance: number;
}

export const NO_USUAL: Usual = {
  ms: 0,
  rate: 0,
  fit: { count: 0, rate: 0, busy: 0, rateVariance: 0, busyVariance: 0, covariance: 0 },
};

const USUAL_MS = 20_000;
const MIN_READINGS = 10;
const MAX_READINGS = 240;
/** Chance is allowed this many standard deviations. */
const DEVIATIONS = 3;
/** A slope needs fewer, since clipped readings and errors in the rates already make it too flat. */
const SLOPE_DEVIATIONS = 1.5;

/** As if the signal had been seen to follow rates of about `rate` along `line`. */
export function usualAlong(line: Line, rate: number): Usual {
  const moments = { rateVariance: rate, busyVariance: line.cost ** 2 * rate, covariance: line.cost * rate };
  return { ...NO_USUAL, fit: { count: MAX_READINGS, rate, busy: busyAt(line, rate), ...moments } };
}

function extend(fit: Fit, rate: number, busy: number): Fit {
  const count = Math.min(MAX_READINGS, fit.count + 1);
  const [rateStep, busyStep] = [rate - fit.rate, busy - fit.busy];
  const moment = (before: number, product: number): number => (1 - 1 / count) * (before + product / count);
  return {
    count,
    rate: fit.rate + rateStep / count,
    busy: fit.busy + busyStep / count,
    rateVariance: moment(fit.rateVariance, rateStep ** 2),
    busyVariance: moment(fit.busyVariance, busyStep ** 2),
    covariance: moment(fit.covariance, rateStep * busyStep),
  };
}

export function followUsual(usual: Usual, rate: number, busy: number, spanMs: number): Usual {
  const ms = Math.min(USUAL_MS, usual.ms + spanMs);
  // Traffic began somewhere within the first reading, so the second replaces it.
  const gain = spanMs / Math.max(spanMs, usual.ms);
  return { ms, rate: usual.rate + gain * (rate - usual.rate), fit: extend(usual.fit, rate, busy) };
}

export const forgetUsual = (usual: Usual, spanMs: number): Usual => ({ ...usual, ms: Math.max(0, usual.ms - spanMs) });

/** The least that a unit of rate has been shown to add to the signal. It is 0 or less until something has been. */
export function leastCost({ fit: { count, rateVariance, busyVariance, covariance } }: Usual): number {
  if (count < MIN_READINGS || rateVariance <= 0) return 0;
  const slope = covariance / rateVariance;
  return slope - SLOPE_DEVIATIONS * Math.sqrt(Math.max(0, busyVariance / rateVariance - slope ** 2) / count);
}

/** A limit that random arrivals at `rate` stay under. */
export const roomFor = (rate: number): number => rate / NEAR + DEVIATIONS * Math.sqrt(rate);
