// Answers requests from a Redis Stream, as one worker of a consumer group. A request stays pending until one script
// answers and deletes it, so whatever goes wrong on the way, some worker takes it over.
import { randomUUID } from 'node:crypto';
import { setMaxListeners } from 'node:events';
import { setImmediate as nextTurn, setTimeout as sleep } from 'node:timers/promises';
import type { Logger } from 'pino';
import type { Settings } from '../../config/settings.ts';
import { startPeriodic } from '../../store/client/periodic.ts';
import { Store } from '../../store/client/store.ts';
import {
  maintainStream,
  readStreamDepth,
  type Settlement,
  STREAM_BATCH,
  type StreamEntry,
  settleRequests,
  takeRequests,
} from '../../store/queues/request-stream.ts';
import { answerDelivery, type Delivery, type DeliveryOptions, exhausted } from './delivery.ts';
import { badMessage } from './message.ts';
import type { QueueMetrics } from './metrics.ts';

const MAX_IN_FLIGHT = 4 * STREAM_BATCH;
const ABANDONED_AFTER_MS = 2000;
const MAX_DELIVERIES = 5;
const RETRY_MS = 100;
const MAX_CLOCK_READ_MS = 250;
const REPLY_NAME = /^[\w.:-]{0,128}$/;

export interface StreamConsumerOptions extends DeliveryOptions {
  settings: Pick<Settings, 'redis' | 'namespace' | 'node'>;
  maxLength: number;
  store: Store;
  queueMetrics: QueueMetrics;
  log: Logger;
}

function deliveryOf({ body, replyTo, atMs }: StreamEntry, deliveries: number, nowMs: number): Delivery {
  const delivery = { body, replyTo, waitedMs: Math.max(0, nowMs - atMs) };
  if (!REPLY_NAME.test(replyTo)) {
    const rejection = badMessage('"replyTo" must be at most 128 letters, digits and the marks _ . : -');
    return { ...delivery, replyTo: '', rejection };
  }
  if (deliveries <= MAX_DELIVERIES) return delivery;
  const rejection = exhausted(`${MAX_DELIVERIES} workers in turn took the request and never answered it.`);
  return { ...delivery, rejection };
}

export function startStreamConsumer(options: StreamConsumerOptions): { stop(): Promise<void> } {
  const { settings, maxLength, store, queueMetrics, log } = options;
  const worker = `${settings.node}:${randomUUID()}`;
  const reader = new Store(settings.redis, settings.namespace);
  const stopping = new AbortController();
  setMaxListeners(0, stopping.signal);
  /** The entries being worked on, by id. */
  const inFlight = new Map<string, Promise<void>>();
  /** Redis's clock less `performance.now()`; unknown until the first maintenance run. */
  let clockOffsetMs: number | undefined;
  let batch: { settlements: Settlement[]; done: Promise<void> } | undefined;

  /** The settlements of one turn of the event loop go to Redis in one script call. */
  function settle(settlement: Settlement): Promise<void> {
    if (!batch || batch.settlements.length === STREAM_BATCH) {
      const settlements: Settlement[] = [];
      const done = nextTurn().then(() => {
        batch = undefined;
        return settleRequests(store, settlements);
      });
      batch = { settlements, done };
    }
    batch.settlements.push(settlement);
    return batch.done;
  }

  async function serve(entryId: string, delivery: Delivery): Promise<void> {
    try {
      const outcome = await answerDelivery(delivery, options, stopping.signal);
      if (!outcome) return;
      await settle({ entryId, replyTo: delivery.replyTo, answer: outcome.answer, dead: outcome.dead });
      queueMetrics.settled(outcome);
    } catch (error) {
      log.debug({ err: error }, 'A Stream request stays pending');
    } finally {
      inFlight.delete(entryId);
    }
  }

  function start(entry: StreamEntry, deliveries: number): void {
    if (inFlight.has(entry.id)) return;
    inFlight.set(entry.id, serve(entry.id, deliveryOf(entry, deliveries, performance.now() + (clockOffsetMs ?? 0))));
  }

  const maintenance = startPeriodic({ name: 'Maintaining the request stream', store, log }, async () => {
    const room = Math.max(0, MAX_IN_FLIGHT - inFlight.size);
    const busy = [...inFlight.keys()];
    const askedAtMs = performance.now();
    const maintained = await maintainStream(store, { worker, maxLength, busy, room, idleMs: ABANDONED_AFTER_MS });
    // A reply that was delayed would make every request look younger than it is.
    const prompt = performance.now() - askedAtMs < MAX_CLOCK_READ_MS;
    if (prompt || clockOffsetMs === undefined) clockOffsetMs = maintained.nowMs - performance.now();
    queueMetrics.trimmed(maintained.trimmed);
    if (maintained.trimmed > 0) {
      log.warn(
        `Dropped the ${maintained.trimmed} oldest Stream requests. Add daemons, or raise queues.stream.maxLength.`,
      );
    }
    for (const { entry, deliveries } of maintained.reclaimed) start(entry, deliveries);
  });

  async function read(): Promise<void> {
    while (!stopping.signal.aborted) {
      if (clockOffsetMs === undefined) await sleep(RETRY_MS);
      // Half of the capacity is kept for requests reclaimed from dead workers, which are older.
      else if (inFlight.size > MAX_IN_FLIGHT / 2) await Promise.race([inFlight.values().next().value, sleep(RETRY_MS)]);
      else {
        // The maintenance run reports an outage, and recreates a missing consumer group.
        const entries = await takeRequests(reader, worker).catch(() => sleep(RETRY_MS, []));
        for (const entry of entries) start(entry, 1);
      }
    }
  }
  const reading = read();
  queueMetrics.watch(() => readStreamDepth(store));

  return {
    async stop() {
      stopping.abort();
      await Promise.all([maintenance.stop(), reading]);
      await Promise.all(inFlight.values());
      reader.close();
    },
  };
}
