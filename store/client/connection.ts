import { isIP } from 'node:net';
import type { ConnectionOptions } from 'node:tls';
import { Cluster, Redis, type RedisOptions, ReplyError } from 'ioredis';
import type { RedisSetting } from '../../config/settings.ts';
import { explainTls, tlsOptionsOf } from '../../config/tls.ts';
import { REDIS_TLS_NAMES, redisServerOf } from '../../config/urls/redis.ts';
import { DirectConnector } from './connector.ts';
import { connectThroughSentinels } from './sentinel.ts';
import { clearInterval, clearTimeout, performance, setInterval, setTimeout } from './timers.ts';

export type Client = Redis | Cluster;

export type ConnectionError = Error & { code?: string; command?: { name: string }; lastNodeError?: ConnectionError };

const retryDelayMs = (attempt: number): number => Math.min(attempt * 50, 400) + Math.random() * 100;

// A script must run at most once and never late, so ioredis may neither queue nor resend a command.
const NEVER_REPLAY = {
  protocol: 2,
  autoResendUnfulfilledCommands: false,
  maxRetriesPerRequest: 0,
  connectTimeout: 2000,
  disconnectTimeout: 200,
  maxLoadingRetryTime: 250,
  // A demoted master keeps its sockets open; a new connection finds its successor.
  reconnectOnError: (error: Error): boolean => error.message.includes('READONLY'),
} satisfies RedisOptions;

/** Node sends the host's name (SNI) only when told to, and a service behind a shared address routes by it. */
function withServerName(tls: ConnectionOptions | undefined, host = ''): ConnectionOptions | undefined {
  return tls && { ...tls, servername: tls.servername ?? (isIP(host) ? undefined : host) };
}

function addressOf(hostAndPort: string): { host: string; port: number } {
  const colon = hostAndPort.lastIndexOf(':');
  return { host: hostAndPort.slice(0, colon).replace(/^\[|\]$/g, ''), port: Number(hostAndPort.slice(colon + 1)) };
}

export function connect(setting: RedisSetting): Client {
  const server = 'url' in setting ? redisServerOf(setting) : setting;
  const tls = server.tls && tlsOptionsOf(server.tls, REDIS_TLS_NAMES);
  const access = { ...NEVER_REPLAY, username: server.username, password: server.password, tls };
  if ('cluster' in server) {
    const cluster = new Cluster(server.cluster.map(addressOf), {
      redisOptions: access,
      enableOfflineQueue: false,
      clusterRetryStrategy: retryDelayMs,
      retryDelayOnFailover: 0,
      retryDelayOnClusterDown: 0,
      retryDelayOnTryAgain: 10,
      // Certificates name hosts, so TLS must connect by name.
      ...(tls && { dnsLookup: (address, done) => done(null, address) }),
    });
    return cluster.on('+node', ({ options }: Redis) => {
      options.tls = withServerName(tls, options.host);
    });
  }
  const options = { ...access, enableOfflineQueue: false, retryStrategy: retryDelayMs };
  if ('host' in server) {
    const { host, port, db, family = 0 } = server;
    const redis = new Redis({
      ...options,
      Connector: DirectConnector,
      host,
      port,
      db,
      family,
      tls: withServerName(tls, host),
    });
    // When SELECT fails, ioredis reports it and goes on in database 0.
    return redis.on('error', (error: ConnectionError) => error.command?.name === 'select' && redis.stream.destroy());
  }
  if ('socket' in server) return new Redis({ ...options, Connector: DirectConnector, path: server.socket });
  return connectThroughSentinels({
    ...options,
    name: server.name,
    sentinels: server.sentinels.map(addressOf),
    sentinelUsername: server.sentinelUsername,
    sentinelPassword: server.sentinelPassword,
    sentinelRetryStrategy: retryDelayMs,
    sentinelCommandTimeout: 1000,
    enableTLSForSentinelMode: tls !== undefined,
    sentinelTLS: tls,
  });
}

/** Why a connection failed and, where a setting is the cause, the fix. Undefined for the echo of an earlier failure. */
export function explainFailure(error: ConnectionError): string | undefined {
  const { message, code, command } = error.lastNodeError ?? error;
  if (message.includes('enableOfflineQueue')) return undefined;
  if (command?.name === 'select' && /DB index|cluster mode/i.test(message)) {
    return `${message}; use a database number that the server has, or none, at the end of the URL`;
  }
  return explainTls(message || String(code), {
    authority:
      'set "redis.tls.ca" to the PEM file of its authority or, if none is published, "redis.tls.verify" to false',
    host: 'use a host that the certificate names, or set "redis.tls.servername" to that name',
  });
}

export function mastersOf(client: Client): Redis[] {
  return client instanceof Cluster ? client.nodes('master') : [client];
}

const POLL_STATUS_MS = 20;

function whenReady(client: Client, timeoutMs: number): Promise<boolean> {
  if (client.status === 'ready') return Promise.resolve(true);
  if (client.status === 'wait') client.connect().catch(() => {});
  return new Promise((resolve) => {
    const settle = (): void => {
      clearTimeout(timer);
      clearInterval(poll);
      client.off('ready', settle).off('error', settle).off('end', settle);
      resolve(client.status === 'ready');
    };
    const timer = setTimeout(settle, Math.max(0, timeoutMs));
    // ioredis emits `ready` through `process.nextTick`, which Jest's fake timers stop.
    const poll = setInterval(() => client.status === 'ready' && settle(), POLL_STATUS_MS);
    client.on('ready', settle).on('error', settle).on('end', settle);
  });
}

/** Resolves to true once connected, and to false at the first failure or after `timeoutMs`. */
export async function whenAllReady(client: Client, timeoutMs: number): Promise<boolean> {
  const deadline = performance.now() + timeoutMs;
  if (!(await whenReady(client, timeoutMs))) return false;
  // A cluster is ready before it has connected to its masters, and rejects commands for one that is connecting.
  await Promise.all(mastersOf(client).map((master) => whenReady(master, deadline - performance.now())));
  return true;
}

export const WATCH_EVERY_MS = 500;

/**
 * Drops a connection that owes a reply and has sent nothing for about `silenceMs`, which rejects its commands.
 * It counts timer turns, not time, because ioredis's own `socketTimeout` also fires after an event-loop stall.
 */
export function dropSilentConnections(client: Client, silenceMs: number, onTick: () => void): NodeJS.Timeout {
  const seen = new WeakMap<object, { bytes: number; silent: number }>();
  return setInterval(() => {
    onTick();
    for (const { stream, commandQueue } of client instanceof Cluster ? client.nodes() : [client]) {
      if (!stream || stream.destroyed) continue;
      const last = seen.get(stream);
      const silent = commandQueue.length > 0 && last?.bytes === stream.bytesRead ? last.silent + 1 : 0;
      seen.set(stream, { bytes: stream.bytesRead, silent });
      if (silent * WATCH_EVERY_MS >= silenceMs) stream.destroy(new Error('Redis stopped answering'));
    }
  }, WATCH_EVERY_MS).unref();
}

/** True when a command was refused, by Redis or before it was sent. After any other failure it may have run. */
export function wasNotRun(error: unknown): boolean {
  return error instanceof ReplyError || (error instanceof Error && error.message.includes('enableOfflineQueue'));
}

/** True when Redis refused a call because it does not hold the script, as after a restart or a failover. */
export function lacksScript(error: unknown): boolean {
  return error instanceof Error && error.message.startsWith('NOSCRIPT');
}
