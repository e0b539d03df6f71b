// Counters in this process. It decides as lua/counters/judge.lua does, and one conformance suite tests both.
import { burstOf, burstStepsOf, hasDefaultBurst } from '../../config/burst.ts';
import type { Rule } from '../../config/rule.ts';
import { positionKeysOf } from '../../store/counters/batch.ts';
import {
  type Adjustment,
  GRANTED,
  needOf,
  type Reading,
  type Step,
  type Verdict,
} from '../../store/counters/operation.ts';
import { Kind, Protocol } from '../../store/counters/protocol.ts';
import type { Shard } from '../../store/counters/rule-counters.ts';
import type { Counter } from './algorithms/counter.ts';
import { createCounter, lifetimeMsOf } from './algorithms/index.ts';
import { ExpiringMap } from './expiring-map.ts';

/** What a counter is held to. */
export interface Terms {
  readonly reading: Reading;
  /** How much a token bucket regains in a window. */
  readonly refill: number;
  /** The largest cost that can ever fit. */
  readonly maxCost: number;
  /** False when the rule counts but does not refuse. */
  readonly enforced: boolean;
}

interface Standing {
  readonly step: Step;
  readonly terms: Terms;
  readonly counter: Counter;
  /** A counter is stored only once something is spent from it. */
  readonly isNew: boolean;
  /** Undefined when the step fits. */
  waitMs: number | undefined;
}

/** The terms of a whole rule. A burst grows with a key's own limit; `limit` differs from that only while it is pinned. */
export function termsOf(
  rule: Rule,
  ownLimit: number | undefined,
  nowMs: number,
  limit = ownLimit ?? rule.limit,
): Terms {
  const { floor, ratio } = burstOf(rule);
  const scaled = ownLimit !== undefined && floor > 0 && rule.limit > 0;
  const burst = scaled ? Math.max(1, (floor * ownLimit) / rule.limit) : floor;
  const capacity = limit > 0 ? Math.max(burst, limit * ratio || 0) : 0;
  return {
    reading: { limit, capacity, fraction: 1, nowMs, degraded: false, overrideForMs: 0, bannedForMs: 0 },
    refill: Number.isFinite(limit) ? limit : rule.limit,
    maxCost: hasDefaultBurst(rule) ? Math.max(capacity, limit) : capacity,
    enforced: !rule.shadow,
  };
}

export class MemoryStore {
  readonly #maxCounters: number;
  readonly #counters = new Map<string, ExpiringMap<Counter>>();
  /** Fair queuing's virtual times, for `fair` rules: each tenant's, and that of the current round. */
  readonly #positions = new Map<string, ExpiringMap<number>>();

  /** Past `maxCounters` for one rule, those used least recently are forgotten. */
  constructor(maxCounters = Number.POSITIVE_INFINITY) {
    this.#maxCounters = maxCounters;
  }

  /** Spends from every step's counter, or from none. */
  check(steps: readonly Step[], terms: Terms[], nowMs: number): Verdict {
    const standings = steps.map((step, i) => this.#examine(step, terms[i] as Terms, nowMs));
    let refusedBy = -1;
    let longestMs = -1;
    for (let i = 0; i < standings.length; i++) {
      const { terms, waitMs = -1 } = standings[i] as Standing;
      if (terms.enforced && waitMs > longestMs) [refusedBy, longestMs] = [i, waitMs];
    }
    for (let i = 0; i < standings.length; i++) {
      const standing = standings[i] as Standing;
      const { step, waitMs } = standing;
      if (i === refusedBy || step.cost === 0) step.clearMs = waitFor(standing, step.used, nowMs);
      else if (refusedBy < 0 && waitMs === undefined) this.#spend(standing, nowMs);
    }
    return refusedBy < 0 ? GRANTED : { granted: 0, refusedBy, waitMs: longestMs, repeated: false };
  }

  refund(step: Step, terms: Terms, amount: number, atMs: number): void {
    const { nowMs } = terms.reading;
    const counter = this.get(step, nowMs);
    counter?.used(nowMs, terms.refill);
    counter?.refund(nowMs, amount, atMs);
    if (counter?.used(nowMs, terms.refill) === 0 && step.shard.rule.algorithm === 'concurrency')
      this.#counters.get(step.shard.id)?.delete(step.key);
  }

  /** Settles or clears a counter. Returns by how much that changed it. */
  adjust(step: Step, terms: Terms, { kind, amount = 0, max = Number.POSITIVE_INFINITY }: Adjustment): number {
    const { nowMs } = terms.reading;
    const counter = this.get(step, nowMs) ?? createCounter(step.shard.rule);
    const used = counter.used(nowMs, terms.refill);
    if (kind === Kind.CLEAR) {
      this.#counters.get(step.shard.id)?.delete(step.key);
      return -used;
    }
    const added = Math.max(0, Math.min(amount, max - used));
    if (added > 0) counter.spend(nowMs, added);
    this.set(step, counter, nowMs);
    return added;
  }

  get({ shard, key }: Step, nowMs: number): Counter | undefined {
    return this.#mapOf(this.#counters, shard, nowMs).get(key);
  }

  set({ shard, key }: Step, counter: Counter, nowMs: number): void {
    this.#mapOf(this.#counters, shard, nowMs).set(key, counter);
  }

  /** Frees the counters that no longer count. */
  expire(nowMs: number): void {
    for (const maps of [this.#counters, this.#positions]) {
      for (const [id, map] of maps) if (!map.expire(nowMs)) maps.delete(id);
    }
  }

  #examine(step: Step, terms: Terms, nowMs: number): Standing {
    const { cost, shard } = step;
    const { capacity } = terms.reading;
    const stored = this.get(step, nowMs);
    const counter = stored ?? createCounter(shard.rule);
    let depth = capacity * step.options.depth;
    if (shard.positions) {
      const [burstStep, lead] = [capacity / burstStepsOf(shard.rule), this.#leadOf(step, nowMs)];
      if (lead > 0 && lead + cost > burstStep / 2) depth -= burstStep;
    }
    step.reading = terms.reading;
    step.used = counter.used(nowMs, terms.refill);
    step.room = depth - step.used;

    const standing: Standing = { step, terms, counter, isNew: !stored, waitMs: undefined };
    const need = needOf(step);
    const fits =
      need === 0 || step.room + Protocol.EPSILON >= need || (step.used < Protocol.EPSILON && need <= terms.maxCost);
    if (!fits) {
      if (capacity === 0) standing.waitMs = shard.rule.windowMs;
      else if (need > terms.maxCost) standing.waitMs = Number.POSITIVE_INFINITY;
      else standing.waitMs = waitFor(standing, need - step.room, nowMs);
    }
    if (terms.reading.bannedForMs > 0)
      [step.room, standing.waitMs] = [0, Math.max(standing.waitMs ?? 0, terms.reading.bannedForMs)];
    return standing;
  }

  #spend({ step, terms, counter, isNew }: Standing, nowMs: number): void {
    counter.spend(nowMs, step.amount);
    if (isNew) this.set(step, counter, nowMs);
    if (!step.shard.positions) return;
    const positions = this.#mapOf(this.#positions, step.shard, nowMs);
    const [tenant, round] = positionKeysOf(step);
    const [lead, quantum] = [this.#leadOf(step, nowMs), terms.reading.capacity / burstStepsOf(step.shard.rule) / 2];
    positions.set(tenant, (positions.get(tenant) ?? 0) + step.cost + Math.max(0, -lead));
    positions.set(round, (positions.get(round) ?? 0) + (lead > 0 ? Math.max(0, lead + step.cost - quantum) : 0));
  }

  /** How far a tenant is ahead of the round. */
  #leadOf(step: Step, nowMs: number): number {
    const positions = this.#mapOf(this.#positions, step.shard, nowMs);
    const [tenant, round] = positionKeysOf(step);
    return (positions.get(tenant) ?? 0) - (positions.get(round) ?? 0);
  }

  #mapOf<Value>(
    maps: Map<string, ExpiringMap<Value>>,
    { id, rule, positions }: Shard,
    nowMs: number,
  ): ExpiringMap<Value> {
    let map = maps.get(id);
    if (!map) {
      const lifetimeMs = Math.max(lifetimeMsOf(rule), positions ? Protocol.MIN_FAIR_MEMORY_MS : 0);
      map = new ExpiringMap(lifetimeMs, this.#maxCounters, nowMs);
      maps.set(id, map);
    }
    return map;
  }
}

function waitFor({ step, terms, counter }: Standing, need: number, nowMs: number): number {
  return step.used > 0 ? Math.max(0, counter.waitMs(nowMs, Math.min(need, step.used), terms.refill)) : 0;
}
