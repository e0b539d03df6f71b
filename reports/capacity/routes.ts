// Where a rule's capacity goes, by route.
import { sum } from '../../config/numbers.ts';
import { ROUTE_LEVELS } from '../../history/usage/route-samples.ts';
import { OTHER_ROUTES } from '../../store/routes/reports.ts';
import type { Level } from './series.ts';
import { highest } from './statistics.ts';

export const LISTED_ROUTES = 10;
const MIN_SHARE = 0.0005;

export interface RouteUse {
  /** `*` stands for all that are not listed. */
  route: string;
  /** Its part of the work that was served in the period, and in the step with the most work. */
  share: number;
  shareAtPeak: number;
  /** The mean cost served in a second. Null for `*`. */
  perSecond: number | null;
  /** What a unit of its cost takes, where 1 is the mean over the usual mix of routes. Null for `*`. */
  work: number | null;
}

const integralsOf = ({ mean, weightMs }: Level): Float64Array => mean.map((value, i) => value * (weightMs[i] ?? 0));

/** The largest share first. Empty when the rule's requests were not told apart by route. */
export function routeUseOf(levels: Map<string, Level> | undefined): RouteUse[] {
  const total = levels?.get(ROUTE_LEVELS.total);
  if (!levels || !total) return [];
  const totals = integralsOf(total);
  const [allWork, allMs, peakAt] = [sum(totals), sum(total.weightMs), total.mean.indexOf(highest(total.mean))];

  const routes = [...levels].flatMap(([name, level]): RouteUse[] => {
    const route = name.slice(ROUTE_LEVELS.work.length);
    const served =
      name.startsWith(ROUTE_LEVELS.work) && route !== OTHER_ROUTES && levels.get(ROUTE_LEVELS.served + route);
    if (!served) return [];
    const [works, cost] = [integralsOf(level), sum(integralsOf(served))];
    const shareAtPeak = (works[peakAt] || 0) / (totals[peakAt] as number);
    return [{ route, share: sum(works) / allWork, shareAtPeak, perSecond: cost / allMs, work: sum(works) / cost }];
  });
  // A route that filled the peak matters, however little of the whole period it took.
  const weightOf = ({ share, shareAtPeak }: RouteUse): number => Math.max(share, shareAtPeak);
  const listed = routes
    .sort((a, b) => weightOf(b) - weightOf(a))
    .slice(0, LISTED_ROUTES)
    .sort((a, b) => b.share - a.share);

  const restOf = (key: 'share' | 'shareAtPeak'): number => Math.max(0, 1 - sum(listed.map((use) => use[key])));
  const rest = {
    route: OTHER_ROUTES,
    share: restOf('share'),
    shareAtPeak: restOf('shareAtPeak'),
    perSecond: null,
    work: null,
  };
  return listed.length > 0 && weightOf(rest) >= MIN_SHARE ? [...listed, rest] : listed;
}
