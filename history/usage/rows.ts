import { MINUTE_MS, SECOND_MS } from '../../config/duration.ts';
import { OVERLOAD_SHARE, type Usage } from '../../store/counters/usage.ts';
import type { BacklogEntry } from '../../store/persistence/backlog.ts';
import type { Database } from '../sql/database.ts';
import { fitName } from '../sql/schema.ts';
import { KEY_STEPS, STEPS } from '../steps.ts';
import { Rollup } from './rollup.ts';
import type { Sample } from './snapshot.ts';

const STEPS_MS = STEPS.map(({ stepMs }) => stepMs);
const KEY_STEPS_MS = KEY_STEPS.map(({ stepMs }) => stepMs);
const MAX_PIECES = 120;

/** The time between two snapshots. */
export interface Interval {
  fromMs: number;
  toMs: number;
  /** False when snapshots are missing: the counts are right, but their rate would be a guess. */
  timed: boolean;
}

/** Splits an interval into equal pieces of about a minute. `partOf` gives a piece's share of a count. */
function piecesOf({ fromMs, toMs }: Interval) {
  const count = Math.min(MAX_PIECES, Math.max(1, Math.round((toMs - fromMs) / MINUTE_MS)));
  return Array.from({ length: count }, (_, index) => {
    // Rounding the running sum, not each part, keeps the parts' sum exact.
    const upTo = (whole: number, end: number): number => (end === count ? whole : Math.floor((whole * end) / count));
    const [startMs, endMs] = [fromMs + upTo(toMs - fromMs, index), fromMs + upTo(toMs - fromMs, index + 1)];
    const partOf = (whole: number): number => upTo(whole, index + 1) - upTo(whole, index);
    return { startMs, endMs, middleMs: (startMs + endMs) / 2, partOf };
  });
}

/** Accumulates the rows that a run of snapshots adds to the history tables. */
export class HistoryRows {
  readonly #usage = new Rollup('headgate_usage', STEPS_MS, {
    allowed: 'sum',
    refused: 'sum',
    shed: 'sum',
    would_refuse: 'sum',
    degraded: 'sum',
    served_cost: 'sum',
    denied_cost: 'sum',
    timed_served_cost: 'sum',
    timed_denied_cost: 'sum',
    peak_per_second: 'max',
    overload_ms: 'sum',
    overload_from_ms: 'min',
    overload_to_ms: 'max',
  });
  readonly #levels = new Rollup('headgate_levels', STEPS_MS, { weight_ms: 'sum', weighted_sum: 'sum', peak: 'max' });
  readonly #keys = new Rollup('headgate_keys', KEY_STEPS_MS, { requests: 'sum' });

  get size(): number {
    return this.#usage.size + this.#levels.size + this.#keys.size;
  }

  addUsage(interval: Interval, rule: string, usage: Usage): void {
    const { fromMs, toMs, timed } = interval;
    if (Object.values(usage).every((count) => count === 0)) return;
    const denied = usage.refused + usage.shed + usage.wouldRefuse;
    const overloaded = timed && denied > 0 && denied >= OVERLOAD_SHARE * (usage.allowed + denied);
    // An interval under a second counts as one second, or a few requests would look like a peak.
    const perSecond = ((usage.servedCost + usage.deniedCost) * 1000) / Math.max(SECOND_MS, toMs - fromMs);
    for (const { startMs, endMs, middleMs, partOf } of piecesOf(interval)) {
      this.#usage.add(middleMs, {
        rule: fitName(rule),
        allowed: partOf(usage.allowed),
        refused: partOf(usage.refused),
        shed: partOf(usage.shed),
        would_refuse: partOf(usage.wouldRefuse),
        degraded: partOf(usage.degraded),
        served_cost: partOf(usage.servedCost),
        denied_cost: partOf(usage.deniedCost),
        timed_served_cost: timed ? partOf(usage.servedCost) : 0,
        timed_denied_cost: timed ? partOf(usage.deniedCost) : 0,
        peak_per_second: timed ? perSecond : 0,
        overload_ms: overloaded ? endMs - startMs : 0,
        overload_from_ms: overloaded ? startMs : null,
        overload_to_ms: overloaded ? endMs : null,
      });
    }
  }

  /** Records how long usage was timed, which tells an idle rule from a gap. Once for each interval. */
  addTime(interval: Interval): void {
    for (const { startMs, endMs, middleMs } of interval.timed ? piecesOf(interval) : []) {
      if (endMs > startMs) this.#addLevel(middleMs, endMs - startMs, ['service', '', 'timed', 1]);
    }
  }

  /** A sample is weighted by the interval that it ends, up to a minute. */
  addSample({ fromMs, toMs, timed }: Interval, sample: Sample): void {
    const weightMs = timed ? Math.max(1, Math.min(toMs - fromMs, MINUTE_MS)) : SECOND_MS;
    this.#addLevel(toMs - weightMs / 2, weightMs, sample);
  }

  addKeys(atMs: number, heavyKeys: BacklogEntry['heavyKeys']): void {
    for (const { rule, key, requests } of heavyKeys) {
      this.#keys.add(atMs, { rule: fitName(rule), key_text: fitName(key), requests });
    }
  }

  /** Writes the accumulated rows and clears them. */
  async write(database: Database): Promise<void> {
    for (const rollup of [this.#usage, this.#levels, this.#keys]) await rollup.write(database);
  }

  #addLevel(atMs: number, weightMs: number, [scope, subject, name, value]: Sample): void {
    const names = { scope, subject: fitName(subject), name: fitName(name) };
    this.#levels.add(atMs, { ...names, weight_ms: weightMs, weighted_sum: value * weightMs, peak: value });
  }
}
