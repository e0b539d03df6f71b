// Each route's work for one unit of cost: its calm service time, where ends are reported, times a factor for CPU.
//
// Service time alone fails twice: some ways in report no end, and time spent waiting on a backend takes no CPU. So the
// factor comes from recursive least squares, with a diagonal covariance, on how each sample differs from the mean:
//
//   busy / mean busy = Σ work × rate / Σ work × mean rate
//
// It takes all the CPU for the requests'. A fitted background would absorb any route whose rate is steady.
import { sum } from '../../config/numbers.ts';
import type { RouteUsage } from '../../store/routes/reports.ts';
import { roomFor } from '../strategies/usual.ts';
import { type Route, usualMean } from './route.ts';

/** CPU readings that are being gathered into a sample. */
export interface Sample {
  ms: number;
  busy: number;
  /** A moving average of the samples before, and how many it rests on. */
  meanBusy: number;
  count: number;
}

export interface CpuReading {
  busy: number;
  ageMs: number;
  /** True while work is piling up, so that the reading does not yet show all that was admitted. */
  backlog: boolean;
}

export const NO_SAMPLE: Sample = { ms: 0, busy: 0, meanBusy: 0, count: 0 };

/** A service time is the mean of about this much cost. Until a tenth of it is there, busy times count too. */
const TIMED_COST = 200;
/** The variance of a route's factor when it is first timed. */
const TIMED_VARIANCE = 0.4 ** 2;
const SAMPLE_MS = 2000;
const MEAN_SAMPLES = 10;
/** The first sample may be off by this share, for start-up work. Its weight in the mean falls with each later one. */
const FIRST_ERROR = 0.7;
const MIN_FACTOR = 0.01;
/** The variance that chance adds to the work in a sample, as a share of a Poisson count's. */
const WORK_CHANCE = 0.5;
/** Standard deviations: of a reading, and of a factor's drift in a second. */
const READING_NOISE = 0.02;
const DRIFT = 0.01;
const OUTLIER = 3;
/** One sample lowers a factor at most this many times. */
const MAX_FALL = 2;
/** Until it is measured, a route that has grown counts as this many usual requests: it is safer to admit too few of a flood. */
const UNKNOWN_WORK = 3;
/** A route has grown when its share of the demand is this far over twice its usual one. */
const GROWN_SHARE = 0.1;
/** With less usual traffic than this, routes that have only just appeared would all seem to have grown. */
const MIN_HISTORY = 100;

export function learnTime(route: Route, { calmCost = 0, calmMs = 0 }: RouteUsage, calm: boolean): void {
  if (calmCost === 0 || calmMs === 0 || (!calm && route.calmCost >= TIMED_COST / 10)) return;
  if (route.calmCost === 0) Object.assign(route, { factor: 1, variance: TIMED_VARIANCE });
  const kept = Math.min(1, TIMED_COST / (route.calmCost + calmCost));
  route.calmCost = (route.calmCost + calmCost) * kept;
  route.calmMs = (route.calmMs + calmMs) * kept;
}

export const calmMsOf = ({ calmCost, calmMs }: Route): number | undefined =>
  calmCost > 0 ? calmMs / calmCost : undefined;

/** Each route's service time, or the mean one if it has none, times `factorOf` it. Their mean over the usual mix is 1. */
function weigh(routes: Route[], factorOf: (route: Route) => number): number[] {
  const timed = routes.filter(({ calmCost }) => calmCost > 0);
  const meanMs =
    timed.length > 0
      ? usualMean(
          timed,
          timed.flatMap((route) => calmMsOf(route) ?? []),
        )
      : 1;
  const raw = routes.map((route) => (calmMsOf(route) ?? meanMs) * factorOf(route));
  const mean = usualMean(routes, raw);
  return raw.map((work) => work / mean);
}

/**
 * Without `byCpu`, a timed route's work is its service time alone. A route that seemed free would be admitted without
 * limit, so no factor counts for less than its own error: up to 1, or further for a route that is new or has grown.
 */
export function worksOf(routes: Route[], byCpu: boolean): number[] {
  const [allUsual, allDemand] = [sum(routes.map(({ usual }) => usual)), sum(routes.map(({ demand }) => demand))];
  return weigh(routes, ({ calmCost, factor, variance, usual, demand }) => {
    if (calmCost > 0 && !byCpu) return 1;
    const grown = usual === 0 || demand / allDemand > (2 * usual) / allUsual + GROWN_SHARE;
    return Math.max(factor, Math.min(Math.sqrt(variance), grown && allUsual > MIN_HISTORY ? UNKNOWN_WORK : 1));
  });
}

function regress(routes: Route[], rates: number[], sample: Sample): void {
  const works = weigh(routes, ({ factor }) => factor);
  const rows = routes.map((route, index) => ({ route, work: works[index] ?? 1, rate: rates[index] ?? 0, input: 0 }));
  const total = (term: (row: (typeof rows)[number]) => number): number => sum(rows.map(term));
  const seconds = sample.ms / 1000;
  const meanWork = total(({ route, work }) => route.meanRate * work);
  const growth = total(({ rate, work }) => rate * work) / meanWork;
  const miss = (sample.busy / sample.meanBusy - growth) * meanWork;
  const chance = total(({ route, rate, work }) => Math.max(rate, route.meanRate) * work ** 2) / seconds;
  const meanError = sample.count < MEAN_SAMPLES ? (FIRST_ERROR * growth) / sample.count : 0;
  const noise = ((READING_NOISE / sample.meanBusy) ** 2 + meanError ** 2) * meanWork ** 2 + WORK_CHANCE * chance;
  if (!Number.isFinite(miss + noise)) return;
  for (const row of rows) {
    const { route, rate, work } = row;
    // A route's factor is in the mean too, so only its growth beyond the whole's tells of it.
    row.input = ((rate - route.meanRate * growth) * work) / route.factor;
    // No route can take more than all of the work.
    route.variance = Math.min(route.variance, ((route.factor * meanWork) / (2 * route.meanRate * work)) ** 2);
  }
  const doubtOf = (): number => total(({ route, input }) => route.variance * input ** 2);
  if (miss ** 2 > OUTLIER ** 2 * (doubtOf() + noise)) {
    // With little change in the mix, it is a deploy or other work. With much, the factors are less sure than thought.
    const shift = total(({ route, input }) => (route.factor * input) ** 2);
    if (shift < OUTLIER ** 2 * noise && doubtOf() < noise) return;
    for (const route of routes) route.variance = Math.max(route.variance, (route.factor / 2) ** 2);
  }
  const doubt = doubtOf();
  for (const { route, input } of rows) {
    const gain = (route.variance * input) / (doubt + noise);
    route.variance *= 1 - gain * input;
    route.factor = Math.max(route.factor + gain * miss, route.factor / MAX_FALL, MIN_FACTOR);
    if (route.variance < route.factor ** 2) route.variance += (DRIFT * route.factor) ** 2 * seconds;
  }
}

/** Adds one tick, with what each route `served` in it, to the sample, and learns from the sample when it is whole. */
export function learnFromCpu(
  routes: Route[],
  before: Sample,
  cpu: CpuReading,
  served: number[],
  elapsedMs: number,
): Sample {
  if (before.count === 0 && before.ms === 0 && sum(served) === 0) return before;
  const ms = before.ms + elapsedMs;
  const busy = before.busy + ((cpu.busy - before.busy) * elapsedMs) / ms;
  const sample = { ...before, ms, busy };
  // Just after a spike begins, the reading misses work that is admitted but not yet done.
  const rateBefore = (sum(routes.map(({ sampled }) => sampled)) * 1000) / before.ms;
  const grown = before.ms > 0 && (sum(served) * 1000) / elapsedMs > roomFor(rateBefore);
  routes.forEach((route, index) => {
    route.sampled += served[index] ?? 0;
  });
  if (ms < SAMPLE_MS || cpu.backlog || grown) return sample;

  // What was served after the reading was taken belongs to the next sample.
  const later = served.map((cost) => cost * Math.min(1, cpu.ageMs / elapsedMs));
  const rates = routes.map(({ sampled }, index) => ((sampled - (later[index] ?? 0)) * 1000) / ms);
  if (sum(rates) > 0) regress(routes, rates, sample);
  // Only the factors' ratios mean anything. Their mean stays 1, so that a new route's is on the same scale.
  const mean = usualMean(
    routes,
    routes.map(({ factor }) => factor),
  );
  const count = Math.min(MEAN_SAMPLES, sample.count + 1);
  routes.forEach((route, index) => {
    if (route.usual + route.demand > 0)
      Object.assign(route, { factor: route.factor / mean, variance: route.variance / mean ** 2 });
    route.meanRate += ((rates[index] ?? 0) - route.meanRate) / count;
    route.sampled = later[index] ?? 0;
  });
  return { ...NO_SAMPLE, meanBusy: sample.meanBusy + (busy - sample.meanBusy) / count, count };
}
