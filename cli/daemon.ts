// Wires the daemon's parts together. They start in the order below and stop in the reverse.
import { createServer } from 'node:net';
import { setTimeout as sleep } from 'node:timers/promises';
import { isDeepStrictEqual } from 'node:util';
import type { Logger } from 'pino';
import { Metrics } from '../agent/metrics.ts';
import { startSampler } from '../agent/sampler.ts';
import { exportServiceMetrics } from '../agent/service-metrics.ts';
import { messageOf } from '../config/errors.ts';
import type { Policy } from '../config/rule.ts';
import type { Settings } from '../config/settings.ts';
import { startController } from '../controller/controller.ts';
import { startPolicyKeeper } from '../controller/policy-keeper.ts';
import { startTrafficObserver } from '../controller/traffic/observer.ts';
import { startApi } from '../gateway/api/api.ts';
import { listen } from '../gateway/api/listen.ts';
import { startQueueConsumers } from '../gateway/queues/consumers.ts';
import type { History, WriteReport } from '../history/index.ts';
import { createLimiter } from '../limiter/index.ts';
import { livePage } from '../reports/pages/live.ts';
import { Store } from '../store/client/store.ts';
import { readStatus, type Status } from '../store/status/status.ts';
import { readTimeline } from '../store/traffic/timeline.ts';
import { exportHistoryMetrics } from './history-metrics.ts';
import { logConnection, logRedisWarnings } from './log-connection.ts';
import { startPrivateRedis } from './private-redis.ts';
import { trafficView } from './traffic-view.ts';

export type Role = 'agent' | 'controller';

export interface Daemon {
  /** Absent on a controller whose address is taken. */
  url: string | undefined;
  proxyUrl: string | undefined;
  envoyTarget: string | undefined;
  /** Applies the rules, the signals and the proxy's upstream. Returns the changed settings that need a restart. */
  reload(settings: Settings): string[];
  /** Calls `onProgress` now and then while a long last save is getting on. */
  stop(onProgress?: () => void): Promise<void>;
}

const CONNECT_TIMEOUT_MS = 2000;
const POLL_MS = 10;
const RELOADED: string[] = [
  'policy',
  'omitsRules',
  'signals',
  'cgroup',
  'privateRedis',
  'proxy',
] satisfies (keyof Settings)[];

const rulesOf = ({ policy, omitsRules }: Settings): Policy | undefined => (omitsRules ? undefined : policy);

function needRestart(running: Settings, next: Settings): string[] {
  const keys = Object.keys({ ...running, ...next }) as (keyof Settings)[];
  const changed = keys.filter((key) => !RELOADED.includes(key) && !isDeepStrictEqual(running[key], next[key]));
  return isDeepStrictEqual(running.proxy?.listen, next.proxy?.listen) ? changed : [...changed, 'proxy.listen'];
}

/** Asked before anything is published, so that a daemon started twice by mistake changes no rule. */
async function canListen({ listen: address }: Settings, role: Role | undefined, log: Logger): Promise<boolean> {
  const trial = createServer((socket) => socket.destroy());
  try {
    await listen(trial, address);
  } catch (error) {
    // A controller can share its file with an agent on the same host.
    if (role !== 'controller') throw error;
    log.warn(`${messageOf(error)} This controller runs without its metrics and health checks.`);
    return false;
  }
  await new Promise((resolve) => trial.close(resolve));
  return true;
}

/** A lost connection is logged elsewhere; any other cause is logged when it first appears. */
function statusReader(store: Store, log: Logger): () => Promise<Status> {
  let logged: string | undefined;
  return () =>
    readStatus(store).catch((cause) => {
      const error = messageOf(cause);
      if (store.redis.status === 'ready' && error !== logged) log.warn({ error }, 'The status cannot be read');
      logged = error;
      throw cause;
    });
}

type Stop = (onProgress?: () => void) => void | Promise<void>;

async function startParts(settings: Settings, role: Role | undefined, log: Logger, stops: Stop[]) {
  const { redis, namespace, node, redisTimeoutMs } = settings;
  async function keep<Part extends { stop: Stop; first?: Promise<void> }>(starting: Part | Promise<Part>) {
    const part = await starting;
    stops.push((onProgress) => part.stop(onProgress));
    await part.first;
    return part;
  }

  const servesHttp = await canListen(settings, role, log);
  if (settings.privateRedis && 'socket' in redis) await keep(startPrivateRedis(redis.socket, settings.dataDir, log));
  const store = new Store(redis, namespace, redisTimeoutMs);
  stops.push(() => store.close());
  await store.ready(CONNECT_TIMEOUT_MS);
  await keep(logConnection(store, redis, log));
  const daemon = { node, isAgent: role === 'agent', privateRedis: settings.privateRedis };
  const keeper = await keep(startPolicyKeeper({ ...daemon, policy: rulesOf(settings), store, log }));
  const redisWasEmpty = keeper.waiting();
  await keep(logRedisWarnings(store, log));

  const metrics = new Metrics(log);
  const ticks = metrics.histogram('control_tick_duration_seconds', 'How long this daemon took to steer all rules.');
  const observeTick = (seconds: number): void => ticks.observe(seconds);
  const controller =
    role === 'agent'
      ? undefined
      : await keep(startController({ node, store, log, policy: keeper.inForce, observeTick }));
  let history: History | undefined;
  if (controller) {
    await keep(startTrafficObserver({ store, log, policy: keeper.inForce, leadership: controller.leadership }));
    const { startHistory } = await import('../history/index.ts');
    const { report } = settings;
    const writeReport: WriteReport | undefined =
      report &&
      (async (database) => (await import('../reports/capacity/file.ts')).writeReportFile(database, report, Date.now()));
    history = await keep(startHistory({ settings, store, log, leadership: controller.leadership, writeReport }));
    exportHistoryMetrics(metrics, history, settings.persist.everyMs);
  }
  if (redisWasEmpty) {
    // History may have brought the rules back by now. Counters can be restored only once there are some.
    while (keeper.waiting()) await sleep(POLL_MS);
    await history?.restore();
  }
  const status = statusReader(store, log);
  exportServiceMetrics(metrics, { node, status, isLeader: () => controller?.leadership() !== undefined });

  const limiter = await createLimiter({
    redis,
    namespace,
    timeoutMs: redisTimeoutMs,
    watchEventLoop: false,
    onWarning: ({ code, message }) => log.warn({ code }, message),
  });
  stops.push(() => limiter.close());

  const sampler = role === 'controller' ? undefined : await keep(startSampler({ settings, store, log }));
  if (sampler) await keep(startQueueConsumers({ settings, store, limiter, metrics, log }));
  const traffic = { top: () => trafficView(store), timeline: (afterMs: number) => readTimeline(store, afterMs) };
  let serving = false;
  const api = servesHttp
    ? await keep(
        startApi({ isServing: () => serving, settings, log, limiter, status, traffic, metrics, page: livePage }),
      )
    : undefined;
  const proxy =
    sampler && settings.proxy
      ? await keep((await import('../gateway/proxy/proxy.ts')).startProxy(settings, settings.proxy, metrics, log))
      : undefined;
  const envoyOptions = { token: settings.token, limiter, metrics, log };
  const envoy =
    sampler && settings.envoy
      ? await keep((await import('../gateway/envoy/server.ts')).startEnvoyService(settings.envoy, envoyOptions))
      : undefined;
  serving = true;
  stops.push(() => {
    serving = false;
  });

  return {
    url: api?.url,
    proxyUrl: proxy?.url,
    envoyTarget: envoy?.target,
    reload(next: Settings): string[] {
      keeper.reload(rulesOf(next));
      sampler?.reload(next);
      if (next.proxy) proxy?.reload(next.proxy);
      return needRestart(settings, next);
    },
  };
}

/** Resolves once the daemon serves, whether or not Redis is up. A start that fails leaves nothing running. */
export async function startDaemon(settings: Settings, role: Role | undefined, log: Logger): Promise<Daemon> {
  const stops: Stop[] = [];
  async function stop(onProgress?: () => void): Promise<void> {
    for (const stopPart of stops.splice(0).reverse()) {
      try {
        await stopPart(onProgress);
      } catch (error) {
        log.warn({ error: messageOf(error) }, 'A part did not stop cleanly');
      }
    }
  }
  try {
    return { ...(await startParts(settings, role, log, stops)), stop };
  } catch (error) {
    await stop();
    throw error;
  }
}
