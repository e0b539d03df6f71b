import { messageOf } from '../../config/errors.ts';
import { lacksScript, wasNotRun } from '../../store/client/connection.ts';
import { nextTick, performance, setImmediate } from '../../store/client/timers.ts';
import { Batch, type ReplyListener } from '../../store/counters/batch.ts';
import { type Counters, newerRuleOf } from '../../store/counters/counters.ts';
import { type Delivery, NOT_SENT, type Operation, type PendingAdjustment } from '../../store/counters/operation.ts';
import { Kind } from '../../store/counters/protocol.ts';
import { CircuitBreaker } from './circuit-breaker.ts';

export interface BatcherEvents extends ReplyListener {
  onDown(cause: string): void;
  /** Redis answers again. Until this resolves, only charges are sent, so that no check overtakes them. */
  onRecovering(): Promise<void>;
  onUp(): void;
  /** A newer Headgate has stored this rule. */
  onNewerRule(rule: string): void;
}

const MAX_IN_FLIGHT = 16;
// About a million checks.
const MAX_WAITING = 8192;
// Node and Redis work at once only if a batch leaves before the turn's end. A smaller one is not worth its own call.
const EARLY_CHECKS = 32;
/** For operations that this process can never apply, so that nothing is kept to be charged later. */
const ABANDONED: Delivery = { serial: 0, ran: true };

/**
 * The way to one partition of Redis. Operations made in one turn of the event loop share a script call. While the
 * circuit breaker is open they fail at once.
 */
export class Batcher {
  readonly #counters: Counters;
  readonly #timeoutMs: number;
  readonly #events: BatcherEvents;
  readonly #breaker: CircuitBreaker;
  readonly #waiting: Batch[] = [];
  /** Not a Set: V8 chains its replaced tables, so one that has grown old would keep every later batch from dying young. */
  readonly #inFlight: Batch[] = [];
  /** Batches that were given up on, and that Redis may or may not have run. */
  readonly #inDoubt: Delivery[] = [];
  readonly #rejected: (Operation | PendingAdjustment)[] = [];
  #filling: Batch | undefined;
  #scheduled = false;
  /** After a batch of one operation, the next is unlikely to gain by waiting for the turn's end. */
  #lastSize = 1;
  /** While the callers that a reply has just answered are running, a batch leaves at this size. Otherwise it is 0. */
  #splitAt = 0;
  /** Redis's clock less `performance.now()`. It errs high, by the time that a request takes, so no deadline is early. */
  #offsetMs = 0;
  #heardAtMs = 0;

  constructor(counters: Counters, timeoutMs: number, events: BatcherEvents) {
    this.#counters = counters;
    this.#timeoutMs = timeoutMs;
    this.#events = events;
    this.#breaker = new CircuitBreaker(timeoutMs, {
      lastHeardMs: () => (this.#inFlight.length > 0 ? this.#heardAtMs : undefined),
      probe: () => this.#probe(),
      recover: () => events.onRecovering(),
      onOpen: (cause) => {
        this.#failAll();
        events.onDown(cause);
      },
      onClose: () => {
        // These are decided without Redis, so their charges must be among those that `onUp` sends.
        this.#failRejected();
        events.onUp();
      },
    });
  }

  get up(): boolean {
    return this.#breaker.state === 'closed';
  }

  get idle(): boolean {
    return !this.#filling && this.#waiting.length + this.#inFlight.length + this.#rejected.length === 0;
  }

  /** Redis's time, as estimated from its last reply. */
  get nowMs(): number {
    return performance.now() + this.#offsetMs;
  }

  /** Resolves when Redis has answered or failed. */
  start(): Promise<void> {
    return this.#breaker.probe();
  }

  stop(): void {
    this.#breaker.stop();
  }

  add(operation: Operation | PendingAdjustment): void {
    const accepted =
      this.up || (this.#breaker.state === 'half-open' && 'kind' in operation && operation.kind === Kind.CHARGE);
    if (!accepted || this.#waiting.length >= MAX_WAITING) {
      // Failing waits for the turn's end, so that a caller in a tight loop cannot keep the probe from running.
      this.#rejected.push(operation);
      this.#schedule();
      return;
    }
    if (!this.#filling?.add(operation)) {
      this.#seal();
      this.#filling = new Batch(this.#lastSize);
      this.#filling.add(operation);
    }
    const batch = this.#filling;
    if (batch.full || (this.#splitAt > 0 && batch.size >= this.#splitAt)) {
      this.#seal();
      this.#send(false);
    } else if (this.#splitAt === 0) {
      const early = this.#inFlight.length === 0 && batch.size === (this.#lastSize === 1 ? 1 : EARLY_CHECKS);
      // After the current callback, so that checks made in one go still travel together.
      if (early) nextTick(this.#sendAll);
      else this.#schedule();
    }
  }

  /** Sends a batch with no operations, and no deadline. Resolves to false when Redis surely did not run it. */
  async sendUsage(batch: Batch): Promise<boolean> {
    const askedAtMs = performance.now();
    try {
      batch.decode(await this.#counters.sendUntracked(batch, this.nowMs), this.#events, askedAtMs);
      return true;
    } catch (error) {
      return !wasNotRun(error) || newerRuleOf(error) !== undefined;
    }
  }

  #schedule(): void {
    if (this.#scheduled) return;
    this.#scheduled = true;
    setImmediate(this.#flush);
  }

  readonly #sendAll = (): void => this.#send(true);

  readonly #flush = (): void => {
    this.#scheduled = false;
    this.#failRejected();
    this.#send(true);
  };

  #failRejected(): void {
    for (const operation of this.#rejected.splice(0)) operation.fail(NOT_SENT);
  }

  #seal(): void {
    if (this.#filling) this.#waiting.push(this.#filling);
    this.#filling = undefined;
  }

  #send(fillingToo: boolean): void {
    const reconnecting = this.#inFlight.length === 0 && !this.idle && this.#counters.reconnecting(this.#timeoutMs);
    if (reconnecting) {
      void reconnecting.then(this.#sendAll);
      return;
    }
    while (this.#inFlight.length < MAX_IN_FLIGHT) {
      if (fillingToo && this.#waiting.length === 0) this.#seal();
      const batch = this.#waiting.shift();
      if (!batch) return;
      this.#call(batch);
    }
  }

  #call(batch: Batch): void {
    const askedAtMs = performance.now();
    const [nowMs, unanswered] = [askedAtMs + this.#offsetMs, this.#inFlight.length];
    if (unanswered === 0) this.#heardAtMs = askedAtMs;
    this.#inFlight.push(batch);
    this.#lastSize = batch.size;
    this.#breaker.watch();
    this.#counters.send(batch, nowMs, nowMs + this.#timeoutMs, unanswered).then(
      (reply) => {
        (batch.delivery as Delivery).ran = typeof reply !== 'number';
        if (!this.#removeInFlight(batch)) return;
        this.#heardAtMs = performance.now();
        // A batch that ran too late changed nothing, and its callers are still waiting.
        if (typeof reply === 'number') this.#waiting.unshift(batch);
        const ranAtMs = typeof reply === 'number' ? reply : batch.decode(reply, this.#events, askedAtMs);
        this.#offsetMs = ranAtMs - askedAtMs;
        if (batch.size >= EARLY_CHECKS) this.#split(batch);
        this.#send(!this.#scheduled && this.#splitAt === 0);
      },
      (error: unknown) => {
        if (wasNotRun(error)) (batch.delivery as Delivery).ran = false;
        if (!this.#inFlight.includes(batch)) return;
        const rule = newerRuleOf(error);
        if (rule !== undefined) this.#resendWithout(batch, rule);
        else if (lacksScript(error)) this.#resendWithSource(batch);
        else this.#breaker.open(messageOf(error));
      },
    );
  }

  /**
   * A pool of workers asks again as soon as it is answered. With its checks in two batches of equal size, Node works on
   * one while Redis runs the other. So what is left over waits for the next reply, if two are on their way.
   */
  #split(answered: Batch): void {
    if (this.#splitAt > 0) return;
    const checks = this.#inFlight.reduce((sum, { size }) => sum + size, answered.size + (this.#filling?.size ?? 0));
    this.#splitAt = Math.max(EARLY_CHECKS, Math.ceil(checks / 2));
    nextTick(this.#endSplit);
  }

  readonly #endSplit = (): void => {
    this.#splitAt = 0;
    this.#send(this.#inFlight.length < 2);
  };

  /** False when the batch was given up on meanwhile. */
  #removeInFlight(batch: Batch): boolean {
    const at = this.#inFlight.indexOf(batch);
    if (at >= 0) this.#inFlight.splice(at, 1);
    return at >= 0;
  }

  /** It is encoded anew, so that it keeps the receipts of the batches that were sent after its first attempt. */
  #resendWithSource(batch: Batch): void {
    this.#removeInFlight(batch);
    batch.needsSource = true;
    this.#call(batch);
    this.#heardAtMs = performance.now();
  }

  /** Only the operations on a rule that a newer Headgate has stored need fail. */
  #resendWithout(batch: Batch, rule: string): void {
    this.#removeInFlight(batch);
    this.#heardAtMs = performance.now();
    this.#events.onNewerRule(rule);
    for (const operation of [...batch.adjustments, ...batch.operations]) {
      if (operation.steps.some(({ shard }) => shard.rule.name === rule)) operation.fail(ABANDONED);
      else this.add(operation);
    }
    this.#schedule();
  }

  #failAll(): void {
    this.#seal();
    const batches = [...this.#inFlight.splice(0), ...this.#waiting.splice(0)];
    for (const { adjustments, operations, delivery = NOT_SENT } of batches) {
      if (delivery.ran === undefined) this.#inDoubt.push(delivery);
      for (const operation of [...adjustments, ...operations]) operation.fail(delivery);
    }
  }

  async #probe(): Promise<void> {
    const askedAtMs = performance.now();
    const { nowMs, ran } = await this.#counters.probe();
    this.#offsetMs = nowMs - askedAtMs;
    for (const delivery of this.#inDoubt.splice(0)) delivery.ran ??= ran(delivery.serial);
  }
}
