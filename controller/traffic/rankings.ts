// The leader's running count of keys, routes and recent refusals.
import { groupBy } from '../../config/collections.ts';
import type { Sample } from '../../store/traffic/reports.ts';
import { type Bucket, type Counts, keyTally, roundRobin, routeTally } from '../../store/traffic/tally.ts';
import { PERIODS, type Period, type Refusal } from '../../store/traffic/traffic.ts';

const MAX_REFUSALS = 200;

const tenths = (count: number): number => Math.round(count * 10) / 10;
const rounded = <Row extends Counts>(row: Row): Row => ({
  ...row,
  requests: tenths(row.requests),
  refused: tenths(row.refused),
});

export const countsOf = ({ reason, count }: Sample): Counts =>
  reason ? { requests: 0, refused: count } : { requests: count, refused: 0 };

/** The bucket of a period that is being filled. */
export class OpenBucket {
  readonly period: Period;
  #fromMs = Number.NaN;
  #keys = keyTally();
  #routes = routeTally();

  /** `stored` are the period's buckets as an earlier leader left them. */
  constructor(period: Period, stored: Bucket[], nowMs: number) {
    this.period = period;
    this.#advance(nowMs);
    const open = stored.find(({ fromMs }) => fromMs === this.#fromMs);
    for (const row of open?.keys ?? []) this.#keys.add(row);
    for (const row of open?.routes ?? []) this.#routes.add(row);
  }

  add(samples: Sample[], shadows: ReadonlySet<string | undefined>, nowMs: number): Bucket {
    this.#advance(nowMs);
    for (const sample of samples) {
      const { rule, route, clients, reason } = sample;
      const { requests, refused } = countsOf(sample);
      for (const client of clients) this.#keys.add({ rule: rule ?? null, client, requests, refused });
      // A request is sampled under each rule that it matches, but only one rule refuses it.
      const countsOnce = reason ? !shadows.has(rule) : rule === undefined;
      if (route !== undefined && countsOnce) this.#routes.add({ route, requests, refused });
    }
    return { fromMs: this.#fromMs, keys: this.#keys.rows().map(rounded), routes: this.#routes.rows().map(rounded) };
  }

  #advance(nowMs: number): void {
    const fromMs = nowMs - (nowMs % PERIODS[this.period].bucketMs);
    if (fromMs !== this.#fromMs) [this.#fromMs, this.#keys, this.#routes] = [fromMs, keyTally(), routeTally()];
  }
}

/** Newest first. Every rule keeps its share of the entries, however much another refuses. */
export function withRefusals(
  recent: Refusal[],
  samples: Sample[],
  shadows: ReadonlySet<string | undefined>,
  atMs: number,
): Refusal[] {
  const added = samples.flatMap(({ rule, reason, route, clients, count }): Refusal | [] => {
    const client = Object.fromEntries(clients.flatMap(Object.entries));
    return reason
      ? { atMs, rule: rule ?? null, reason, shadow: shadows.has(rule) || undefined, route, client, count }
      : [];
  });
  const alike = groupBy([...added, ...recent], ({ rule, reason, shadow, route, client }) =>
    JSON.stringify([rule, reason, shadow, route, client]),
  );
  const entries = [...alike.values()]
    .map((group) => ({
      ...(group[0] as Refusal),
      count: Math.round(group.reduce((total, { count }) => total + count, 0)),
    }))
    .filter((entry) => entry.atMs <= atMs);
  const newestFirst = (a: Refusal, b: Refusal): number => b.atMs - a.atMs || b.count - a.count;
  const byRule = groupBy(entries.sort(newestFirst), ({ rule }) => rule);
  return roundRobin([...byRule.values()], MAX_REFUSALS).sort(newestFirst);
}
