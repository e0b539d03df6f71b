// Each route's usual share of the work: an exponential moving average of its demand in calm times.
//
// An average over all times would make a flood usual within minutes. A launch looks just like a flood, though, so in
// overload the shares still move, over hours.
import { sum } from '../../config/numbers.ts';
import { flooredShares } from '../../store/routes/shares.ts';
import type { Route } from './route.ts';

const CALM_MEMORY_MS = 3_600_000;
const OVERLOAD_MEMORY_MS = 4 * 3_600_000;
/** The first moments of a flood look calm, so a span counts only when the next one was calm too. */
const SPAN_MS = 1000;
/** Equal shares weigh as much as this much history. */
const PRIOR_COST = 10;

/** Adds this tick's `demands` to the routes. `calmMs` is how long it has been calm, this tick included. */
export function learnUsual(routes: Route[], demands: number[], elapsedMs: number, calmMs: number): void {
  const demand = sum(demands);
  const history = sum(routes.map(({ usual }) => usual)) + PRIOR_COST;
  const spanEnds = Math.floor(calmMs / SPAN_MS) > Math.floor((calmMs - elapsedMs) / SPAN_MS);
  routes.forEach((route, index) => {
    const cost = demands[index] ?? 0;
    if (calmMs === 0) {
      route.pending = [0, 0];
      if (demand > 0)
        route.usual += Math.min(1, elapsedMs / OVERLOAD_MEMORY_MS) * ((history * cost) / demand - route.usual);
      return;
    }
    const [older, newer] = route.pending;
    route.pending = spanEnds ? [newer + cost, 0] : [older, newer + cost];
    route.usual = route.usual * (demand > 0 ? Math.exp(-elapsedMs / CALM_MEMORY_MS) : 1) + (spanEnds ? older : 0);
  });
}

/** They add up to 1. `works` has each route's work for one unit of cost. */
export function sharesOf(routes: Route[], works: number[]): number[] {
  return flooredShares(routes.map(({ usual }, index) => usual * (works[index] ?? 1) + PRIOR_COST / routes.length));
}
