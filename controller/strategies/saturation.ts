// A busy share clips at 100%, and so hides how deep an overload is. This says when a saturated stretch began, and how
// much to admit while its backlog drains.
import type { Held } from './delays.ts';
import { busyAt, type Line, noiseAt } from './line.ts';
import { type Observation, SLOW_MS } from './observation.ts';

const SATURATED = 0.95;
/** In standard deviations: a reading this far above the line is high, and one this far is no accident. */
const HIGH = 2;
const SURE = 3.5;
/** Each saturated reading multiplies the share by the target this many times. */
const DRAIN_DEPTH = 5.5;
const LEAST_SHARE = 0.15;
/** A longer drain may only be a late signal. It lets more in, so that the readings to come say something. */
const DEEP_READINGS = 4;
const LONG_DRAIN_SHARE = 0.3;
/** Guards leave no backlog, so with them nothing is held back for this many readings. */
const GUARDED_READINGS = 12;

const fullOf = (target: number): number => Math.max(SATURATED, (1 + target) / 2);

/** What was known before a reading. */
interface Before {
  line: Line;
  /** The rate that the reading answers to, and that of the point before it. */
  rate: number;
  lastRate: number;
  /** How much of the point before it was saturated. */
  onsetMs: number;
  /** False while the line is only a guess. */
  known: boolean;
  justDrained: boolean;
}

/** `stretch` is set when a saturated stretch has begun. Else `onsetMs` is how much of `held` may be the start of one. */
export function findOnset(held: Held, seen: Observation, before: Before): { stretch?: Held; onsetMs: number } {
  const { value, target, guards } = seen;
  const expected = busyAt(before.line, before.rate);
  const deviations = (value - expected) / Math.sqrt(noiseAt(before.line, before.rate));
  // A reading between the line and 100% is taken to have jumped from one to the other within its span.
  const high = before.known && deviations > HIGH && expected < 1;
  const onsetMs = high ? held.ms * Math.min(1, (value - expected) / (1 - expected)) : 0;

  const slow = seen.toMs - seen.fromMs > SLOW_MS;
  const noMoreTraffic = before.rate < 1.1 * before.lastRate && !before.justDrained;
  const unqueued = guards.present && !guards.shedding;
  // The next reading of a slow signal is too long to wait for.
  const telling = value - Math.max(target, expected) > (1 - target) / 4 && onsetMs > 0;
  if (slow && telling && noMoreTraffic && !unqueued) return { stretch: { ms: onsetMs, busy: 1 }, onsetMs };
  if (value < fullOf(target)) return { onsetMs };
  const noise = before.known && deviations < SURE && expected < fullOf(target);
  if (before.onsetMs === 0 && (noise || unqueued)) return { onsetMs: held.ms };
  return { stretch: { ...held, ms: held.ms + (slow ? 0 : before.onsetMs) }, onsetMs };
}

/** The end of a backlog can fall late in a reading, so the signal must come well down. */
export function isStillSaturated({ value, target }: Observation): boolean {
  return value >= (fullOf(target) + target) / 2;
}

/** The share of the ceiling to admit after so many saturated readings in a row. */
export function drainShare(readings: number, { target, guards, obeyed }: Observation): number {
  if (!obeyed) return 1;
  // The further the target is below saturation, the larger the jump that got there and the backlog that it left.
  const depth = guards.present ? Math.max(0, readings - GUARDED_READINGS) : DRAIN_DEPTH * readings;
  return Math.max(readings > DEEP_READINGS ? LONG_DRAIN_SHARE : LEAST_SHARE, target ** depth);
}
