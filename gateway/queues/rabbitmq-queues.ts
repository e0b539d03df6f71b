// Declares RabbitMQ's queues and publishes to them, for the daemon and the command line alike.
import type { Channel, ConfirmChannel, Options, Replies } from 'amqplib';
import { MAX_WAIT_MS } from './message.ts';

const MAX_DEAD_LETTERS = 10_000;

export const REASON_HEADER = 'x-headgate-reason';

export const deadQueueOf = (queue: string): string => `${queue}.dead`;

export function declareRequestQueue(channel: Channel, queue: string): Promise<Replies.AssertQueue> {
  const deadLettering = { deadLetterExchange: '', deadLetterRoutingKey: deadQueueOf(queue) };
  return channel.assertQueue(queue, { durable: true, messageTtl: MAX_WAIT_MS, ...deadLettering });
}

/** Declares both queues. `backlog` leaves out the requests that daemons have taken. */
export async function declareQueues(
  channel: Channel,
  queue: string,
): Promise<{ backlog: number; deadLetters: number }> {
  const dead = await channel.assertQueue(deadQueueOf(queue), { durable: true, maxLength: MAX_DEAD_LETTERS });
  const requests = await declareRequestQueue(channel, queue);
  return { backlog: requests.messageCount, deadLetters: dead.messageCount };
}

/** Resolves once the broker has confirmed the message. */
export function publish(channel: ConfirmChannel, queue: string, body: Buffer, options: Options.Publish): Promise<void> {
  return new Promise((resolve, reject) => {
    channel.sendToQueue(queue, body, options, (error) => (error ? reject(error) : resolve()));
  });
}
