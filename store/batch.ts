// One call of lua/decide.lua: the checks in it, merged where that changes no result, and their answers.
import { Answer, type Ask, COUNT_ALL, LEASE, type Step } from './ask.ts';
import { hashOf, keyOfValues } from './counter-key.ts';
import type { Meter } from './meter.ts';
import { type Cell, finishRequest, writeCells, writeNumber, writeNumberAt } from './request.ts';
import { USAGE_FIELDS, type Usage } from './usage.ts';

export interface Listener<A extends Ask> {
  /** A rule's running total of demand in this partition, just before and after the batch. */
  onDemand(meter: Meter, before: number, after: number): void;
  /** `answer` is valid only during the call. */
  onAnswer(first: A, answer: Answer): void;
}

interface Sheet<A> {
  readonly meter: Meter;
  readonly number: number;
  readonly cells: Slot<A>[];
  /** The cost of its openers; 0 until it has one. */
  cost: number;
}

interface Slot<A> extends Cell {
  readonly sheet: Sheet<A>;
  /** Another slot whose hash falls in the same place. */
  readonly clash: Slot<A> | undefined;
  /** The last run that touches it. */
  run: Run<A> | undefined;
}

/** Identical checks in a row. */
interface Run<A> {
  readonly first: A;
  last: A;
  count: number;
  readonly slot: Slot<A>;
  /** Three for each step: its counter, tenant and round. Absent for an opener (see lua/decide.lua). */
  readonly slots: (Slot<A> | undefined)[] | undefined;
}

const GROUP = 1;
const TALLY = 2;
// Small enough that Node fills the next batch while Redis runs this one, and that no call holds Redis for long.
const FULL_CELLS = 128;
const FULL_NUMBERS = 1600;
const PLACES = 128;
const answer = new Answer();

export class Batch<A extends Ask> {
  /** Redis's time when it ran the batch, or found it late. */
  ranAtMs = 0;
  readonly #sheets: Sheet<A>[] = [];
  readonly #runs: Run<A>[] = [];
  readonly #tallies: [Sheet<A>, Usage][] = [];
  // Keys come with their hash, so this finds a slot in a fraction of the time that a Map takes.
  readonly #places: (Slot<A> | undefined)[] = new Array(PLACES);
  #cells = 0;
  #numbers = 0;

  get full(): boolean {
    return this.#cells >= FULL_CELLS || this.#numbers >= FULL_NUMBERS;
  }

  /** The first check of each run. */
  get runs(): A[] {
    return this.#runs.map((run) => run.first);
  }

  /** A check joins an identical one only if nothing in between touched its counters. */
  add(ask: A): void {
    const { steps, cost } = ask;
    const step = steps[0] as Step;
    const slot = this.#slot(step.meter, step.key, step.hash);
    const { run, sheet } = slot;
    const opens = !run?.slots && steps.length === 1 && isPlain(ask, step) && cost === (sheet.cost || cost);
    const slots = opens ? undefined : this.#slotsOf(steps);
    if (run && (slots ? continues(run, ask, slots) : true)) {
      run.last.next = ask;
      run.last = ask;
      run.count++;
      return;
    }
    slot.run = { first: ask, last: ask, count: ask.count, slot, slots };
    this.#runs.push(slot.run);
    if (!slots) sheet.cost = cost;
    else {
      this.#numbers += 10 + 5 * steps.length;
      for (const each of slots) if (each) each.run = slot.run;
    }
  }

  addTally(meter: Meter, usage: Usage): void {
    this.#tallies.push([this.#sheet(meter), usage]);
  }

  /** The script's arguments. It spends nothing when Redis's clock is past `deadlineMs`. */
  encode(deadlineMs: number): (Buffer | string)[] {
    const args: (Buffer | string)[] = [''];
    writeCells(deadlineMs, this.#sheets);
    for (let i = 0; i < this.#cells; i++) writeNumber(0);
    for (const sheet of this.#sheets) writeNumber(sheet.cost || 1);
    for (const { first, count, slot, slots } of this.#runs) {
      if (slots) writeGroup(first, count, slots, first.once ? args.push(first.once.id) : 0);
      else writeNumberAt(slot.number, first.cost * count);
    }
    for (const [sheet, usage] of this.#tallies) {
      for (const number of [TALLY, sheet.number, ...USAGE_FIELDS.map((field) => usage[field])]) writeNumber(number);
    }
    writeNumber(0);
    args[0] = finishRequest();
    return args;
  }

  /** Returns false, having told the listener nothing, when the batch came too late to be run. */
  decode(reply: Buffer, listener: Listener<A>): boolean {
    const view = new DataView(reply.buffer, reply.byteOffset, reply.length);
    const late = reply.length === 8 && this.#sheets.length > 0;
    let at = late ? 0 : this.#cells;
    const next = (): number => view.getFloat64(8 * at++, true);
    this.ranAtMs = next();
    if (late) return false;
    for (const { meter } of this.#sheets) {
      meter.limit = next();
      meter.capacity = next();
      meter.fraction = next();
      meter.nowMs = next();
      listener.onDemand(meter, next(), next());
    }
    const unfit = 8 * at < reply.length ? new Map<number, number>() : undefined;
    for (let left = unfit ? next() : 0; left > 0; left--, at += 6) unfit?.set(next(), at);

    for (const { first, count, slot, slots } of this.#runs) {
      const findingsAt = slots ? undefined : unfit?.get(slot.number);
      answer.repeated = slots !== undefined && next() === 1;
      if (slots) at = readFindings(view, at, first.steps.length);
      else if (findingsAt !== undefined) readFindings(view, findingsAt, 1);
      else {
        const used = view.getFloat64(8 * (slot.number - 1), true);
        answer.granted = count;
        answer.rooms[0] = slot.sheet.meter.capacity - used;
        answer.used[0] = used;
      }
      listener.onAnswer(first, answer);
    }
    return true;
  }

  #sheet(meter: Meter): Sheet<A> {
    for (const sheet of this.#sheets) if (sheet.meter === meter) return sheet;
    const sheet: Sheet<A> = { meter, number: this.#sheets.length + 1, cells: [], cost: 0 };
    this.#sheets.push(sheet);
    return sheet;
  }

  #slot(meter: Meter, key: string, hash: number): Slot<A> {
    // The lowest bits pick the partition, so they are the same throughout a batch.
    const place = (hash >> 4) % PLACES;
    const clash = this.#places[place];
    for (let slot = clash; slot; slot = slot.clash) {
      if (slot.hash === hash && slot.sheet.meter === meter && slot.key === key) return slot;
    }
    const slot: Slot<A> = { key, hash, number: 0, sheet: this.#sheet(meter), clash, run: undefined };
    this.#places[place] = slot;
    slot.sheet.cells.push(slot);
    this.#cells++;
    return slot;
  }

  #slotsOf(steps: readonly Step[]): (Slot<A> | undefined)[] {
    const slots = new Array<Slot<A> | undefined>(3 * steps.length);
    for (let i = 0; i < steps.length; i++) {
      const { meter, key, hash, depth, fair } = steps[i] as Step;
      slots[3 * i] = this.#slot(meter, key, hash);
      if (!fair) continue;
      const tenant = keyOfValues([key, String(depth), fair.tenant]);
      const round = keyOfValues([key, String(depth)]);
      slots[3 * i + 1] = this.#slot(fair.turns, tenant, hashOf(tenant));
      slots[3 * i + 2] = this.#slot(fair.turns, round, hashOf(round));
    }
    return slots;
  }
}

// What an opener wants is divided by its cost again, which is exact only while the product is.
const MOST_PLAIN_COST = 2 ** 30;

function isPlain({ cost, flags, once }: Ask, { meter, depth, fair }: Step): boolean {
  return (
    cost > 0 && cost < MOST_PLAIN_COST && flags === COUNT_ALL && !once && depth === 1 && !fair && !meter.rule.shadow
  );
}

function continues<A extends Ask>(run: Run<A>, ask: A, slots: (Slot<A> | undefined)[]): boolean {
  const { first } = run;
  if (!run.slots || first.cost !== ask.cost || first.flags !== ask.flags || first.steps.length !== ask.steps.length) {
    return false;
  }
  if (ask.once || first.once || ask.flags & LEASE) return false;
  return ask.steps.every((step, i) => !step.fair && slots[3 * i]?.run === run && step.depth === first.steps[i]?.depth);
}

function writeGroup<A extends Ask>(ask: A, count: number, slots: (Slot<A> | undefined)[], id: number): void {
  writeNumber(GROUP);
  writeNumber(ask.steps.length);
  writeNumber(ask.cost);
  writeNumber(count);
  writeNumber(ask.flags);
  writeNumber(id);
  writeNumber(ask.once?.keepMs ?? 0);
  for (let i = 0; i < ask.steps.length; i++) {
    const counter = slots[3 * i] as Slot<A>;
    writeNumber(counter.sheet.number);
    writeNumber(counter.number);
    writeNumber((ask.steps[i] as Step).depth);
    writeNumber(slots[3 * i + 1]?.number ?? 0);
    writeNumber(slots[3 * i + 2]?.number ?? 0);
  }
}

/** Reads what lua/counters/judge.lua found into `answer`, and returns the position after it. */
function readFindings(view: DataView, from: number, steps: number): number {
  let at = from;
  answer.granted = view.getFloat64(8 * at++, true);
  answer.named = view.getFloat64(8 * at++, true);
  answer.waitMs = view.getFloat64(8 * at++, true);
  for (let i = 0; i < steps; i++) {
    answer.rooms[i] = view.getFloat64(8 * at++, true);
    answer.used[i] = view.getFloat64(8 * at++, true);
    answer.clearMs[i] = view.getFloat64(8 * at++, true);
  }
  return at;
}
