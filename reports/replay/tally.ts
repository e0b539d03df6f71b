// Adds up what one rule does to the requests of a log.
import type { Rule } from '../../config/rule.ts';
import type { Claim } from '../../limiter/claim.ts';
import type { Decision } from '../../limiter/decision.ts';
import { ExpiringMap } from '../../limiter/memory/expiring-map.ts';
import { hasFailed } from '../../limiter/settlement.ts';
import { Protocol } from '../../store/counters/protocol.ts';
import { DistinctKeys, LargestValues } from './key-counts.ts';
import type { LoggedRequest } from './log/batch.ts';
import { idleMsOf, type NeededLimit, neededLimitOf } from './needed-limit.ts';

export const LISTED_KEYS = 10;
export const TOUCHED_SHARES = [0.01, 0.001, 0];

export interface RefusedKey {
  key: string;
  refused: number;
  /** The limit at which none of its requests is refused. Null when `limit` does not apply to it, or none is enough. */
  needsLimit: number | null;
}

export interface Suggestion {
  /** At most this share of the keys would have had a request refused. */
  share: number;
  /** Null when no limit is enough with the rule's `burst`. */
  limit: number | null;
  /** How many keys that is. */
  keys: number;
}

export interface RuleCounts {
  /** The requests that the rule matches. They are `allowed`, `refused`, or refused by another rule. */
  matched: number;
  allowed: number;
  /** For a shadow rule, what it would have refused. */
  refused: number;
  firstRefusedAtMs: number | null;
  lastRefusedAtMs: number | null;
  /** For a rule without `per`, which has one counter, `refusedKeys` and `mostRefused` are about client addresses. */
  keys: number;
  refusedKeys: number;
  /** False when there were too many keys to hold, so that the figures about keys are estimates. */
  exact: boolean;
  mostRefused: RefusedKey[];
  suggestions: Suggestion[];
}

const finite = (limit: number | undefined): number | null => (Number.isFinite(limit) ? (limit as number) : null);

export class RuleTally {
  readonly #rule: Rule;
  readonly #keys = new DistinctKeys();
  readonly #refusedKeys = new DistinctKeys();
  readonly #refusals = new LargestValues();
  readonly #neededLimits = new LargestValues();
  readonly #live: ExpiringMap<NeededLimit>;
  #matched = 0;
  #allowed = 0;
  #refused = 0;
  #firstRefusedAtMs: number | null = null;
  #lastRefusedAtMs: number | null = null;

  constructor(rule: Rule) {
    this.#rule = rule;
    this.#live = new ExpiringMap(idleMsOf(rule), Number.POSITIVE_INFINITY, 0);
  }

  add(request: LoggedRequest, claim: Claim, decision: Decision): void {
    const { name, shadow, per } = this.#rule;
    this.#matched++;
    if (decision.allowed ? shadow && !claim.spent : decision.rule === name) {
      const who = per.length > 0 ? claim.key : request.attributes.ip;
      this.#refused++;
      this.#firstRefusedAtMs ??= request.atMs;
      this.#lastRefusedAtMs = request.atMs;
      if (who !== undefined) {
        this.#refusedKeys.add(who);
        this.#refusals.increment(who);
      }
    } else if (decision.allowed) this.#allowed++;
    this.#addDemand(request, claim);
  }

  /** Frees the keys that have been idle for long enough. */
  expire(nowMs: number): void {
    this.#live.expire(nowMs);
  }

  counts(): RuleCounts {
    const keyed = this.#rule.per.length > 0;
    const mostRefused = this.#refusals.sorted().slice(0, LISTED_KEYS);
    return {
      matched: this.#matched,
      allowed: this.#allowed,
      refused: this.#refused,
      firstRefusedAtMs: this.#firstRefusedAtMs,
      lastRefusedAtMs: this.#lastRefusedAtMs,
      keys: this.#keys.count,
      refusedKeys: this.#refusedKeys.count,
      exact: this.#keys.exact && this.#refusedKeys.exact,
      mostRefused: mostRefused.map(([key, refused]) => ({
        key,
        refused,
        needsLimit: keyed ? finite(this.#neededLimits.get(key)) : null,
      })),
      suggestions: this.#suggestions(keyed ? TOUCHED_SHARES : [0]),
    };
  }

  /** Follows what the key asks for, whether or not it is allowed. */
  #addDemand({ atMs, status }: LoggedRequest, { key, cost, options: { minRoom, limitSource } }: Claim): void {
    let needed = this.#live.get(key);
    if (!needed) {
      needed = neededLimitOf(this.#rule);
      this.#live.set(key, needed);
      this.#keys.add(key);
    }
    const before = needed.limit;
    const charged = this.#rule.count !== 'failures' || hasFailed(this.#rule, { status });
    needed.add(atMs, Math.max(cost, minRoom), charged ? cost : 0);
    if (needed.limit > before && limitSource === 'limit') {
      this.#neededLimits.keepMaximum(key, Math.ceil(needed.limit - Protocol.EPSILON));
    }
  }

  #suggestions(shares: number[]): Suggestion[] {
    const needs = this.#neededLimits.sorted().map(([, limit]) => limit);
    const { floor } = this.#neededLimits;
    if (needs.length === 0 && floor === 0) return [];
    return shares.map((share) => {
      const limit = needs[Math.floor(share * this.#keys.count)] ?? Math.max(1, floor);
      return { share, limit: finite(limit), keys: needs.filter((need) => need > limit).length };
    });
  }
}
