// Runs the requests of a log through the production matching and algorithms, on the log's own clock.
import { SECOND_MS } from '../../config/duration.ts';
import { HeadgateError } from '../../config/errors.ts';
import { redactPolicy } from '../../config/redact-policy.ts';
import type { Policy, Rule } from '../../config/rule.ts';
import type { Claim } from '../../limiter/claim.ts';
import { type Cost, readCost } from '../../limiter/cost.ts';
import { DENIED, RuleSet } from '../../limiter/matching/rule-set.ts';
import { MemoryDecider } from '../../limiter/memory/memory-decider.ts';
import type { RuleState } from '../../limiter/rule-state.ts';
import { awaitsEnd, settle } from '../../limiter/settlement.ts';
import {
  caveatsOf,
  costFieldOf,
  fieldWarningsOf,
  listWarningsOf,
  neededBy,
  whyMissing,
  whyNoLogJudges,
} from './coverage.ts';
import type { LoggedRequest } from './log/batch.ts';
import type { FieldMap } from './log/json-format.ts';
import { type Log, LogReader, type Skipped } from './log/reader.ts';
import { type RuleCounts, RuleTally } from './tally.ts';

export type ReplayedRule = Pick<Rule, 'name' | 'limit' | 'windowMs' | 'calendar' | 'unit' | 'per' | 'shadow'> &
  (
    | ({ judged: true; caveats: string[] } & RuleCounts)
    | { judged: false; whyNot: string; allowed: null; refused: null }
  );

/** What `--format json` prints. docs/replay.md describes each field. */
export interface ReplayResult {
  fromMs: number | null;
  toMs: number | null;
  lines: number;
  /** The lines that were not skipped. */
  requests: number;
  allowed: number;
  refused: number;
  /** The part of `refused` that matched `deny`. */
  denied: number;
  skipped: Skipped[];
  warnings: string[];
  rules: ReplayedRule[];
}

export class Replay {
  readonly #rules: RuleSet;
  readonly #reader: LogReader;
  readonly #fields: FieldMap;
  /** What the rules read from a line. */
  readonly #needed: ReadonlySet<string>;
  readonly #decider = new MemoryDecider(() => this.#nowMs);
  readonly #tallies = new Map<RuleState, RuleTally>();
  /** Rules that need an attribute that no line has had yet. Judged now, they would count all requests as one key. */
  readonly #waiting: Set<RuleState>;
  /** When a rule that had to wait began to be judged. */
  readonly #startedAtMs = new Map<RuleState, number>();
  #fromMs: number | null = null;
  #nowMs = 0;
  #wholeSeconds = true;
  #allowed = 0;
  #refused = 0;
  #denied = 0;

  constructor(policy: Policy, fields: FieldMap) {
    this.#rules = new RuleSet(redactPolicy(policy), 1, () => false);
    this.#waiting = new Set([...this.#rules.states.values()].filter(({ rule }) => !whyNoLogJudges(rule)));
    this.#fields = fields;
    this.#needed = new Set([...this.#rules.attributeNames, ...policy.rules.flatMap(neededBy)]);
    this.#reader = new LogReader({ attributes: [...this.#needed], identity: policy.identity, fields });
  }

  /** The lines read so far. */
  get lines(): number {
    return this.#reader.lines;
  }

  async run(logs: Log[]): Promise<ReplayResult> {
    for await (const requests of this.#reader.read(logs)) {
      this.#startRules((requests[0] as LoggedRequest).atMs);
      for (const request of requests) this.#decide(request);
      this.#decider.maintain();
      for (const tally of this.#tallies.values()) tally.expire(this.#nowMs);
    }
    return {
      fromMs: this.#fromMs,
      toMs: this.#fromMs && this.#nowMs,
      lines: this.lines,
      requests: this.#allowed + this.#refused,
      allowed: this.#allowed,
      refused: this.#refused,
      denied: this.#denied,
      skipped: this.#reader.skipped,
      warnings: this.#warnings(),
      rules: [...this.#rules.states.values()].map((state) => this.#resultOf(state)),
    };
  }

  #warnings(): string[] {
    const { warnings, missing } = this.#reader;
    if (this.#fromMs === null) return warnings;
    const fields = fieldWarningsOf(this.#fields, this.#needed, missing);
    return [...warnings, ...fields, ...listWarningsOf(this.#rules.policy, missing)];
  }

  #startRules(atMs: number): void {
    for (const state of this.#waiting) {
      if (this.#missingFor(state.rule) !== undefined) continue;
      this.#waiting.delete(state);
      this.#tallies.set(state, new RuleTally(state.rule));
      // A request that lacks what `match` names would not have matched anyway.
      const passedOver = neededBy(state.rule).some((name) => !Object.hasOwn(state.rule.match, name));
      if (this.#fromMs !== null && passedOver) this.#startedAtMs.set(state, atMs);
    }
  }

  #missingFor(rule: Rule): string | undefined {
    return neededBy(rule).find((name) => this.#reader.missing.has(name));
  }

  /** As in a check, a number is for the rules with no unit, and amounts of units leave those rules a cost of 1. */
  #costOf({ cost, attributes }: LoggedRequest): Cost {
    if (cost !== undefined || this.#rules.units.size === 0) return readCost(cost);
    const amounts = [...this.#rules.units].map((unit) => [unit, Number(attributes[costFieldOf(unit)] ?? 0)]);
    return readCost(Object.fromEntries(amounts));
  }

  #claimsOf(request: LoggedRequest): Claim[] | undefined {
    try {
      const claims = this.#rules.claimsOf(request.attributes, this.#costOf(request));
      return claims === DENIED || this.#tallies.size === this.#rules.states.size
        ? claims
        : claims.filter(({ state }) => this.#tallies.has(state));
    } catch (error) {
      if (!(error instanceof HeadgateError)) throw error;
      return void this.#reader.skip('badValue', request);
    }
  }

  #decide(request: LoggedRequest): void {
    const claims = this.#claimsOf(request);
    if (!claims) return;
    this.#nowMs = request.atMs;
    this.#fromMs ??= request.atMs;
    this.#wholeSeconds &&= request.atMs % SECOND_MS === 0;
    if (claims === DENIED) {
      this.#denied++;
      this.#refused++;
      return;
    }
    const decision = this.#decider.check(claims);
    if (decision.allowed) this.#allowed++;
    else this.#refused++;
    for (const claim of claims) this.#tallies.get(claim.state)?.add(request, claim, decision);
    if (decision.allowed && claims.some(awaitsEnd)) void settle(claims, { status: request.status }, this.#decider);
  }

  #resultOf(state: RuleState): ReplayedRule {
    const { rule } = state;
    const { name, limit, windowMs, calendar, unit, per, shadow } = rule;
    const settings = { name, limit, windowMs, calendar, unit, per, shadow };
    const tally = this.#tallies.get(state);
    if (!tally) {
      const missing = this.#fromMs === null ? undefined : this.#missingFor(rule);
      const whyNot =
        whyNoLogJudges(rule) ?? (missing ? whyMissing(missing, this.#rules.policy.identity) : 'the log is empty');
      return { ...settings, judged: false, whyNot, allowed: null, refused: null };
    }
    const caveats = caveatsOf(rule, this.#reader.missing, this.#wholeSeconds);
    const startedAtMs = this.#startedAtMs.get(state);
    if (startedAtMs) {
      caveats.push(`Judged only from ${new Date(startedAtMs).toISOString()}: earlier lines lack what it counts by.`);
    }
    return { ...settings, judged: true, ...tally.counts(), caveats };
  }
}
