// A signal may be late, and its timestamps do not say so. One line is fitted for each possible delay, and the one
// that predicts best is used.
import { CONTROL_PERIOD_MS } from '../../config/settings.ts';
import { fitPoint, guessLine, type Line, type Point } from './line.ts';
import type { Observation } from './observation.ts';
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

/** `saturated` is true when the held readings are a saturated stretch and the one that ended it. */
export function refit(before: Fit, held: Held, seen: Observation, saturated: boolean): Fit {
  const lines = before.lines.map((line, index) => {
    const delayMs = DELAYS_MS[index] ?? 0;
    const fitted = fitPoint(line, pointOf(held, seen, delayMs));
    if (!saturated) return fitted;
    // A backlog delays the signal too, so such a stretch shows only that the delay is shorter than itself.
    const tooLate = delayMs >= held.ms - CONTROL_PERIOD_MS;
    return { ...fitted, loss: line.loss + (tooLate ? TOO_LATE_LOSS : index * LATER_LOSS) };
  });
  const losses = lines.map(
    ({ loss }, index) => loss + (index === before.chosen ? 0 : SWITCH_LOSS + index * LATER_LOSS),
  );
  return { lines, chosen: Math.max(0, losses.indexOf(Math.min(...losses))) };
}
