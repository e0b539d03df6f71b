// The whole file: the keys that daemon and library share, and the checks that span keys.
import { hostname } from 'node:os';
import { join } from 'node:path';
import { z } from 'zod';
import { isLoopback } from '../address.ts';
import { ConfigError, under } from '../config-error.ts';
import { FILE_KEYS, type FileKey } from '../file-keys.ts';
import { readAttributeList, readHeader, readHeaders, readIpv6Prefix, readTrustedProxies } from '../identity.ts';
import { DEFAULT_DATA_DIR, dataDirOf, pathFrom, placeFrom, resolveRedisSettings } from '../places.ts';
import { entriesOf, readName } from '../read.ts';
import { listsOf } from '../redact-policy.ts';
import { REDIS_KEYS, readRedisSetting, TLS_KEYS } from '../redis-setting.ts';
import { DEFAULT_IDENTITY, type Policy } from '../rule.ts';
import { DEFAULT_NAMESPACE, type Settings } from '../settings.ts';
import { resolvePaths } from '../urls/query.ts';
import { daemonShape } from './daemon.ts';
import { resolveEnvoy } from './envoy.ts';
import { field, oneOrMany, orVariable, section, TEXT } from './fields.ts';
import { matchListSchema } from './match.ts';
import { resolveRules, rulesSchema } from './rule.ts';
import { scalesOf } from './signal.ts';
import { timezoneSchema } from './window.ts';

const texts = (keys: readonly string[], special = {}) => ({
  type: 'object' as const,
  properties: { ...Object.fromEntries(keys.map((key) => [key, TEXT])), ...special },
  additionalProperties: false,
});

const redisJson = texts(REDIS_KEYS, {
  sentinels: oneOrMany(TEXT),
  cluster: oneOrMany(TEXT),
  tls: { anyOf: [{ type: 'boolean' }, texts(TLS_KEYS, { verify: orVariable({ type: 'boolean' }) })] },
});

const sharedShape = {
  $schema: z.unknown().optional().describe('For editors; Headgate ignores it.'),
  redis: field(readRedisSetting, { anyOf: [TEXT, redisJson] })
    .optional()
    .describe('A URL, a socket, sentinels or a cluster. Omitted: a private redis-server under dataDir.'),
  namespace: field(readName).default(DEFAULT_NAMESPACE).describe('One protected service. Namespaces share nothing.'),
  // Read only when needed, so that an app with its own `redis` needs no variable used here.
  dataDir: field((raw) => raw)
    .default(DEFAULT_DATA_DIR)
    .describe('Private files, relative to this file. Default: .headgate.'),
  trustedProxies: field(readTrustedProxies, oneOrMany(TEXT))
    .optional()
    .describe('Proxies that are believed when they name the client.'),
  clientIpHeader: field(readHeader)
    .optional()
    .describe('The header in which trusted proxies name the client. Default: X-Forwarded-For.'),
  ipv6Prefix: field(readIpv6Prefix, orVariable({ type: 'integer', minimum: 1, maximum: 128 }))
    .default(DEFAULT_IDENTITY.ipv6Prefix)
    .describe('IPv6 addresses that share this many bits are one client. Default: 64.'),
  headers: field(readHeaders, { type: 'object', additionalProperties: TEXT })
    .optional()
    .describe('Attributes to take from request headers, as attribute: header.'),
  foldCase: field(readAttributeList, oneOrMany(TEXT)).optional().describe('Attributes that ignore letter case.'),
  secretAttributes: field(readAttributeList, oneOrMany(TEXT))
    .optional()
    .describe('Attributes to store and show only as digests, besides those that look like credentials.'),
  timezone: timezoneSchema.optional().describe('Of calendar windows. Default: UTC.'),
  exempt: matchListSchema.optional().describe('Requests that no rule and no queue applies to.'),
  deny: matchListSchema.optional().describe('Requests that are refused with 403, exempt or not.'),
  rules: z
    .preprocess((raw) => raw ?? undefined, rulesSchema.optional())
    .describe('Every rule that matches a request applies to it.'),
};

export const fileSchema = section({ ...sharedShape, ...daemonShape } satisfies Record<FileKey, unknown>);

/** An app and `replay` accept every key, and read only those that they need. */
const unread = Object.fromEntries(FILE_KEYS.map((key) => [key, z.unknown().optional()]));
export const libraryFileSchema = section({ ...unread, ...sharedShape });

const policyShape = { ...sharedShape, redis: z.unknown().optional(), namespace: z.unknown().optional() };
export const policyFileSchema = section({ ...unread, ...policyShape });

export type LibrarySettings = Pick<Settings, 'redis' | 'namespace' | 'policy'>;
type SharedDraft = z.output<z.ZodObject<typeof sharedShape>>;
type PolicyDraft = z.output<z.ZodObject<typeof policyShape>> & { signals?: unknown };

export function resolvePolicy(draft: PolicyDraft): Policy {
  const { trustedProxies = [], ipv6Prefix, headers = {}, clientIpHeader, foldCase, secretAttributes } = draft;
  const identity = {
    trustedProxies,
    ipv6Prefix,
    headers,
    ...(clientIpHeader && { clientIpHeader }),
    ...(foldCase && { foldCase }),
    ...(secretAttributes && { secretAttributes }),
  };
  const scales = scalesOf(under(['signals'], () => entriesOf(draft.signals, Infinity)));
  const rules = under(['rules'], () => resolveRules(draft.rules ?? [], scales, identity, draft.timezone));
  const lists = listsOf(draft, identity);
  const [list] = Object.keys(lists);
  // A file with no rules follows those in force, and its lists would be ignored.
  if (list && !draft.rules) throw new ConfigError('is published with "rules"; add them, or rules: []', [list], true);
  return { rules, identity, ...lists };
}

export function resolveLibrarySettings(draft: SharedDraft & { signals?: unknown }, file: string): LibrarySettings {
  const policy = resolvePolicy(draft);
  return { ...resolveRedisSettings(draft, file), policy };
}

export function resolveSettings(draft: z.output<typeof fileSchema>, file: string): Settings {
  const { database, listen, token, report, namespace, cgroup, proxy, envoy } = draft;
  if ('host' in listen && !isLoopback(listen.host) && token === undefined) {
    throw new ConfigError('other machines can reach this address; set "token", or listen on 127.0.0.1', ['listen']);
  }
  const { stream, rabbitmq } = draft.queues ?? {};
  const signals = Object.fromEntries(draft.signals ?? []);
  const dataDir = dataDirOf(draft, file);
  const withPaths = (url: string): string => resolvePaths(url, (path) => pathFrom(file, path));
  return {
    file,
    ...resolveLibrarySettings({ ...draft, signals }, file),
    ...(!draft.rules && { omitsRules: true }),
    privateRedis: draft.redis === undefined,
    ...(draft.redisTimeout && { redisTimeoutMs: draft.redisTimeout }),
    ...(database && { database: withPaths(database) }),
    node: draft.node ?? hostname(),
    listen: placeFrom(file, listen, 'listen'),
    ...(token && { token }),
    dataDir,
    persist: draft.persist,
    ...(report && {
      report: {
        cron: report.cron,
        dir: pathFrom(file, report.dir ?? join(dataDir, 'reports')),
        format: report.format,
        sinceMs: report.since,
      },
    }),
    ...(cgroup && { cgroup }),
    signals,
    ...(proxy && {
      proxy: under(['proxy'], () => ({
        ...proxy,
        listen: placeFrom(file, proxy.listen, 'listen'),
        upstream: placeFrom(file, proxy.upstream, 'upstream'),
      })),
    }),
    ...(envoy && { envoy: under(['envoy'], () => resolveEnvoy(envoy, token, file)) }),
    ...(draft.watch && { watch: true }),
    queues: {
      ...(stream && { stream }),
      ...(rabbitmq && {
        rabbitmq: { ...rabbitmq, url: withPaths(rabbitmq.url), queue: rabbitmq.queue ?? `${namespace}.checks` },
      }),
    },
  };
}
