// One call of lua/decide.lua: the checks in it, merged where that changes no result, and their answers.
import { hashOf, keyOfValues } from './counter-key.ts';
import type { Meter } from './meter.ts';
import { type Cell, finishRequest, writeCells, writeNumber } from './request.ts';
import { USAGE_FIELDS, type Usage } from './usage.ts';

/** What one check needs from one counter. */
export interface Step {
  readonly meter: Meter;
  readonly key: string;
  readonly hash: number;
  /** The part of the capacity that its priority class may fill. */
  readonly depth: number;
  readonly fair: { turns: Meter; tenant: string | undefined } | undefined;
}

/** In one group. With this and the bounds on a batch, Lua's limit of 8,000 values to a call is out of reach. */
export const MOST_STEPS = 100;

export const COUNT_ALLOWED = 1;
export const COUNT_REFUSED = 2;
export const COUNT_ALL = COUNT_ALLOWED | COUNT_REFUSED;
/** Takes up to `count` single tokens, but at most a quarter of the room. */
export const LEASE = 4;

export interface Once {
  readonly id: string;
  readonly keepMs: number;
}

export interface Ask {
  readonly steps: readonly Step[];
  readonly cost: number;
  readonly count: number;
  readonly flags: number;
  readonly once: Once | undefined;
  /** The next check that was merged with this one. */
  next: this | undefined;
}

/** The answer to a run of merged checks: the first `granted` of them pass. */
export class Answer {
  granted = 0;
  /** The index of the step that refuses the rest, and for how long. */
  named = -1;
  waitMs = 0;
  /** True when this is the answer that the same id got before. */
  repeated = false;
  /** For each step: its room and its use before the run, and how soon it is clear if it refused or was looked at. */
  readonly rooms = new Float64Array(MOST_STEPS);
  readonly used = new Float64Array(MOST_STEPS);
  readonly clearMs = new Float64Array(MOST_STEPS);
}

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
  readonly byKey: Map<string, Slot<A>>;
}

interface Slot<A> extends Cell {
  readonly sheet: Sheet<A>;
  /** The last group that touches it. */
  group: Group<A> | undefined;
}

interface Group<A> {
  readonly first: A;
  last: A;
  count: number;
  readonly slot: Slot<A>;
  /** Three for each step: its counter, tenant and round. Absent when the group is one plain step. */
  readonly slots: (Slot<A> | undefined)[] | undefined;
}

const GROUP = -1;
const TALLY = -2;
const REPEATED = -2;
// Small enough that Node fills the next batch while Redis runs this one, and that no call holds Redis for long.
const FULL_CELLS = 128;
const FULL_NUMBERS = 1500;
const answer = new Answer();

export class Batch<A extends Ask> {
  readonly #sheets: Sheet<A>[] = [];
  readonly #groups: Group<A>[] = [];
  readonly #tallies: [Sheet<A>, Usage][] = [];
  #cells = 0;
  #numbers = 0;

  get full(): boolean {
    return this.#cells >= FULL_CELLS || this.#numbers >= FULL_NUMBERS;
  }

  /** The first check of each run of merged ones. */
  get runs(): A[] {
    return this.#groups.map((group) => group.first);
  }

  /** A check joins an identical one only if nothing in between touched its counters. */
  add(ask: A): void {
    const { steps } = ask;
    const step = steps[0] as Step;
    const slot = this.#slot(step.meter, step.key, step.hash);
    const plain = steps.length === 1 && isPlain(ask, step);
    const slots = plain ? undefined : this.#slotsOf(steps);
    let group = slot.group;
    if (group && alike(group, ask, slots)) {
      group.last.next = ask;
      group.last = ask;
      group.count++;
      return;
    }
    group = { first: ask, last: ask, count: ask.count, slot, slots };
    this.#groups.push(group);
    this.#numbers += plain ? 4 : 9 + 5 * steps.length;
    slot.group = group;
    if (slots) for (const each of slots) if (each) each.group = group;
  }

  addTally(meter: Meter, usage: Usage): void {
    this.#tallies.push([this.#sheet(meter), usage]);
  }

  /** The script's arguments. It spends nothing when Redis's clock is past `deadlineMs`. */
  encode(deadlineMs: number): (Buffer | string)[] {
    const ids: string[] = [];
    writeCells(deadlineMs, this.#sheets);
    for (const { first, count, slot, slots } of this.#groups) {
      if (!slots) {
        writeNumber(slot.sheet.number);
        writeNumber(slot.number);
        writeNumber(first.cost);
        writeNumber(count);
        continue;
      }
      const { steps, cost, flags, once } = first;
      const id = once ? ids.push(once.id) + 1 : 0;
      for (const number of [GROUP, steps.length, cost, count, flags, id, once?.keepMs ?? 0]) writeNumber(number);
      for (let i = 0; i < steps.length; i++) {
        const counter = slots[3 * i] as Slot<A>;
        writeNumber(counter.sheet.number);
        writeNumber(counter.number);
        writeNumber((steps[i] as Step).depth);
        writeNumber(slots[3 * i + 1]?.number ?? 0);
        writeNumber(slots[3 * i + 2]?.number ?? 0);
      }
    }
    for (const [sheet, usage] of this.#tallies) {
      for (const number of [TALLY, sheet.number, ...USAGE_FIELDS.map((field) => usage[field])]) writeNumber(number);
    }
    writeNumber(0);
    return [finishRequest(), ...ids];
  }

  /** Returns false, having told the listener nothing, when the batch came too late to be run. */
  decode(reply: Buffer, listener: Listener<A>): boolean {
    if (reply.length === 8 && this.#sheets.length > 0) return false;
    const view = new DataView(reply.buffer, reply.byteOffset, reply.length);
    let at = 0;
    const next = (): number => view.getFloat64(8 * ++at, true);
    for (const { meter } of this.#sheets) {
      meter.limit = next();
      meter.capacity = next();
      meter.fraction = next();
      meter.nowMs = next();
      listener.onDemand(meter, next(), next());
    }
    for (const { first, count, slot } of this.#groups) {
      const used = next();
      answer.repeated = used === REPEATED;
      if (used >= 0) {
        answer.granted = count;
        answer.rooms[0] = slot.sheet.meter.capacity - used;
        answer.used[0] = used;
      } else {
        answer.granted = next();
        answer.named = next();
        answer.waitMs = next();
        for (let i = 0; i < first.steps.length; i++) {
          answer.rooms[i] = next();
          answer.used[i] = next();
          answer.clearMs[i] = next();
        }
      }
      listener.onAnswer(first, answer);
    }
    return true;
  }

  #sheet(meter: Meter): Sheet<A> {
    for (const sheet of this.#sheets) if (sheet.meter === meter) return sheet;
    const sheet: Sheet<A> = { meter, number: this.#sheets.length + 1, cells: [], byKey: new Map() };
    this.#sheets.push(sheet);
    return sheet;
  }

  #slot(meter: Meter, key: string, hash: number): Slot<A> {
    const sheet = this.#sheet(meter);
    let slot = sheet.byKey.get(key);
    if (!slot) {
      slot = { key, hash, number: 0, sheet, group: undefined };
      sheet.byKey.set(key, slot);
      sheet.cells.push(slot);
      this.#cells++;
    }
    return slot;
  }

  #slotsOf(steps: readonly Step[]): (Slot<A> | undefined)[] {
    const slots: (Slot<A> | undefined)[] = [];
    for (const { meter, key, hash, depth, fair } of steps) {
      slots.push(this.#slot(meter, key, hash));
      if (!fair) {
        slots.push(undefined, undefined);
        continue;
      }
      const round = [key, String(depth)];
      for (const turn of [keyOfValues([...round, fair.tenant]), keyOfValues(round)]) {
        slots.push(this.#slot(fair.turns, turn, hashOf(turn)));
      }
    }
    return slots;
  }
}

function isPlain({ cost, flags, once }: Ask, { meter, depth, fair }: Step): boolean {
  return cost > 0 && flags === COUNT_ALL && !once && depth === 1 && !fair && !meter.rule.shadow;
}

function alike<A extends Ask>(group: Group<A>, ask: A, slots: Group<A>['slots']): boolean {
  const { first } = group;
  if (first.cost !== ask.cost || first.flags !== ask.flags || first.steps.length !== ask.steps.length) return false;
  if (!slots || !group.slots) return !slots && !group.slots;
  if (ask.once || first.once || ask.flags & LEASE) return false;
  return ask.steps.every(
    (step, i) => !step.fair && slots[3 * i]?.group === group && step.depth === first.steps[i]?.depth,
  );
}

export function timeOf(reply: Buffer): number {
  return reply.readDoubleLE(0);
}
