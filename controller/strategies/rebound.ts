// A late or slow signal would keep the limit down long after a slowdown has ended. Apps see the end at once, as quicker
// answers, so the ceiling goes back up on their word, and the readings that still tell of the slowdown are passed over.
// If they were wrong, their guards hold the queue until the next reading.
import { type CostModel, restartCostModel } from './cost-model.ts';
import { delayOf } from './delays.ts';
import { answerMsOf } from './fleet.ts';
import { NEAR } from './observation.ts';
import { followRelief, NO_RELIEF, type Relief, SLOWED, unsettle } from './relief.ts';
import type { Tick } from './strategy.ts';
import type { Guards } from './wall.ts';

export interface Rebound {
  relief: Relief;
  /** The ceiling at the last tick. */
  ceiling: number;
  /** A reading whose span began before this time is out of date. */
  staleUntilMs: number;
}

export const NO_REBOUND: Rebound = { relief: NO_RELIEF, ceiling: 0, staleUntilMs: 0 };

/** A signal that is less behind than this needs no help. */
const BEHIND_MS = 1500;
/** A ceiling under this share of the last one was cut. */
const CUT = 0.95;

interface Context {
  tick: Tick;
  guards: Guards;
  target: number;
  /** How long the signal took to refresh the last time. */
  refreshMs: number;
}

export function followRebound(before: Rebound, model: CostModel, context: Context): [Rebound, CostModel] {
  const { tick, guards, target, refreshMs } = context;
  const level = answerMsOf(tick.nodes, tick.nowMs);
  if (level === undefined || tick.elapsedMs === 0) return [before, model];
  const { ceiling } = model;
  const rate = (tick.served * 1000) / tick.elapsedMs;
  // Answers also get quicker when a queue drains, or when traffic falls.
  const steady = !guards.holding && guards.rate === 0 && ceiling > CUT * before.ceiling && rate > NEAR * ceiling;
  const calm = { level, rate: guards.shedding ? 0 : rate, ceiling, spanMs: tick.elapsedMs };
  const { relief, fall } = followRelief(steady ? before.relief : unsettle(before.relief), calm);
  if (fall === 1 || delayOf(model.fit) + refreshMs < BEHIND_MS) return [{ ...before, relief, ceiling }, model];
  // The fall is measured low, so one that goes most of the way back is taken to go all of it.
  const restored = ceiling * fall > SLOWED * relief.servedRate ? relief.servedRate : ceiling * fall;
  const restarted = restartCostModel(model, restored, target);
  return [{ relief, ceiling, staleUntilMs: tick.nowMs + delayOf(model.fit) }, restarted];
}
