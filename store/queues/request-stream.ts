// The stream consumer's keys: one stream of requests, one of dead letters, and a list of answers for each caller.
// They share a slot, so that one script can acknowledge a request and answer it.

import { pairsOf } from '../../config/collections.ts';
import type { Argument, Store } from '../client/store.ts';
import { KEY } from '../keys.ts';

const GROUP = 'headgate';

/** Callers trim the stream to this, which bounds it while no daemon runs. */
const MAX_LENGTH_WITHOUT_DAEMON = 1_000_000;

/** Short enough that the store never takes a blocked connection for a silent one. */
const BLOCK_MS = 500;

/** The most entries that one call reads or settles. */
export const STREAM_BATCH = 256;

const requestsKey = (store: Store): string => store.key(KEY.requests);
const deadKey = (store: Store): string => store.key(KEY.deadLetters);
const replyKey = (store: Store, replyTo: string): string => store.key(KEY.reply(replyTo));

export interface StreamEntry {
  id: string;
  /** When it was added, on Redis's clock. */
  atMs: number;
  /** Fields that the entry lacks are empty. */
  body: Buffer;
  replyTo: string;
  /** Why it is a dead letter. */
  reason: string;
}

export interface Settlement {
  entryId: string;
  /** Empty when nobody is to be answered. */
  replyTo: string;
  answer: string;
  dead?: { reason: string; body: Buffer };
}

type RawEntry = [id: Buffer, fields: Buffer[] | null];

const EMPTY: Buffer = Buffer.alloc(0);

/** Cut short, since a caller can send a field that is too long for a JavaScript string. */
const textOf = (field = EMPTY): string => field.toString('utf8', 0, 1024);

function entryOf([rawId, rawFields]: RawEntry): StreamEntry {
  const id = rawId.toString();
  const fields = new Map(pairsOf(rawFields ?? []).map(([name, value]) => [textOf(name), value]));
  const [replyTo, reason] = [textOf(fields.get('replyTo')), textOf(fields.get('reason'))];
  return { id, atMs: Number.parseInt(id, 10), body: fields.get('request') ?? EMPTY, replyTo, reason };
}

export async function sendRequest(store: Store, body: string, replyTo: string): Promise<void> {
  await store.redis.xadd(
    requestsKey(store),
    'MAXLEN',
    '~',
    MAX_LENGTH_WITHOUT_DAEMON,
    '*',
    'request',
    body,
    'replyTo',
    replyTo,
  );
}

/** Waits a moment for answers. It blocks the connection, so `reader` must be a store of its own. */
export async function takeAnswers(reader: Store, replyTo: string): Promise<string[]> {
  const key = replyKey(reader, replyTo);
  const waiting = await reader.redis.lpop(key, STREAM_BATCH);
  return waiting ?? (await reader.redis.blpop(key, BLOCK_MS / 1000))?.slice(1) ?? [];
}

/** Waits a moment for new requests. It blocks the connection, so `reader` must be a store of its own. */
export async function takeRequests(reader: Store, worker: string): Promise<StreamEntry[]> {
  const options = ['GROUP', GROUP, worker, 'COUNT', STREAM_BATCH, 'BLOCK', BLOCK_MS];
  const reply = await reader.redis.callBuffer('xreadgroup', ...options, 'STREAMS', requestsKey(reader), '>');
  return (reply as [[Buffer, RawEntry[]]] | null)?.[0][1].map(entryOf) ?? [];
}

export interface Maintenance {
  worker: string;
  maxLength: number;
  /** The entries that this worker is still busy with, which no other should take. */
  busy: string[];
  /** It takes over at most `room` entries that no worker has touched for `idleMs`. */
  room: number;
  idleMs: number;
}

/** Creates the stream and its group if they are missing, trims it, and takes over abandoned requests. */
export async function maintainStream(
  store: Store,
  { worker, maxLength, busy, room, idleMs }: Maintenance,
): Promise<{ nowMs: number; trimmed: number; reclaimed: { entry: StreamEntry; deliveries: number }[] }> {
  const [nowMs, trimmed, claimed] = await store.runBinary<[number, number, [...RawEntry, number][]]>(
    'stream/tend',
    [requestsKey(store)],
    [GROUP, worker, maxLength, idleMs, room, ...busy],
  );
  const reclaimed = claimed.map(([id, fields, deliveries]) => ({ entry: entryOf([id, fields]), deliveries }));
  return { nowMs, trimmed, reclaimed };
}

export async function settleRequests(store: Store, settlements: Settlement[]): Promise<void> {
  const keys = [requestsKey(store), deadKey(store)];
  const lists = new Map([['', 0]]);
  const args: Argument[] = [GROUP];
  for (const { entryId, replyTo, answer, dead } of settlements) {
    const list = lists.get(replyTo) ?? keys.push(replyKey(store, replyTo));
    lists.set(replyTo, list);
    args.push(entryId, list, answer, dead?.reason ?? '', dead?.body ?? '', dead ? replyTo : '');
  }
  await store.run('stream/settle', keys, args);
}

/** `backlog` counts requests that wait or are being decided. */
export async function readStreamDepth(store: Store): Promise<{ backlog: number; deadLetters: number }> {
  const [backlog, deadLetters] = await Promise.all([
    store.redis.xlen(requestsKey(store)),
    store.redis.xlen(deadKey(store)),
  ]);
  return { backlog, deadLetters };
}

/** The dead letters that are there when it starts, oldest first. */
export async function* readDeadLetters(store: Store): AsyncGenerator<StreamEntry> {
  const last = (await store.redis.xrevrange(deadKey(store), '+', '-', 'COUNT', 1))[0]?.[0];
  for (let from = '-'; last !== undefined; ) {
    const page = await store.redis.xrangeBuffer(deadKey(store), from, last, 'COUNT', STREAM_BATCH);
    yield* page.map(entryOf);
    if (page.length < STREAM_BATCH) return;
    from = `(${page.at(-1)?.[0]}`;
  }
}

export async function replayDeadLetter(store: Store, { id, replyTo }: StreamEntry, body: Buffer): Promise<void> {
  await store.run('stream/replay', [requestsKey(store), deadKey(store)], [id, body, replyTo]);
}

export async function dropDeadLetter(store: Store, { id }: StreamEntry): Promise<void> {
  await store.redis.xdel(deadKey(store), id);
}
