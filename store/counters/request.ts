// Writes the binary request that every script on counters takes. protocol.ts gives the layout.
import type { Store } from '../client/store.ts';
import { KEY } from '../keys.ts';
import { TABLE_HASH_SHIFT } from './counter-key.ts';
import {
  COUNT_ALLOWED,
  COUNT_REFUSED,
  type PendingAdjustment,
  type Operation as Sent,
  type Step as SentStep,
} from './operation.ts';
import { Adjustment, Operation, Protocol, Request, RuleHeader, Step, Usage as UsageRecord } from './protocol.ts';
import { type Shard, updateBoundaries } from './rule-counters.ts';
import type { Usage } from './usage.ts';

export interface RequestCounter {
  readonly key: string;
  readonly hash: number;
  readonly ownLimit?: number | undefined;
  /** The sum of what the operations want from it. */
  wanted: number;
  /** Its place among its rule's counters, from 1. `startRequest` sets it. */
  number: number;
}

/** One rule's part of a request. */
export interface RequestRule<Counter extends RequestCounter = RequestCounter> {
  readonly shard: Shard;
  readonly counters: Counter[];
  /** The checks to count, and their cost. A batch with no operations has `usage` in their place. */
  allowed: number;
  servedCost: number;
  usage: Usage | undefined;
  minDepth: number;
}

/** What a batch leaves in Redis to show that it ran. See Request. */
export interface Receipt {
  field: string;
  text: string;
  keep: number;
}

export const NO_RECEIPT: Receipt = { field: '', text: '', keep: 0 };

export interface RequestHead {
  /** An estimate of Redis's time, which picks the calendar periods to send. */
  nowMs: number;
  deadlineMs: number;
  adjustments: number;
  operations: number;
  receipt: Receipt;
}

const INDEX_BITS = 12;

// Requests are written one at a time and then copied, so they share one buffer. It fits the largest of them.
const scratch = Buffer.allocUnsafeSlow(1 << 20);
const view = new DataView(scratch.buffer);
const order = new Int32Array(1 << INDEX_BITS);
let position = 0;

/** The KEYS of every script on counters. */
export function counterKeys(store: Store, partition: number): string[] {
  const names = [KEY.ledgers, KEY.limits, ...(store.partitions.length > 1 ? [KEY.absent] : [])];
  return names.map((name) => store.keyIn(partition, name));
}

/** Returns the position after the text. Most keys are short and ASCII, and copying those here saves a native call. */
function writeText(text: string, at: number): number {
  let length = 0;
  for (; length < text.length; length++) {
    const code = text.charCodeAt(length);
    if (code > 127) {
      length = scratch.write(text, at + 1, 255);
      break;
    }
    scratch[at + 1 + length] = code;
  }
  scratch[at] = length;
  return at + 1 + length;
}

function writeRule({ shard, counters, allowed, servedCost, usage, minDepth }: RequestRule, nowMs: number): void {
  const [start, count] = [position, counters.length];
  if (shard.rule.calendar) updateBoundaries(shard, nowMs);
  scratch.set(shard.header, start);
  position = writeText(shard.carryOver ? shard.otherIds : '', start + shard.header.length);
  scratch[position++] = usage ? UsageRecord.bytes : 0;
  if (usage) position += UsageRecord.encode(usage).copy(scratch, position);
  let ownLimits = false;
  for (let i = 0; i < count; i++)
    order[i] = (((counters[i] as RequestCounter).hash >> TABLE_HASH_SHIFT) << INDEX_BITS) | i;
  if (count > 1) order.subarray(0, count).sort();
  for (let i = 0; i < count; i++) {
    const counter = counters[(order[i] as number) & ((1 << INDEX_BITS) - 1)] as RequestCounter;
    counter.number = i + 1;
    ownLimits ||= counter.ownLimit !== undefined;
    position = writeText(counter.key, position);
  }
  const [hashesAt, limitsAt] = [position + 8 * count, position + 10 * count];
  for (const { number, wanted, hash, ownLimit = Protocol.NO_OWN_LIMIT } of counters) {
    view.setFloat64(position + 8 * (number - 1), wanted, true);
    view.setUint16(hashesAt + 2 * (number - 1), hash >> TABLE_HASH_SHIFT, true);
    if (ownLimits) view.setFloat64(limitsAt + 8 * (number - 1), ownLimit, true);
  }
  position = limitsAt + (ownLimits ? 8 * count : 0);

  const { at } = RuleHeader;
  view.setUint8(start + at.ownLimits, Number(ownLimits));
  view.setUint16(start + at.counters, count, true);
  view.setFloat64(start + at.limit, shard.limit, true);
  view.setFloat64(start + at.minDepth, minDepth, true);
  view.setUint16(start + at.allowed, allowed, true);
  view.setFloat64(start + at.servedCost, servedCost, true);
}

function isSingle({ shard, counters }: RequestRule): boolean {
  const wanted = counters.length === 1 ? (counters[0] as RequestCounter).wanted : 0;
  return wanted > Protocol.EPSILON && wanted < Number.POSITIVE_INFINITY && !shard.carryOver && shard.rule.shards === 1;
}

/** Starts a request and numbers its counters. Its operations and `finishRequest` must follow in the same turn. */
export function startRequest(head: RequestHead, rules: readonly RequestRule[]): void {
  const { at } = Request;
  view.setUint8(at.version, Protocol.VERSION);
  view.setFloat64(at.deadlineMs, head.deadlineMs, true);
  view.setUint8(at.single, Number(head.operations > 0 && head.adjustments === 0 && rules.every(isSingle)));
  view.setUint16(at.rules, rules.length, true);
  view.setUint16(at.adjustments, head.adjustments, true);
  view.setUint16(at.operations, head.operations, true);
  view.setUint8(at.keepReceipts, head.receipt.keep);
  position = writeText(head.receipt.text, writeText(head.receipt.field, at.receiptField));
  for (const rule of rules) writeRule(rule, head.nowMs);
}

export function writeAdjustment({ adjustment }: PendingAdjustment, rule: number, counter: number): void {
  const { kind, amount = 0, min = 0, max = Number.POSITIVE_INFINITY, atMs = 0, forMs = 0, idempotency } = adjustment;
  const { at } = Adjustment;
  view.setUint8(position + at.kind, kind);
  view.setUint16(position + at.rule, rule, true);
  view.setUint16(position + at.counter, counter, true);
  view.setFloat64(position + at.amount, amount, true);
  view.setFloat64(position + at.min, min, true);
  view.setFloat64(position + at.max, max, true);
  view.setFloat64(position + at.atMs, atMs, true);
  view.setFloat64(position + at.forMs, forMs, true);
  view.setUint32(position + at.keepIdMs, idempotency?.keepMs ?? 0, true);
  position = writeText(idempotency?.id ?? '', position + at.id);
}

/** For an operation that is like the last, but for the counters that `writeCounter` then gives. */
export function repeatOperation(): void {
  view.setUint8(position++, 0);
}

export function writeCounter(number: number): void {
  view.setUint16(position, number, true);
  position += 2;
}

export function writeOperation({ kind, counts, steps, atMs = 0, idempotency }: Sent): void {
  const { at } = Operation;
  view.setUint8(position++, 1);
  view.setUint8(position + at.kind, kind);
  view.setUint8(position + at.countAllowed, counts & COUNT_ALLOWED ? 1 : 0);
  view.setUint8(position + at.countRefused, counts & COUNT_REFUSED ? 1 : 0);
  view.setUint8(position + at.steps, steps.length);
  view.setFloat64(position + at.atMs, atMs, true);
  view.setUint32(position + at.keepIdMs, idempotency?.keepMs ?? 0, true);
  position = writeText(idempotency?.id ?? '', position + at.id);
}

/** Takes the number that the step's rule has in this request, and those of a `fair` rule's positions. */
export function writeStep(step: SentStep, rule: number, fairRule = 0, tenant = 0, round = 0): void {
  const { at } = Step;
  view.setUint16(position + at.rule, rule, true);
  view.setFloat64(position + at.cost, step.cost, true);
  view.setFloat64(position + at.amount, step.amount, true);
  view.setUint8(position + at.minRoom, step.options.minRoom);
  view.setFloat64(position + at.depth, step.options.depth, true);
  view.setUint16(position + at.fairRule, fairRule, true);
  view.setUint16(position + at.tenant, tenant, true);
  view.setUint16(position + at.round, round, true);
  position = writeText(step.route, position + at.route);
}

export function finishRequest(): Buffer {
  const request = Buffer.allocUnsafe(position);
  scratch.copy(request, 0, 0, position);
  return request;
}

/** A request that only names counters, for the scripts that reset and restore them. It numbers the counters. */
export function requestFor(shard: Shard, counters: RequestCounter[]): Buffer {
  const head = {
    deadlineMs: Number.POSITIVE_INFINITY,
    nowMs: Date.now(),
    adjustments: 0,
    operations: 0,
    receipt: NO_RECEIPT,
  };
  startRequest(head, [{ shard, counters, allowed: 0, servedCost: 0, usage: undefined, minDepth: 1 }]);
  return finishRequest();
}
