import type { Logger } from 'pino';
import type { Settings } from '../../config/settings.ts';
import type { Store } from '../../store/store.ts';
import type { Metrics } from '../metrics.ts';
import { type Answering, RETRY_DELAYS_MS } from './queue-answer.ts';
import { queueMeters } from './queue-meter.ts';
import { startStreamDoor } from './stream-door.ts';

export interface QueueDoorsOptions {
  settings: Settings;
  store: Store;
  limiter: Answering['limiter'];
  metrics: Metrics;
  log: Logger;
  retryDelaysMs?: number[];
}

/** Starts the doors that `settings.queues` switches on. Neither waits for its queue to be reachable. */
export async function startQueueDoors(options: QueueDoorsOptions): Promise<{ stop(): Promise<void> }> {
  const { stream, rabbitmq } = options.settings.queues;
  const doors: { stop(): Promise<void> }[] = [];
  const meterOf = queueMeters(options.metrics);
  const shared = { retryDelaysMs: RETRY_DELAYS_MS, ...options };
  if (rabbitmq) {
    const { startRabbitmqDoor } = await import('./rabbitmq-door.ts');
    doors.push(await startRabbitmqDoor({ ...shared, ...rabbitmq, meter: meterOf('rabbitmq') }));
  }
  if (stream) doors.push(startStreamDoor({ ...shared, ...stream, meter: meterOf('stream') }));
  return {
    async stop() {
      await Promise.all(doors.map((door) => door.stop()));
    },
  };
}
