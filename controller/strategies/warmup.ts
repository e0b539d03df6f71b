// A service with cold caches gets a third of its limit, rising evenly to all of it over `warmup` of traffic.
// It is cold at the start, and again after as long without any.
import type { Tick } from './strategy.ts';

export interface Warmth {
  warmMs: number;
  idleMs: number;
}

export const COLD: Warmth = { warmMs: 0, idleMs: 0 };
const COLD_SHARE = 1 / 3;

export function warm({ warmMs, idleMs }: Warmth, { served, denied, elapsedMs }: Tick, warmupMs: number): Warmth {
  if (served + denied > 0) return { warmMs: Math.min(warmupMs, warmMs + elapsedMs), idleMs: 0 };
  return idleMs + elapsedMs >= warmupMs ? COLD : { warmMs, idleMs: idleMs + elapsedMs };
}

export function warmShare({ warmMs }: Warmth, warmupMs: number): number {
  return warmMs >= warmupMs ? 1 : COLD_SHARE + ((1 - COLD_SHARE) * Math.max(0, warmMs)) / warmupMs;
}
