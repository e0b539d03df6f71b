// Every Redis key is `<namespace>:{<tag>}:<name>`. Counters live in partitions: one on a single Redis, sixteen on a
// cluster. Everything else lives beside partition 0.
import { Layout } from './layout.ts';

/** Hash tags whose slots lie in the middle of each sixteenth of the slot range, so that masters share them evenly. */
const TAGS = ['u0', 'qp', 'dj', 'wz', 'd2', 'pv', 'uh', 'iy', 'ly', 'h9', 'uv', 'q6', '9s', 'qn', 'dt', 'ha'];

export const CLUSTER_PARTITIONS = TAGS.length;

/** The name of every key. Running fleets and the clients in other languages share these, so none may change. */
export const KEY = {
  // In every partition.
  /** Hash: each rule's live limit and pin. */
  limits: 'limits',
  /** Hash: each rule's usage totals and the list of its counter tables, and each limiter's receipt for its last batch. */
  ledgers: 'ledgers',
  /** A table's hashes are `<counter id>:<table>:<two characters>`. This list names those changed since they were saved. */
  journalSuffix: ':journal',
  /** Sorted set, `<counter id>:log:<key>:<birth>`: the entries of one sliding log. */
  logInfix: 'log:',
  /** String: the verdict on the check with this id. */
  idempotencyPrefix: 'once:',
  /** Hash by route: one rule's route thresholds. */
  routeLimitsPrefix: 'route-limits:',
  /** String that lasts a millisecond: written to learn whether Redis takes writes. */
  probe: 'probe',
  /** Hash: how far the partition's counters are saved and restored. */
  saved: 'saved',
  /** Never written. A script that names a missing key gets TRYAGAIN from a cluster while its slot is moving. */
  absent: 'absent',
  /** Hash by rule: when its pin last changed. */
  pins: 'pins',
  /** Hashes, after `<counter id>:`: the batch of clear keys that is moving to digests, and the last one that arrived. */
  outboxSuffix: 'outbox',
  inboxSuffix: 'inbox',
  /** Sorted set: the resets and pins that SQL does not have yet. */
  resets: 'resets',
  /** String: set before a reset, so that its absence shows that Redis was emptied since. */
  resetCanary: (id: string): string => `reset-canary:${id}`,

  // Beside partition 0.
  /** Hash: the rules in force, and their earlier versions. */
  rules: 'rules',
  /** Hash: the copy of the rules in force that release 0.1 follows, and that its daemons overwrite. */
  policy: 'policy',
  /** Hash by process: which rules each daemon's file holds. */
  ruleFiles: 'rule-files',
  /** Hash by node: the daemons of release 0.1 whose file differs from the rules in force. */
  legacyDrift: 'dissent',
  /** Hash by attribute: whether any check has carried it. */
  attributes: 'attributes',
  /** Hash by rule with `concurrency` or `count: failures`: when it last matched a request that reports no end. */
  unended: 'unended',
  /** Hash: the leader's lease. */
  leader: 'leader',
  /** Hash by rule: what the controller has learned. */
  records: 'records',
  /** Hash: control records that were put back into Redis, waiting for the leader to adopt them. */
  restoredRecords: 'offers',
  /** Stream: the log of limit changes. */
  changes: 'changes',
  /** Hash by node: each agent's latest signals. */
  samples: 'samples',
  /** Sorted sets by time: the latest report of each app, and of each other limiter, such as a daemon's own. */
  apps: 'apps',
  otherLimiters: 'doors',
  /** What limiters report of their routes, and the route tables that the leader makes of it. */
  routeReports: 'route-reports:1',
  routeTables: 'route-tables:1',
  /** List: samples of requests and refusals. Hash: the leader's rankings and incidents. Sorted set: the last hour's rates. */
  trafficReports: 'traffic-reports:1',
  traffic: 'traffic:1',
  timeline: 'timeline:1',
  /** String: how many requests `deny` has refused. */
  denied: 'denied',
  /** Sorted set: the counter keys with the most checks. */
  heavyKeys: 'heavy-keys',
  /** String: the secret with which daemons sign their scrapes. */
  scrapeSecret: 'scrape-secret',
  /** Hash: the lease of the daemon that writes history. */
  historyWriter: 'history-writer',
  /** Strings: whether secret attributes are counted by digest yet, the wait before that, and who moves the counters. */
  digests: 'digests',
  digestsDelay: 'digests-delay',
  digestsMover: 'digests-mover',
  /** History that waits to be written to SQL. */
  backlog: 'backlog',
  /** Streams: requests for the stream consumer, and those that it gave up on. */
  requests: 'requests',
  deadLetters: 'dead-letters',
  /** List: the stream consumer's answers to one caller. */
  reply: (replyTo: string): string => `reply:${replyTo}`,
} as const;

/**
 * The newest format of each kind of record that this release understands. A record gives its own in the field `format`,
 * and one without is in format 1. Raise a number when older readers would misread the record: they then leave it alone
 * and say to upgrade. Release 0.1 overwrites what it does not know, so a key that it writes needs a new name instead.
 */
export const FORMAT = {
  rules: 1,
  /** Every format keeps `lapses`, so that an older daemon can lead once a newer one is gone. */
  lease: 1,
  controlRecords: 1,
  limitChanges: 1,
  /** Every format of these two keeps `node` and `atMs`, so that any reader can drop the entry of a node that is gone. */
  samples: 1,
  daemonReports: 1,
  appReports: 1,
  /** A binary record's format is its first byte. A ledger's is also that of its counters. */
  ledger: 1,
  /** Format 1 alone has no such byte, and is told by its length, a multiple of 16. */
  liveLimit: 1,
  routeLimit: 1,
} as const;

export type RecordKind = keyof typeof FORMAT;

/** The usage totals of a rule. The first five count decisions, and the rest sum their cost. */
export const USAGE = {
  allowed: 'f64',
  refused: 'f64',
  shed: 'f64',
  wouldRefuse: 'f64',
  degraded: 'f64',
  servedCost: 'f64',
  deniedCost: 'f64',
  shedCost: 'f64',
} as const;

/** The binary records. SQL holds saved counters in the same bytes. Times are on Redis's clock. */
export const RECORD = {
  LiveLimit: new Layout({ pinEndsMs: 'f64', afterPin: 'f64', sinceMs: 'f64', limit: 'f64' }),
  PastLimit: new Layout({ sinceMs: 'f64', limit: 'f64' }),
  RouteLimit: new Layout({ version: 'u8', share: 'f64', maxWork: 'f64', used: 'f64', atMs: 'f64' }),
  /** `realMs` is Redis's time at the last write, and `nowMs` the rule's own, which never steps back. */
  Ledger: new Layout({
    version: 'u8',
    bornMs: 'f64',
    realMs: 'f64',
    nowMs: 'f64',
    ...USAGE,
    tableName: 'bytes11',
    tableBits: 'u8',
    tableCount: 'f64',
    tableKeepMs: 'f64',
  }),
  Table: new Layout({ name: 'bytes11', bits: 'u8', count: 'f64', keepMs: 'f64' }),
  JournalEntry: new Layout({ hash: 'u16', key: 'text' }),

  // Counters, each of an even size. Fourteen bytes is the most that Redis fits in its smallest allocation.
  FixedWindow: new Layout({ spent: 'f64', endsMs: 'u48' }),
  TokenBucket: new Layout({ spent: 'f64', atTicks: 'u48' }),
  Slice: new Layout({ lastMs: 'u48', paceMs: 'u24', count: 'u40' }),
  LogHead: new Layout({ total: 'f64', oldestMs: 'u48', newestMs: 'u48', bornMs: 'u48', serial: 'u32' }),
  /** Big-endian, so that entries of one millisecond sort in the order in which they were made. */
  LogEntry: new Layout({ atMs: 'u48', serial: 'u32', amount: 'u48' }, '>'),
  FairPosition: new Layout({ position: 'f64' }),
  SlotHolder: new Layout({ name: 'bytes8', slots: 'u32', endsMs: 'u48' }),
  KeySettings: new Layout({
    limit: 'f64',
    overrideEndsMs: 'f64',
    banEndsMs: 'f64',
    overrideAtMs: 'u48',
    banAtMs: 'u48',
  }),
};

export function partitionKey(namespace: string, partition: number, name: string): string {
  return `${namespace}:{${TAGS[partition]}}:${name}`;
}

export function controlKey(namespace: string, name: string): string {
  return partitionKey(namespace, 0, name);
}
