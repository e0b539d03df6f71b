// Rules after validation, with every default filled in. They travel through Redis as JSON in this form.
import type { CalendarWindow } from './calendar.ts';

export const ALGORITHMS = ['fixed-window', 'token-bucket', 'sliding-window', 'sliding-log'] as const;
export type Algorithm = (typeof ALGORITHMS)[number];

/** The most that a limit, a burst or a cost may be. */
export const MAX_AMOUNT = 1e12;

/** Stands for `unlimited` among a rule's limits for keys, since JSON has no Infinity. */
export const UNLIMITED = Number.MAX_SAFE_INTEGER;

/** Attribute name to patterns. Every attribute must match one of its patterns. */
export type Match = Record<string, string[]>;

export interface Priority {
  name: string;
  /** Absent on exactly one class, which takes the requests that match no other. */
  match?: Match;
}

/** `min`, `max` and `perNode` are in the rule's own unit: cost per window. */
export type Adaptive = { min: number; max: number; warmupMs?: number; maxWaitMs?: number; guard: boolean } & (
  | { strategy: 'capacity'; targets: Record<string, number>; shares?: string[] }
  | { strategy: 'steps'; signal: string; steps: { above: number; factor: number }[] }
  | { strategy: 'per-node'; perNode: number; headroom: number }
);

interface RuleBase {
  name: string;
  match: Match;
  /** The rule does not apply to a request that meets one of these. */
  except?: Match[];
  limit: number;
  /** For a calendar window, its usual length. For a concurrency rule, how long a slot lasts unless it is renewed. */
  windowMs: number;
  shadow: boolean;
  shards: number;
  onOutage: 'local' | 'allow' | 'refuse';
  /** The `per` attributes that are counted by digest. `redactPolicy` sets it. */
  secrets?: string[];
  /** The rule spends this part of a request's cost, in place of a number. */
  unit?: string;
  /** The charge is given back unless the request fails. `success` lists HTTP statuses, in place of 2xx and 3xx. */
  count?: 'failures';
  success?: number[];
  /** Set on an internal rule whose counters hold another rule's run-time overrides, bans or ended failures. */
  auxiliary?: 'settings' | 'bans' | 'failures';
}

/** An empty list that can still be read as a list of `T`. */
type None<T> = [] & T[];

type Unshared = { priorities: None<Priority>; fair?: never };

/** How a rule counts. Only a token bucket has a burst or can be shared out, and a shared one cannot be leased. */
export type Counting =
  | (Unshared & { algorithm: 'sliding-window' | 'sliding-log'; burst?: never; leaseMs?: number; calendar?: never })
  | (Unshared & { algorithm: 'fixed-window'; burst?: never; leaseMs?: number; calendar?: CalendarWindow })
  | (Unshared & { algorithm: 'concurrency'; burst?: never; leaseMs?: never; calendar?: never })
  | (Unshared & { algorithm: 'token-bucket'; burst?: number; leaseMs: number; calendar?: never })
  | {
      algorithm: 'token-bucket';
      calendar?: never;
      burst?: number;
      leaseMs?: never;
      /** Most important first; empty when the rule has no classes. */
      priorities: Priority[];
      fair?: string;
    };

/** A limit for one value of the first `per` attribute. */
export type Override = [value: string, limit: number];

/** Whom a rule counts: the whole service, or each key. Only the steps strategy can scale a limit for each key. */
export type Scope =
  | { per: None<string>; overrides: None<Override>; limitBy?: never; banMs?: never; adaptive?: Adaptive }
  | {
      per: [string, ...string[]];
      overrides: Override[];
      /** Limits for values of another attribute, such as a plan. `overrides` come first. */
      limitBy?: { attribute: string; limits: Override[] };
      banMs?: number;
      adaptive?: Extract<Adaptive, { strategy: 'steps' }>;
    };

/** `Counting` and `Scope` are unions, so settings that cannot go together do not compile. */
export type Rule = RuleBase & Counting & Scope;

/** How an HTTP request becomes attributes. */
export interface Identity {
  trustedProxies: string[];
  ipv6Prefix: number;
  /** Attribute name to lower-case header name. */
  headers: Record<string, string>;
  /** In lower case. Absent: `X-Forwarded-For`. */
  clientIpHeader?: string;
  /** Attributes that ignore letter case. */
  foldCase?: string[];
  /** Attributes that are kept only as digests, besides those that look like credentials. */
  secretAttributes?: string[];
}

export const DEFAULT_IDENTITY: Identity = { trustedProxies: [], ipv6Prefix: 64, headers: {} };

/** What a daemon publishes and every limiter follows. */
export interface Policy {
  rules: Rule[];
  identity: Identity;
  /** No rule applies to a request that meets one of these. */
  exempt?: Match[];
  /** A request that meets one of these is refused, exempt or not. */
  deny?: Match[];
}
