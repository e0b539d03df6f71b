// Reads the reply of lua/decide.lua from start to end. protocol.ts gives the layout.
import type { BatchRule, ReplyListener } from './batch.ts';
import type { Verdict as Judged, Reading, Step } from './operation.ts';
import { KeyLimit, Protocol, Reply, RuleReply, StepVerdict, Verdict, VerdictHead } from './protocol.ts';
import { holdsPositions } from './rule-counters.ts';

export class ReplyReader {
  readonly nowMs: number;
  readonly #bytes: Buffer;
  #position = Reply.bytes;

  constructor(bytes: Buffer) {
    this.#bytes = bytes;
    this.nowMs = bytes.readDoubleLE(Reply.at.nowMs);
  }

  /** Gives each of the rule's counters its reading, and what it held before the batch. */
  readRule({ shard, counters }: BatchRule, listener: ReplyListener, askedAtMs: number): void {
    const { at } = RuleReply;
    const nowMs = this.#number(at.nowMs);
    const reading = this.#reading(at, nowMs, 0, 0);
    const ownLimits = this.#bytes[this.#position + at.ownLimits] === 1;
    shard.limit = reading.limit;
    shard.carryOver = this.#bytes[this.#position + at.carryOver] === 1;
    if (!holdsPositions(shard))
      listener.onDemand(shard, this.#number(at.demandBefore), this.#number(at.demandAfter), askedAtMs);
    this.#position += RuleReply.bytes;

    for (const counter of counters) {
      counter.reading = reading;
      counter.used = this.#number(8 * (counter.number - 1));
    }
    const limitsAt = this.#position + 8 * counters.length;
    for (const counter of ownLimits ? counters : []) {
      this.#position = limitsAt + KeyLimit.bytes * (counter.number - 1);
      if (this.#number(KeyLimit.at.limit) !== Protocol.NO_OWN_LIMIT)
        counter.reading = this.#reading(
          KeyLimit.at,
          nowMs,
          this.#number(KeyLimit.at.overrideForMs),
          this.#number(KeyLimit.at.bannedForMs),
        );
    }
    this.#position = limitsAt + (ownLimits ? KeyLimit.bytes * counters.length : 0);
  }

  /** The verdict on this operation, if it was judged. `readStep` must then be called for each of its steps. */
  readVerdict(operation: number): Judged | undefined {
    const bytes = this.#bytes;
    if (this.#position === bytes.length) return undefined;
    if (bytes.readUInt16LE(this.#position + VerdictHead.at.operation) !== operation) return undefined;
    const repeated = bytes[this.#position + VerdictHead.at.repeated] === 1;
    this.#position += VerdictHead.bytes;
    const { granted, refusedBy, waitMs } = Verdict.at;
    const verdict = {
      granted: this.#number(granted),
      refusedBy: this.#number(refusedBy),
      waitMs: this.#number(waitMs),
      repeated,
    };
    this.#position += Verdict.bytes;
    return verdict;
  }

  /** False when the step's counter had room for the whole batch, so that the script did not look at it again. */
  readStep(step: Step): boolean {
    step.room = this.#number(StepVerdict.at.room);
    step.used = this.#number(StepVerdict.at.used);
    step.clearMs = this.#number(StepVerdict.at.clearMs);
    this.#position += StepVerdict.bytes;
    return step.used >= 0;
  }

  #number(offset: number): number {
    return this.#bytes.readDoubleLE(this.#position + offset);
  }

  #reading(
    { limit, capacity, fraction }: Record<'limit' | 'capacity' | 'fraction', number>,
    nowMs: number,
    overrideForMs: number,
    bannedForMs: number,
  ): Reading {
    return {
      limit: this.#number(limit),
      capacity: this.#number(capacity),
      fraction: this.#number(fraction),
      nowMs,
      degraded: false,
      overrideForMs,
      bannedForMs,
    };
  }
}
