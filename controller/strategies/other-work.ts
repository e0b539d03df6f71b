// Tells when a high share is not the traffic's doing: start-up work, a batch job, a blip. Refusing requests would then
// only add an outage.
//
// The fitted line cannot be the only judge: at one level of load it takes all other work for the requests' cost. So
// the burden of proof depends on what a mistake would cost. While no backlog can form, traffic is served until it is
// shown to be the cause. When one can, traffic is cut unless it is shown not to be.
import type { Hypothesis } from './filter-bank.ts';
import { busyAt, costDeviation, deviationsOf, SURPRISE, varianceAt } from './kalman.ts';
import { BLIP_MS, NEAR, type Observation } from './observation.ts';
import { onsetOf, saturatedAt } from './saturation.ts';
import { leastCost, roomFor, type Usual } from './usual.ts';

/** Traffic that takes less of the machine than this is light. Behind an admission queue, twice as much is. */
export const LIGHT = 0.25;
/** A service that has only just started may still be loading its code, and its traffic has no usual rate yet. */
const START_MS = 1500;

interface Known {
  ceiling: number;
  usual: Usual;
  lastValue: number;
  /** How long readings have been left out while there was traffic. */
  ignoredMs: number;
}

const lightOf = ({ queued }: Observation): number => (queued ? 2 : 1) * LIGHT;

/** The rate that is to be served whatever the signal reads, or 0 if the traffic may be cut. */
export function blamelessRate(
  { ceiling, usual, lastValue }: Known,
  { line, point }: Hypothesis,
  seen: Observation,
): number {
  const { value, target, demand, queued, congested, standing } = seen;
  const full = value >= saturatedAt(target);
  if (!queued && (full || onsetOf({ line, point }, seen, lastValue))) return 0;
  // Traffic that filled the machine by itself would make a queue stand.
  if (full && !congested && (demand <= ceiling || lastValue >= saturatedAt(target))) return point.rate;
  const heavy = leastCost(usual) * demand > lightOf(seen);
  // Traffic with no past has not grown.
  if (!heavy && !standing && usual.ms <= START_MS && demand <= ceiling) return demand;
  // A queue that stands for a while, as when the app is silent, does not undo what a longer calm has shown.
  if (!heavy && usual.ms > 0 && demand <= roomFor(usual.rate)) return usual.rate;
  // Traffic that is being refused already can be cleared only by the line, which the cut has given two levels of load.
  return !standing && value > target && (line.cost + costDeviation(line)) * demand < lightOf(seen) ? point.rate : 0;
}

/** True for a jump that steady traffic, well under its limit, does not explain. */
export function isOtherWork(
  { ceiling, usual, ignoredMs }: Known,
  { line, point }: Hypothesis,
  seen: Observation,
): boolean {
  const { value, target, demand, congested } = seen;
  if (point.rate === 0 && value > target) return true;
  if (congested || demand > NEAR * ceiling || value < NEAR * target) return false;
  if (usual.ms <= START_MS) return ignoredMs < START_MS;
  // By the utilisation law, traffic takes at most the usual reading × its growth. One tick's chance is no growth.
  const steady = demand <= roomFor(usual.rate);
  const usualBusy = busyAt(line, usual.rate) + Math.sqrt(varianceAt(line, usual.rate));
  const light = usualBusy * (steady ? 1 : demand / usual.rate) < lightOf(seen);
  return light || (steady && ignoredMs < BLIP_MS && deviationsOf(line, point) > SURPRISE);
}
