// Notices the end of a slowdown. At a steady rate, the time that requests take follows the speed of the service. So
// when a level that measures it falls well under where it had settled, the rate can go up by as much, back towards
// what was served before.

export interface Relief {
  /** The most that was lately served with no queue. */
  servedRate: number;
  /** True from when the ceiling falls well under that rate until it is back. */
  slowed: boolean;
  /** Where the level has settled, erring low. */
  quiet: number;
  previous: number;
  /** How much longer a fall may be only a backlog draining. */
  settlingMs: number;
}

/** A reading that was taken with no queue. */
export interface Calm {
  level: number;
  rate: number;
  ceiling: number;
  spanMs: number;
}

/** A ceiling under this share of what was served is a slowdown, and one at the second has come back. */
export const SLOWED = 0.8;
export const BACK = 0.95;
/** A level must fall by this many times, for two readings. */
const FALL = 1.4;
const SETTLES_MS = 1500;
const QUIET_FALLS_MS = 5000;
const QUIET_RISES_MS = 30_000;
const SERVED_FADES_MS = 3_600_000;

export const NO_RELIEF: Relief = { servedRate: 0, slowed: false, quiet: 0, previous: 0, settlingMs: SETTLES_MS };

/** For when the rate has changed, so that the level will too. */
export function unsettle({ servedRate, slowed }: Relief): Relief {
  return { ...NO_RELIEF, servedRate, slowed };
}

/** `fall` is by how many times the service has just become quicker: 1 when it has not. */
export function followRelief(before: Relief, { level, rate, ceiling, spanMs }: Calm): { relief: Relief; fall: number } {
  const servedRate = Math.max(before.servedRate * Math.exp(-spanMs / SERVED_FADES_MS), Math.min(rate, ceiling));
  const slowed = ceiling < (before.slowed ? BACK : SLOWED) * servedRate;
  const relief = {
    ...before,
    servedRate,
    slowed,
    previous: level,
    settlingMs: Math.max(0, before.settlingMs - spanMs),
  };
  if (!slowed) return { relief: unsettle(relief), fall: 1 };
  const recent = Math.max(level, before.previous);
  if (before.settlingMs > 0) return { relief: { ...relief, quiet: Math.min(before.quiet || recent, recent) }, fall: 1 };
  if (recent > 0 && before.quiet > FALL * recent)
    return { relief: { ...relief, quiet: recent }, fall: before.quiet / recent };
  const weight = Math.min(1, spanMs / (level < before.quiet ? QUIET_FALLS_MS : QUIET_RISES_MS));
  const quiet = before.quiet + (Math.min(level, 2 * before.quiet) - before.quiet) * weight;
  return { relief: { ...relief, quiet }, fall: 1 };
}
