import { HeadgateError } from '../../config/errors.ts';
import type { Settings } from '../../config/settings.ts';
import { renewed } from '../../limiter/queue-message.ts';
import { dropDeadLetter, readDeadLetters, replayDeadLetter } from '../../store/request-stream.ts';
import { Store } from '../../store/store.ts';
import type { DoorName } from './queue-meter.ts';

const CONNECT_TIMEOUT_MS = 3000;

/** `replay` and `drop` work only while the iteration that gave the letter is open. */
export interface DeadLetter {
  id: string;
  door: DoorName;
  atMs: number;
  reason: string;
  replyTo: string;
  body: Buffer;
  /** Sends it to its door again, with its timeout counted from now. */
  replay(): Promise<void>;
  drop(): Promise<void>;
}

async function* streamDeadLetters({ redis, namespace }: Settings): AsyncGenerator<DeadLetter> {
  const store = new Store(redis, namespace);
  try {
    if (!(await store.ready(CONNECT_TIMEOUT_MS))) {
      throw new HeadgateError(
        'HEADGATE_NO_QUEUE',
        `Cannot reach Redis (${store.lastError ?? 'no answer'}). Check "redis".`,
      );
    }
    for await (const entry of readDeadLetters(store)) {
      yield {
        ...entry,
        door: 'stream',
        replay: () => replayDeadLetter(store, entry, renewed(entry.body)),
        drop: () => dropDeadLetter(store, entry),
      };
    }
  } finally {
    store.close();
  }
}

/** The letters that are there when it starts, door by door and oldest first. */
export async function* deadLettersOf(settings: Settings): AsyncGenerator<DeadLetter> {
  const { stream, rabbitmq } = settings.queues;
  if (stream) yield* streamDeadLetters(settings);
  if (rabbitmq) yield* (await import('./rabbitmq-dead-letters.ts')).rabbitmqDeadLetters(rabbitmq);
}
