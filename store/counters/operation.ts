// What a limiter asks of its counters, whether they are in Redis or in memory, and what it learns.
import type { Kind } from './protocol.ts';
import type { Shard } from './rule-counters.ts';

/** The limit that a counter was held to. */
export interface Reading {
  readonly limit: number;
  readonly capacity: number;
  /** The counter's part of the whole rule: less than 1 for one of several shards. */
  readonly fraction: number;
  /** The time of the decision, on the counter's clock. */
  readonly nowMs: number;
  /** True when the counter is this process's stand-in for one in Redis. */
  readonly degraded: boolean;
  /** How much longer a run-time override of the key lasts, and a ban. 0 for none. */
  readonly overrideForMs: number;
  readonly bannedForMs: number;
}

export const UNREAD: Reading = {
  limit: 0,
  capacity: 0,
  fraction: 1,
  nowMs: 0,
  degraded: false,
  overrideForMs: 0,
  bannedForMs: 0,
};

/** The settings that most steps leave at their defaults. */
export interface StepOptions {
  /** 1 when it needs room although its cost may be 0; else 0. */
  readonly minRoom: number;
  /** A limit that this key has in place of the rule's. */
  readonly ownLimit: number | undefined;
  /** The part of the capacity that its priority class may fill. */
  readonly depth: number;
  /** The value of a `fair` rule's attribute. */
  readonly tenant: string | undefined;
}

/** What an operation needs from one counter. */
export interface Step {
  shard: Shard;
  readonly key: string;
  readonly hash: number;
  readonly cost: number;
  /** What the counter is charged. It differs from `cost` when the request's route takes more or less work than most. */
  amount: number;
  /** The route whose threshold applies; empty for none. */
  route: string;
  readonly options: StepOptions;

  // The answer sets the rest, as of just before the operation.
  reading: Reading;
  used: number;
  room: number;
  /** How long until the counter is empty. Known only for the step that refuses, and at a cost of 0. */
  clearMs: number;
}

/** The room that a step needs to pass. 0 for one that only looks. */
export const needOf = ({ cost, options }: Step): number => cost || options.minRoom;

/** In one operation. With this and the size of a batch, Lua's limit of 8,000 values to a call is out of reach. */
export const MAX_STEPS = 100;

/** Flags: which outcomes of a check count in its rules' usage totals. */
export const COUNT_ALLOWED = 1;
export const COUNT_REFUSED = 2;
export const COUNT_ALL = COUNT_ALLOWED | COUNT_REFUSED;

/** An operation that is sent again with the same id is applied once. */
export interface IdempotencyKey {
  readonly id: string;
  readonly keepMs: number;
  /** The caller asks again until Redis answers, so no decision is made without Redis. */
  readonly retriesOutages: boolean;
}

export interface Verdict {
  /** 1 or 0; for a lease, the number of tokens. */
  readonly granted: number;
  /** The index of the step that refuses for longest, or -1, and how long it does. */
  readonly refusedBy: number;
  readonly waitMs: number;
  /** True when this is the verdict that the same id got before. */
  readonly repeated: boolean;
}

export const GRANTED: Verdict = { granted: 1, refusedBy: -1, waitMs: 0, repeated: false };

/** Whether Redis ran a batch that got no reply in time. It stays undefined until that is known. */
export interface Delivery {
  readonly serial: number;
  ran: boolean | undefined;
}

export const NOT_SENT: Delivery = { serial: 0, ran: false };

/** A change to one counter that decides nothing. `Kind` says what each field means. */
export interface Adjustment {
  readonly kind: Exclude<(typeof Kind)[keyof typeof Kind], Operation['kind']>;
  readonly amount?: number;
  readonly min?: number;
  readonly max?: number;
  readonly atMs?: number;
  readonly forMs?: number;
  readonly idempotency?: IdempotencyKey | undefined;
}

export interface PendingAdjustment extends Pick<Operation, 'answer' | 'fail'> {
  readonly steps: readonly [Step];
  readonly adjustment: Adjustment;
}

export interface Operation {
  readonly kind: typeof Kind.CHECK | typeof Kind.LEASE | typeof Kind.CHARGE;
  readonly steps: readonly Step[];
  readonly counts: number;
  readonly idempotency: IdempotencyKey | undefined;
  /** For a charge: when the amount was spent, on the counter's clock. */
  readonly atMs?: number;
  /** `askedAtMs` is when it was sent, by `performance.now()`. */
  answer(verdict: Verdict, askedAtMs: number): void;
  /** Redis could not be asked. */
  fail(delivery: Delivery): void;
}
