// A signal may be late, and its timestamps do not say so. One line is fitted for each possible delay, and the one
// that predicts best is used.
import { CONTROL_PERIOD_MS } from '../../config/settings.ts';
import { fitPoint, guessLine, type Line, type Point } from './line.ts';
import { type Observation, SLOW_MS } from './observation.ts';
import { rateBetween } from './traffic.ts';

export interface Fit {
  /** One for each of DELAYS_MS. */
  lines: Line[];
  chosen: number;
}

/** Readings that are not yet a point: how long they span, and their mean. */
export interface Held {
  ms: number;
  busy: number;
}

const DELAYS_MS = [0, 1000, 2000, 3000, 4000, 5000];
/** How much better another delay must predict before it is believed. A longer one needs a little more. */
const SWITCH_LOSS = 7;
const LATER_LOSS = 0.5;
/** What counts against a delay when the signal answered a cut sooner than that. */
const TOO_LATE_LOSS = 16;
/** When capacity halves, the stretch lasts about this long, plus this many times the delay. */
const PROMPT_STRETCH_MS = 2500;
const STRETCH_PER_DELAY = 1.6;
/** What counts against a delay for each second that it is from the one that a stretch suggests. */
const UNLIKELY_LOSS = 4;
/** The variance that chance adds to a served cost, as a share of a Poisson count's. */
const CHANCE = 0.05;
/** How far from its supposed time a reading may have been taken. */
const PROMPT_SLACK_MS = 100;
const LATE_SLACK_MS = 400;

/** Lines that meet `target` at `rate`, held loosely. They keep what `before` knew of the signal itself. */
export function guessFit(rate: number, target: number, before?: Fit): Fit {
  const guess = guessLine(rate, target);
  const lines = before?.lines.map(({ noise, loss }) => ({ ...guess, noise, loss })) ?? DELAYS_MS.map(() => guess);
  return { lines, chosen: before?.chosen ?? 0 };
}

export function delayOf({ chosen }: Fit): number {
  return DELAYS_MS[chosen] ?? 0;
}

export function lineOf({ lines, chosen }: Fit): Line {
  return (lines[chosen] ?? lines[0]) as Line;
}

/** Sets held readings against the traffic of `delayMs` earlier. */
export function pointOf(held: Held, { traffic, toMs }: Observation, delayMs: number): Point {
  const rateAt = (shiftMs: number) => rateBetween(traffic, toMs - shiftMs - held.ms, toMs - shiftMs);
  const slackMs = delayMs === 0 ? PROMPT_SLACK_MS : LATE_SLACK_MS;
  const rate = rateAt(delayMs);
  const seconds = held.ms / 1000;
  const timing = (rateAt(delayMs + slackMs) - rateAt(delayMs - slackMs)) / 2;
  return { rate, rateVariance: timing ** 2 + (CHANCE * rate) / seconds, busy: held.busy, seconds };
}

function choose(lines: Line[], chosen: number): Fit {
  const losses = lines.map(({ loss }, index) => loss + (index === chosen ? 0 : SWITCH_LOSS + index * LATER_LOSS));
  return { lines, chosen: Math.max(0, losses.indexOf(Math.min(...losses))) };
}

export function refit({ lines, chosen }: Fit, held: Held, seen: Observation): Fit {
  return choose(
    lines.map((line, index) => fitPoint(line, pointOf(held, seen, DELAYS_MS[index] ?? 0))),
    chosen,
  );
}

/**
 * For a saturated stretch and the reading that ended it. A backlog delays the signal too, so the lines' misses say
 * nothing of the delay, but the length of the stretch does. `known` is false if the limit before it was only a guess.
 */
export function refitToStretch({ lines, chosen }: Fit, held: Held, seen: Observation, known: boolean): Fit {
  // A stretch that outlasts a deep cut is more likely a late signal than a service that got many times slower.
  const telling = known && !seen.guards.present && seen.toMs - seen.fromMs <= SLOW_MS;
  const likelyMs = Math.max(0, held.ms - PROMPT_STRETCH_MS) / STRETCH_PER_DELAY;
  const fitted = lines.map((line, index) => {
    const delayMs = DELAYS_MS[index] ?? 0;
    const unlikely = telling ? (UNLIKELY_LOSS * Math.abs(delayMs - likelyMs)) / 1000 : index * LATER_LOSS;
    const loss = line.loss + (delayMs >= held.ms - CONTROL_PERIOD_MS ? TOO_LATE_LOSS : unlikely);
    return { ...fitPoint(line, pointOf(held, seen, delayMs)), loss };
  });
  return choose(fitted, chosen);
}
