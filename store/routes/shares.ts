// The floor under a route's share of the work, the same for the leader and for each process's admission queue.
import { sum } from '../../config/numbers.ts';

/** Floors are equal parts of this, so more routes do not get more of it. */
const FLOORS = 0.1;

export const floorOf = (routeCount: number): number => FLOORS / routeCount;

/**
 * Shares in proportion to `works`, which add up to 1. One under the floor is raised to it: a floor that was added to
 * every share would tilt a general spike toward the cheap routes.
 */
export function flooredShares(works: number[]): number[] {
  const work = sum(works);
  const shares = works.map((own) => Math.max(work > 0 ? own / work : 0, floorOf(works.length)));
  const total = sum(shares);
  return shares.map((share) => share / total);
}
