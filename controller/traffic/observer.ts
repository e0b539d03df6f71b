// The leader's view of the fleet's traffic: samples and totals in; rankings, incidents and the timeline out.

import type { Logger } from 'pino';
import { groupBy } from '../../config/collections.ts';
import type { Policy, Rule } from '../../config/rule.ts';
import { type Periodic, startPeriodic } from '../../store/client/periodic.ts';
import type { Store } from '../../store/client/store.ts';
import type { Leadership } from '../../store/control/election.ts';
import { readControlRecords } from '../../store/control/records.ts';
import { type LiveLimit, readLimits } from '../../store/counters/limits.ts';
import { type Ledger, noUsage, readLedgers, usageBetween } from '../../store/counters/usage.ts';
import { readNodes } from '../../store/nodes/samples.ts';
import type { Incident } from '../../store/traffic/incidents.ts';
import { type Sample, takeSamples } from '../../store/traffic/reports.ts';
import { addPoint, POINT_MS } from '../../store/traffic/timeline.ts';
import { bucketField, type Documents, readBuckets, readDocument, writeTraffic } from '../../store/traffic/traffic.ts';
import { canOverload, IncidentDetector } from './detector.ts';
import { rulePoints, signalPoints } from './points.ts';
import { OpenBucket, withRefusals } from './rankings.ts';
import { thinned } from './thinning.ts';

/** Every second period of the control loop, and after its work. */
const MIN_SPAN_MS = 750;
const PHASE_MS = 100;
/** Over a longer gap, as in an outage, the totals say nothing of when the traffic came. */
const MAX_SPAN_MS = 3 * POINT_MS;
const MAX_INCIDENTS = 50;

interface Reading {
  atMs: number;
  ledgers: Ledger[];
}

const isSame = (a: Incident, b: Incident): boolean => a.rule === b.rule && a.startMs === b.startMs;

/** One term's work. It carries on from what the last leader stored. */
export class TrafficObserver {
  readonly term: number;
  readonly #store: Store;
  readonly #log: Logger;
  readonly #buckets: OpenBucket[];
  readonly #documents: Documents;
  #detectors = new Map<string, IncidentDetector>();
  #last: Reading | undefined;
  #lastPoint: Reading | undefined;

  /** What `before` knew stands in for what an emptied Redis has lost. */
  static async resume(store: Store, log: Logger, term: number, before?: TrafficObserver): Promise<TrafficObserver> {
    const nowMs = await store.now();
    const read = async <Name extends keyof Documents>(name: Name): Promise<Documents[Name]> => {
      const stored = await readDocument(store, name);
      return stored.length === 0 && before ? before.#documents[name] : stored;
    };
    const [refusals, incidents, usual] = await Promise.all([read('refusals'), read('incidents'), read('usual')]);
    const buckets = (['minute', 'hour'] as const).map(
      async (period) => new OpenBucket(period, await readBuckets(store, period, nowMs), nowMs),
    );
    return new TrafficObserver(store, log, term, await Promise.all(buckets), { refusals, incidents, usual });
  }

  private constructor(store: Store, log: Logger, term: number, buckets: OpenBucket[], documents: Documents) {
    this.#store = store;
    this.#log = log;
    this.term = term;
    this.#buckets = buckets;
    this.#documents = documents;
  }

  async tick(rules: Rule[]): Promise<void> {
    const store = this.#store;
    const [atMs, ledgers, limits, samples] = await Promise.all([
      store.now(),
      readLedgers(store),
      readLimits(store, rules),
      takeSamples(store).then(thinned),
    ]);
    const now = { atMs, ledgers };
    const last = this.#last && atMs > this.#last.atMs && atMs - this.#last.atMs <= MAX_SPAN_MS ? this.#last : undefined;
    this.#last = now;
    if (!last || !this.#lastPoint) this.#lastPoint = now;

    const fields = this.#rank(rules, samples, atMs);
    if (last && (await this.#detect(rules, limits, samples, last, now)))
      fields.push(['incidents', this.#documents.incidents]);
    if (Math.floor(atMs / POINT_MS) !== Math.floor(this.#lastPoint.atMs / POINT_MS)) {
      const spanMs = atMs - this.#lastPoint.atMs;
      const usage = usageBetween(this.#lastPoint.ledgers, ledgers);
      this.#lastPoint = now;
      const signals = signalPoints(await readNodes(store, atMs), atMs);
      await addPoint(store, { atMs, spanMs, rules: rulePoints(rules, usage, limits, spanMs), signals });
      this.#documents.usual = [...this.#detectors.values()]
        .map(({ usual }) => usual)
        .filter(({ seconds }) => seconds > 0);
      if (this.#documents.usual.length > 0) fields.push(['usual', this.#documents.usual]);
    }
    if (fields.length > 0) await writeTraffic(store, this.term, fields);
  }

  /** Returns the fields that have changed. */
  #rank(rules: Rule[], samples: Sample[], atMs: number): [string, object][] {
    if (samples.length === 0) return [];
    const shadows = new Set(rules.filter(({ shadow }) => shadow).map(({ name }) => name));
    const fields = this.#buckets.map((open): [string, object] => [
      bucketField(open.period, atMs),
      open.add(samples, shadows, atMs),
    ]);
    if (!samples.some(({ reason }) => reason)) return fields;
    this.#documents.refusals = withRefusals(this.#documents.refusals, samples, shadows, atMs);
    return [...fields, ['refusals', this.#documents.refusals]];
  }

  /** Resolves to true when an incident has changed. */
  async #detect(
    rules: Rule[],
    limits: Map<string, LiveLimit>,
    samples: Sample[],
    last: Reading,
    now: Reading,
  ): Promise<boolean> {
    const { incidents, usual } = this.#documents;
    const usage = usageBetween(last.ledgers, now.ledgers);
    const watched = new Map(rules.filter(({ per }) => per.length === 0).map((rule) => [rule.name, rule]));
    const samplesOf = groupBy(samples, ({ rule }) => rule);
    const refusing = [...watched.keys()].some((name) => (usage.get(name)?.deniedCost ?? 0) > 0);
    const records = refusing ? await readControlRecords(this.#store) : undefined;
    // A rule that has been removed is followed until its incident has ended.
    const names = new Set([...watched.keys(), ...incidents.filter(({ ended }) => !ended).map(({ rule }) => rule)]);
    const known = this.#detectors;
    this.#detectors = new Map();
    let changed = false;
    for (const name of names) {
      const rule = watched.get(name);
      const rates = usual.find((each) => each.rule === name) ?? { rule: name, seconds: 0, total: 0, routes: [] };
      const detector =
        known.get(name) ??
        new IncidentDetector(
          rates,
          incidents.find((each) => each.rule === name),
        );
      this.#detectors.set(name, detector);
      const { allowed, refused, shed } = usage.get(name) ?? noUsage();
      const counts = { requests: allowed + refused + shed, refused: refused + shed };
      const span = { fromMs: last.atMs, toMs: now.atMs, ...counts, samples: samplesOf.get(name) ?? [] };
      const incident = detector.observe(
        span,
        !!rule && canOverload(rule, limits.get(name)),
        records?.get(name)?.binding,
      );
      if (incident) this.#record(incident);
      changed ||= incident !== undefined;
    }
    return changed;
  }

  #record(incident: Incident): void {
    const { incidents } = this.#documents;
    const { rule, cause, requests, refused, ended } = incident;
    const wasOngoing = incidents.some((each) => isSame(each, incident) && !each.ended);
    if (ended) this.#log.info({ rule, requests, refused }, 'An overload has ended');
    else if (!wasOngoing) this.#log.warn({ rule, cause }, 'An overload has started');
    this.#documents.incidents = [incident, ...incidents.filter((each) => !isSame(each, incident))].slice(
      0,
      MAX_INCIDENTS,
    );
  }
}

export interface ObserverOptions {
  store: Store;
  log: Logger;
  policy(): Policy | undefined;
  leadership(): Leadership | undefined;
}

/** Observes while this daemon leads. It has a loop of its own, so that it never delays a limit. */
export function startTrafficObserver({ store, log, policy, leadership }: ObserverOptions): Periodic {
  let observer: TrafficObserver | undefined;
  let tickedAt = Number.NEGATIVE_INFINITY;
  return startPeriodic({ name: 'Observing traffic', store, log, phaseMs: PHASE_MS }, async () => {
    const [term, inForce] = [leadership()?.term, policy()];
    if (term === undefined || !inForce || performance.now() - tickedAt < MIN_SPAN_MS) return;
    tickedAt = performance.now();
    if (observer?.term !== term) observer = await TrafficObserver.resume(store, log, term, observer);
    await observer.tick(inForce.rules);
  });
}
