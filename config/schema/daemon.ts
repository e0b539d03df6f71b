// The top-level keys that only a daemon reads.
import { posix } from 'node:path';
import { readListen, readUrl } from '../address.ts';
import { DAY_MS, HOUR_MS, MINUTE_MS, SECOND_MS } from '../duration.ts';
import { readLike, readText } from '../read.ts';
import { REPORT_FORMATS } from '../settings.ts';
import { mysqlServerOf } from '../urls/mysql.ts';
import { rabbitmqServerOf } from '../urls/rabbitmq.ts';
import { envoySchema } from './envoy.ts';
import { choice, duration, field, flag, SCALAR, section, switchable, whole } from './fields.ts';
import { proxySchema } from './proxy.ts';
import { signalsSchema } from './signal.ts';

const DEFAULT_LISTEN = { host: '127.0.0.1', port: 7480 };
const MAX_HISTORY_MS = 3650 * DAY_MS;

function readDatabase(raw: unknown): string {
  const example = 'mysql://user:password@host/headgate';
  const url = readUrl(raw, ['mysql', 'mariadb'], example).replace(/^mariadb/, 'mysql');
  mysqlServerOf(url);
  return url;
}

function readBroker(raw: unknown): string {
  const url = readUrl(raw, ['amqp', 'amqps'], 'amqp://user:password@host');
  rabbitmqServerOf(url);
  return url;
}

export const CRON_SHAPE = 'a cron expression such as "0 6 * * 1" (Mondays at 06:00)';

/** node-cron does the full check later. It expands each range first, so a long number must not reach it. */
const readCron = (raw: unknown): string => readLike(raw, /^(?!.*\d{3}).{1,200}$/, CRON_SHAPE).replace(/\s+/g, ' ');

function readCgroup(raw: unknown): string {
  const path = readLike(raw, /^\//, 'a path as in /proc/PID/cgroup, such as /system.slice/shop.service');
  return posix.resolve(path.replace(/^\/sys\/fs\/cgroup(\/|$)/, '/'));
}

const readNode = (raw: unknown): string => readLike(raw, /^\P{C}{1,253}$/u, 'a name of up to 253 printable characters');
const readToken = (raw: unknown): string =>
  readLike(raw, /^[!-~]{1,1024}$/, 'ASCII with no spaces, such as the output of `openssl rand -hex 24`');

const persist = section({
  every: duration(100, HOUR_MS)
    .default(5 * SECOND_MS)
    .describe('How often to save. Default: 5s.'),
  keep: duration(MINUTE_MS, MAX_HISTORY_MS)
    .default(90 * DAY_MS)
    .describe('How long history stays. Default: 90d.'),
}).transform(({ every, keep }) => ({ everyMs: every, keepMs: keep }));

const report = section({
  cron: field(readCron).describe('When to write a report, in local time.'),
  dir: field(readText).optional().describe('The folder for reports. Default: "reports" under dataDir.'),
  format: choice(REPORT_FORMATS).default('html').describe('Default: html.'),
  since: duration(MINUTE_MS, MAX_HISTORY_MS)
    .default(7 * DAY_MS)
    .describe('The period covered. Default: 7d.'),
});

const stream = section({
  maxLength: whole(1, 1e9).default(100_000).describe('The entries that a stream keeps. Default: 100000.'),
});

const rabbitmq = section({
  url: field(readBroker).describe('The broker.'),
  queue: field((raw) => readLike(raw, /^(?!amq\.)[\w.:-]{1,200}$/, 'a queue name such as headgate.checks'))
    .optional()
    .describe('The queue of requests. Default: the namespace, then ".checks".'),
  prefetch: whole(1, 65_535).default(256).describe('Requests in hand at once. Default: 256.'),
});

const queues = section({
  stream: switchable(stream).optional().describe('Answer checks sent to a Redis Stream.'),
  rabbitmq: rabbitmq.optional().describe('Answer checks sent to a RabbitMQ queue.'),
});

export const daemonShape = {
  database: field(readDatabase).optional().describe('A mysql:// URL. Omitted: a SQLite file under dataDir.'),
  redisTimeout: duration(1, MINUTE_MS)
    .optional()
    .describe('How long Redis may be silent before checks are decided without it. Default: 100ms.'),
  node: field(readNode, SCALAR).optional().describe("This daemon's name. Default: the host name."),
  listen: field((raw) => readListen(raw, DEFAULT_LISTEN.port), SCALAR)
    .default(() => ({ ...DEFAULT_LISTEN }))
    .describe('host:port or a Unix socket. Default: 127.0.0.1:7480. Beyond loopback it needs "token".'),
  token: field(readToken).optional().describe('The bearer token that HTTP callers must send.'),
  persist: persist.prefault({}).describe('How history is saved.'),
  report: report.optional().describe('Write a capacity report on a schedule.'),
  cgroup: field(readCgroup).optional().describe("The control group to measure. Default: the daemon's own."),
  signals: signalsSchema.optional().describe('Signals beyond the built-in ones, by name.'),
  proxy: proxySchema.optional().describe('Protect an app by standing in front of it as a reverse proxy.'),
  envoy: envoySchema.optional().describe("Serve Envoy's rate limit service, over gRPC."),
  watch: flag().optional().describe('Reload when this file changes. Default: false.'),
  queues: queues.optional().describe('Answer checks sent to a queue.'),
};
