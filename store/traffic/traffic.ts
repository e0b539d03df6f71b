// What the leader has made of the fleet's samples: who sends the traffic, who is refused, and the recent incidents.
import { HOUR_MS, MINUTE_MS, SECOND_MS } from '../../config/duration.ts';
import { parseIntact } from '../client/json-hash.ts';
import type { Store } from '../client/store.ts';
import { wrongTypeAs } from '../client/wrong-type.ts';
import { leaderKey } from '../control/election.ts';
import { KEY } from '../keys.ts';
import type { Incident } from './incidents.ts';
import { type Client, isClient } from './reports.ts';
import { type Bucket, type Counts, heaviest, keyTally, routeTally } from './tally.ts';

/** A period is read as the buckets that overlap it, so it reaches up to one bucket further back. */
export const PERIODS = {
  minute: { spanMs: MINUTE_MS, bucketMs: 10 * SECOND_MS },
  hour: { spanMs: HOUR_MS, bucketMs: 10 * MINUTE_MS },
};
export type Period = keyof typeof PERIODS;

/** Refusals with the same rule, reason, route and client share one entry. */
export interface Refusal {
  /** The time of the latest. */
  atMs: number;
  rule: string | null;
  reason: string;
  /** True when the request was let through, because the rule is in shadow. */
  shadow?: true;
  route?: string;
  client: Client;
  count: number;
}

/** A rule's requests a second outside overloads. */
export interface UsualRates {
  rule: string;
  seconds: number;
  total: number;
  routes: [route: string, perSecond: number][];
}

/** The fields of the hash, besides the buckets. */
export interface Documents {
  /** Newest first. */
  refusals: Refusal[];
  incidents: Incident[];
  usual: UsualRates[];
}

export interface Traffic extends Record<Period, Bucket>, Pick<Documents, 'refusals' | 'incidents'> {
  atMs: number;
}

const isCounts = ({ requests, refused }: Counts): boolean => Number.isFinite(requests) && Number.isFinite(refused);

const isBucket = ({ fromMs, keys, routes }: Bucket): boolean =>
  Number.isFinite(fromMs) &&
  keys.every((row) => isCounts(row) && isClient(row.client)) &&
  routes.every((row) => isCounts(row) && typeof row.route === 'string');

const IS_INTACT: { [Name in keyof Documents]: (value: Documents[Name]) => boolean } = {
  refusals: (list) => list.every(({ atMs, count, client }) => Number.isFinite(atMs + count) && isClient(client)),
  incidents: (list) =>
    list.every(
      (each) =>
        isCounts(each) && Number.isFinite(each.startMs + each.lastMs + each.cause.perSecond + each.effect.refused),
    ),
  usual: (list) =>
    list.every(({ seconds, total, routes }) => Number.isFinite(seconds + total) && routes.every(Array.isArray)),
};

const slotsOf = (period: Period): number => PERIODS[period].spanMs / PERIODS[period].bucketMs + 1;

/** The hash field of a bucket. The fields are a ring, so a new bucket overwrites the oldest. */
export const bucketField = (period: Period, fromMs: number): string =>
  `${period}:${Math.floor(fromMs / PERIODS[period].bucketMs) % slotsOf(period)}`;

const readFields = (store: Store, fields: string[]): Promise<(string | null)[]> =>
  store.redis.hmget(store.key(KEY.traffic), ...fields).catch(wrongTypeAs([]));

/** False, with nothing written, when the leader's `term` is over. */
export async function writeTraffic(
  store: Store,
  term: number,
  fields: [name: string, value: object][],
): Promise<boolean> {
  const args = fields.flatMap(([name, value]) => [name, JSON.stringify(value)]);
  return (await store.run('traffic/write', [leaderKey(store), store.key(KEY.traffic)], [term, ...args])) === 1;
}

/** Empty when it is missing or damaged. */
export async function readDocument<Name extends keyof Documents>(store: Store, name: Name): Promise<Documents[Name]> {
  const [json] = await readFields(store, [name]);
  return parseIntact(json ?? '', IS_INTACT[name]) ?? [];
}

/** Those that overlap the period that ends at `nowMs`. */
export async function readBuckets(store: Store, period: Period, nowMs: number): Promise<Bucket[]> {
  const { spanMs, bucketMs } = PERIODS[period];
  const fields = Array.from({ length: slotsOf(period) }, (_, slot) => bucketField(period, slot * bucketMs));
  const buckets = (await readFields(store, fields)).flatMap((json) => parseIntact(json ?? '', isBucket) ?? []);
  return buckets.filter(({ fromMs }) => fromMs + bucketMs > nowMs - spanMs && fromMs <= nowMs + bucketMs);
}

/** Requests and refusals are sampled apart, so by chance a row can have more refusals than requests. */
function rounded<Row extends Counts>(rows: Row[]): Row[] {
  const round = (row: Row): Row => {
    const refused = Math.round(row.refused);
    return { ...row, requests: Math.max(refused, Math.round(row.requests)), refused };
  };
  return heaviest(rows.map(round));
}

async function readPeriod(store: Store, period: Period, nowMs: number): Promise<Bucket> {
  const { spanMs, bucketMs } = PERIODS[period];
  const [keys, routes] = [keyTally(), routeTally()];
  for (const bucket of await readBuckets(store, period, nowMs)) {
    for (const row of bucket.keys) keys.add(row);
    for (const row of bucket.routes) routes.add(row);
  }
  const fromMs = Math.floor((nowMs - spanMs) / bucketMs) * bucketMs;
  return { fromMs, keys: rounded(keys.rows()), routes: rounded(routes.rows()) };
}

/** An incident that no leader has followed for this long is over, as far as anyone knows. */
const ABANDONED_MS = 30 * SECOND_MS;

export const endAbandoned = (incidents: Incident[], nowMs: number): Incident[] =>
  incidents.map((incident) => ({ ...incident, ended: incident.ended || nowMs - incident.lastMs > ABANDONED_MS }));

/** Rows are heaviest first. Incidents that go on come first, with the one that refuses most at the head. */
export async function readTraffic(store: Store): Promise<Traffic> {
  const atMs = await store.now();
  const [minute, hour, refusals, incidents] = await Promise.all([
    readPeriod(store, 'minute', atMs),
    readPeriod(store, 'hour', atMs),
    readDocument(store, 'refusals'),
    readDocument(store, 'incidents'),
  ]);
  const urgency = ({ ended, refused, startMs, lastMs }: Incident): number =>
    ended ? -1 : refused / (lastMs - startMs || 1);
  return {
    atMs,
    incidents: endAbandoned(incidents, atMs).sort((a, b) => urgency(b) - urgency(a) || b.startMs - a.startMs),
    minute,
    hour,
    refusals: refusals.filter((refusal) => refusal.atMs >= hour.fromMs),
  };
}
