import { DAY_MS } from '../../config/duration.ts';
import { type Grid, type Series, timeAt } from './series.ts';
import { highest, median, quantile } from './statistics.ts';

export const MIN_TREND_DAYS = 14;
const WEEK_DAYS = 7;
const HORIZON_DAYS = 730;

export interface Trend {
  direction: 'rising' | 'falling' | 'flat';
  /** How much the daily peak, in cost a second, changes in a week. */
  perWeek: number;
  /** The full days that it rests on. */
  days: number;
  /** When the busiest weekday's peak meets the capacity. Null with no capacity, no rise, or over two years to go. */
  runsOutAtMs: number | null;
  /** True when that peak is at the capacity already. */
  atCapacity: boolean;
}

/**
 * A straight line through daily peaks (seasonal Theil-Sen): the median slope between days that fall on the same
 * weekday, so that neither weekends nor one spike tilt it. It is flat unless three slopes in four agree.
 */
export function trendOf(grid: Grid, peaks: Series, capacity: number | undefined): Trend | null {
  const days = peaks.filter((peak) => !Number.isNaN(peak)).length;
  const slopes: number[] = [];
  peaks.forEach((peak, day) => {
    for (let before = day - WEEK_DAYS; before >= 0; before -= WEEK_DAYS) {
      const slope = (peak - (peaks[before] ?? Number.NaN)) / (day - before);
      if (!Number.isNaN(slope)) slopes.push(slope);
    }
  });
  if (days < MIN_TREND_DAYS || slopes.length < WEEK_DAYS) return null;

  const slope = median(slopes);
  const direction = quantile(slopes, 0.25) > 0 ? 'rising' : quantile(slopes, 0.75) < 0 ? 'falling' : 'flat';
  const today = grid.points - 1;
  const asOfToday = peaks.map((peak, day) => peak + slope * (today - day));
  const weekdays = Array.from({ length: WEEK_DAYS }, (_, weekday) =>
    median(asOfToday.filter((_, day) => day % WEEK_DAYS === weekday)),
  );
  const spare = (capacity ?? Number.NaN) - highest(weekdays);
  const daysLeft = Math.max(0, spare / slope);
  const runsOut = direction === 'rising' && daysLeft <= HORIZON_DAYS;
  return {
    direction,
    perWeek: slope * WEEK_DAYS,
    days,
    runsOutAtMs: runsOut ? timeAt(grid, today) + Math.ceil(daysLeft) * DAY_MS : null,
    atCapacity: spare <= 0,
  };
}
