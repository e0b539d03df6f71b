// One call of lua/decide.lua: the operations in it, the counters that they touch, and their answers.
import { hashOf, keyOfValues } from './counter-key.ts';
import {
  COUNT_ALLOWED,
  type Delivery,
  GRANTED,
  type Operation,
  type PendingAdjustment,
  type Reading,
  type Step,
  UNREAD,
} from './operation.ts';
import { Kind } from './protocol.ts';
import { ReplyReader } from './reply.ts';
import {
  finishRequest,
  type Receipt,
  type RequestCounter,
  type RequestRule,
  repeatOperation,
  startRequest,
  writeAdjustment,
  writeCounter,
  writeOperation,
  writeStep,
} from './request.ts';
import { holdsPositions, type Shard } from './rule-counters.ts';
import type { Usage } from './usage.ts';

export interface BatchRule extends RequestRule<BatchCounter> {
  readonly number: number;
}

export interface BatchCounter extends RequestCounter {
  readonly rule: BatchRule;
  /** Another counter whose hash falls in the same bucket. */
  readonly next: BatchCounter | undefined;
  /** From the reply. `used` then follows the operations as they are answered. */
  reading: Reading;
  used: number;
}

/** Hears what a reply says beyond its answers. */
export interface ReplyListener {
  /** A rule's running total of demand in this partition, just before and after the batch. */
  onDemand(shard: Shard, before: number, after: number, askedAtMs: number): void;
  /** What a counter holds after the batch. */
  onCounter(counter: BatchCounter, askedAtMs: number): void;
}

// Small enough that Node fills the next batch while Redis runs this one, and that no call holds Redis for long.
const MAX_OPERATIONS = 128;
const MAX_STEPS = 384;
const MIN_BUCKETS = 8;
/** No counter has room for this, so the script judges its operations one by one. */
const JUDGE_EACH = Number.POSITIVE_INFINITY;

/** The keys of a tenant's position and of its round's, for a step of a `fair` rule. */
export function positionKeysOf({ key, options: { depth, tenant } }: Step): [tenant: string, round: string] {
  return [keyOfValues([key, String(depth), tenant]), keyOfValues([key, String(depth)])];
}

export class Batch {
  readonly operations: Operation[] = [];
  readonly adjustments: PendingAdjustment[] = [];
  /** Set when it is sent. */
  delivery: Delivery | undefined;
  /** Set once Redis has said that it lacks the script. */
  needsSource = false;
  readonly #rules: BatchRule[] = [];
  /** The counter of each step in turn; that of a `fair` rule is followed by the tenant's and the round's. */
  readonly #operationCounters: BatchCounter[] = [];
  readonly #adjustedCounters: BatchCounter[] = [];
  // Keys come with their hash, so this finds a counter in a fraction of the time that a Map takes.
  readonly #buckets: (BatchCounter | undefined)[];

  /** `expectedSize` only tunes it. */
  constructor(expectedSize = 0) {
    this.#buckets = new Array(MIN_BUCKETS + expectedSize);
  }

  get size(): number {
    return this.operations.length + this.adjustments.length;
  }

  get full(): boolean {
    return this.size >= MAX_OPERATIONS || this.#operationCounters.length >= MAX_STEPS;
  }

  /** False when the operation needs another batch: this one holds one of its counters under another rule or limit. */
  add(operation: Operation | PendingAdjustment): boolean {
    if ('adjustment' in operation) return this.#addAdjustment(operation);
    const { kind, steps } = operation;
    const counters = this.#operationCounters;
    const first = counters.length;
    for (let i = 0; i < steps.length; i++) {
      const step = steps[i] as Step;
      if (
        this.#addCounter(counters, step.shard, step.key, step.hash, step.options.ownLimit) &&
        (!step.shard.positions || this.#addPositions(counters, step, step.shard.positions))
      )
        continue;
      counters.length = first;
      return false;
    }
    this.operations.push(operation);

    const special = kind !== Kind.CHECK || operation.idempotency !== undefined;
    for (let i = 0, at = first; i < steps.length; i++) {
      const { cost, amount, options, shard } = steps[i] as Step;
      const counter = counters[at] as BatchCounter;
      const { rule } = counter;
      counter.wanted += special || cost === 0 || shard.positions ? JUDGE_EACH : amount;
      if (options.depth < rule.minDepth) rule.minDepth = options.depth;
      if (operation.counts & COUNT_ALLOWED && !shard.rule.auxiliary) {
        rule.allowed++;
        rule.servedCost += cost;
      }
      at += shard.positions ? 3 : 1;
    }
    return true;
  }

  /** For a batch with no operations: adds decisions that no script counted to a rule's totals. False as for `add`. */
  addUsage(shard: Shard, usage: Usage): boolean {
    const rule = this.#rule(shard);
    if (rule) rule.usage = usage;
    return rule !== undefined;
  }

  /** The script's argument. It changes nothing when Redis's clock is past `deadlineMs`. */
  encode(nowMs: number, deadlineMs: number, receipt: Receipt): Buffer {
    const [adjustments, operations] = [this.adjustments.length, this.operations.length];
    startRequest({ nowMs, deadlineMs, adjustments, operations, receipt }, this.#rules);
    for (let i = 0; i < adjustments; i++) {
      const { rule, number } = this.#adjustedCounters[i] as BatchCounter;
      writeAdjustment(this.adjustments[i] as PendingAdjustment, rule.number, number);
    }
    writeOperations(this.operations, this.#operationCounters);
    return finishRequest();
  }

  /** Answers every operation, in order. Returns Redis's time. */
  decode(bytes: Buffer, listener: ReplyListener, askedAtMs: number): number {
    const reply = new ReplyReader(bytes);
    for (const rule of this.#rules) reply.readRule(rule, listener, askedAtMs);
    for (const adjustment of this.adjustments) adjustment.answer(GRANTED, askedAtMs);

    let at = 0;
    for (let number = 1; number <= this.operations.length; number++) {
      const operation = this.operations[number - 1] as Operation;
      const judged = reply.readVerdict(number);
      const verdict = judged ?? GRANTED;
      for (let i = 0; i < operation.steps.length; i++) {
        const step = operation.steps[i] as Step;
        const counter = this.#operationCounters[at] as BatchCounter;
        at += step.shard.positions ? 3 : 1;
        step.reading = counter.reading;
        if (!judged || !reply.readStep(step)) {
          step.used = counter.used;
          step.room = counter.reading.capacity * step.options.depth - counter.used;
        }
        if (!verdict.repeated) counter.used = step.used + spentBy(operation, step, verdict.granted);
      }
      operation.answer(verdict, askedAtMs);
    }
    for (const { shard, counters } of this.#rules) {
      if (!holdsPositions(shard)) for (const counter of counters) listener.onCounter(counter, askedAtMs);
    }
    return reply.nowMs;
  }

  #addAdjustment(pending: PendingAdjustment): boolean {
    const [{ shard, key, hash, options }] = pending.steps;
    const added = this.#addCounter(this.#adjustedCounters, shard, key, hash, options.ownLimit);
    if (added) this.adjustments.push(pending);
    this.#adjustedCounters.length = this.adjustments.length;
    return added;
  }

  #rule(shard: Shard): BatchRule | undefined {
    for (const rule of this.#rules) if (rule.shard.id === shard.id) return rule.shard === shard ? rule : undefined;
    const rule: BatchRule = {
      shard,
      number: this.#rules.length + 1,
      counters: [],
      allowed: 0,
      servedCost: 0,
      usage: undefined,
      minDepth: 1,
    };
    this.#rules.push(rule);
    return rule;
  }

  #addCounter(list: BatchCounter[], shard: Shard, key: string, hash: number, ownLimit: number | undefined): boolean {
    // The lowest bits pick the partition, so they are the same throughout a batch.
    const bucket = (hash >> 4) % this.#buckets.length;
    const next = this.#buckets[bucket];
    let counter = next;
    while (counter && !(counter.hash === hash && counter.rule.shard === shard && counter.key === key))
      counter = counter.next;
    if (!counter) {
      const rule = this.#rule(shard);
      if (!rule) return false;
      counter = { key, hash, ownLimit, wanted: 0, number: 0, rule, next, reading: UNREAD, used: 0 };
      this.#buckets[bucket] = counter;
      rule.counters.push(counter);
    }
    list.push(counter);
    return counter.ownLimit === ownLimit;
  }

  #addPositions(list: BatchCounter[], step: Step, positions: Shard): boolean {
    return positionKeysOf(step).every((key) => this.#addCounter(list, positions, key, hashOf(key), undefined));
  }
}

function spentBy({ kind }: Operation, { amount, room }: Step, granted: number): number {
  if (kind === Kind.CHECK) return granted * amount;
  return kind === Kind.LEASE ? granted : Math.max(0, Math.min(amount, room));
}

function isLike(last: Operation, operation: Operation): boolean {
  const { kind, counts, steps, idempotency } = operation;
  if (kind !== Kind.CHECK || last.kind !== kind || last.counts !== counts || last.steps.length !== steps.length)
    return false;
  for (let i = 0; i < steps.length; i++) {
    const a = steps[i] as Step;
    const b = last.steps[i] as Step;
    if (a.shard !== b.shard || a.shard.positions || a.cost !== b.cost || a.amount !== b.amount) return false;
    if (a.options.minRoom !== b.options.minRoom || a.options.depth !== b.options.depth || a.route !== b.route)
      return false;
  }
  return !idempotency && !last.idempotency;
}

function writeOperations(operations: Operation[], counters: BatchCounter[]): void {
  let at = 0;
  for (let i = 0; i < operations.length; i++) {
    const operation = operations[i] as Operation;
    const { steps } = operation;
    if (i > 0 && isLike(operations[i - 1] as Operation, operation)) repeatOperation();
    else {
      writeOperation(operation);
      writeSteps(operation, counters, at);
    }
    for (let step = 0; step < steps.length; step++) {
      writeCounter((counters[at] as BatchCounter).number);
      at += (steps[step] as Step).shard.positions ? 3 : 1;
    }
  }
}

function writeSteps({ steps }: Operation, counters: BatchCounter[], first: number): void {
  let at = first;
  for (const step of steps) {
    const { rule } = counters[at++] as BatchCounter;
    if (!step.shard.positions) writeStep(step, rule.number);
    else {
      const [tenant, round] = [counters[at++], counters[at++]] as [BatchCounter, BatchCounter];
      writeStep(step, rule.number, tenant.rule.number, tenant.number, round.number);
    }
  }
}
