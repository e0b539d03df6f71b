// One all-or-nothing request that is described by several sets of attributes, as Envoy describes one by descriptors.
import { COUNT_ALL, needOf } from '../store/counters/operation.ts';
import type { Claim } from './claim.ts';
import type { CounterStore } from './counter-store.ts';
import type { Attributes, Decision, Quota } from './decision.ts';
import { DENIED, type RuleSet } from './matching/rule-set.ts';
import { allowanceOf } from './outcome.ts';
import { LimitedRequest } from './request.ts';
import { usageOf } from './usage.ts';

export interface Part {
  attributes: Attributes;
  cost: number;
}

export interface PartStatus {
  /** True when one of this part's counters is a reason for the refusal. */
  refused: boolean;
  /** The part's rule with the least left. Adaptive and shadow rules are not told, nor figures made without Redis. */
  quota: Quota | undefined;
}

export interface JoinedDecision {
  decision: Decision;
  /** One for each part, in order. */
  statuses: PartStatus[];
}

/** The request's claim on one counter, and the parts that it is for. */
interface Joined {
  claim: Claim;
  readonly parts: number[];
  /** Whether those parts have all of the rule's `per` attributes themselves. */
  readonly hasKey: boolean;
}

const isTold = ({ state: { rule } }: Claim): boolean => !rule.shadow && !rule.adaptive;

/**
 * A rule applies when one part alone meets its `match`. Anything else that the rule reads may come from another part:
 * a rule for each user must not put all requests on one counter because some part names no user. The request
 * meets `exempt`, `except` or `deny` when any part does, so their order does not matter. Undefined when it is denied.
 */
function join(rules: RuleSet, parts: readonly Part[], whole: Attributes): Joined[] | undefined {
  const byRule = new Map<string, Map<string, Joined>>();
  const spared = new Set<string>();
  for (const [index, { attributes, cost }] of parts.entries()) {
    const isOwn = (name: string): boolean => Object.hasOwn(attributes, name);
    const claims = rules.claimsOf(parts.length > 1 ? { ...whole, ...attributes } : attributes, cost, attributes);
    if (claims === DENIED) return undefined;
    if (parts.length > 1) for (const name of rules.spared()) spared.add(name);
    for (const claim of claims) {
      const { key } = claim;
      const { name, per } = claim.state.rule;
      const hasKey = per.every(isOwn);
      const byKey = byRule.get(name) ?? new Map<string, Joined>();
      const known = byKey.get(key);
      if (!known || (hasKey && !known.hasKey)) byRule.set(name, byKey.set(key, { claim, parts: [index], hasKey }));
      else if (hasKey === known.hasKey) {
        known.parts.push(index);
        if (claim.cost > known.claim.cost) known.claim = claim;
      }
    }
  }
  return [...byRule].flatMap(([name, byKey]) => (spared.has(name) ? [] : [...byKey.values()]));
}

export class JoinedRequest extends LimitedRequest {
  readonly #joined: Joined[];
  readonly #parts: number;

  /** Parts that name the same counter charge it once, by the highest of their costs. */
  constructor(rules: RuleSet, parts: readonly Part[]) {
    const whole = Object.assign({}, ...parts.map(({ attributes }) => attributes).reverse());
    const joined = join(rules, parts, whole);
    const claims = joined?.map(({ claim }) => claim) ?? DENIED;
    super(whole, claims, Math.max(...parts.map(({ cost }) => cost)), COUNT_ALL);
    this.#joined = joined ?? [];
    this.#parts = parts.length;
  }

  async explain(decision: Decision, counters: CounterStore): Promise<JoinedDecision> {
    const quotas = await this.#quotas(decision, counters);
    const isSpent = ({ claim }: Joined): boolean => {
      const quota = quotas.get(claim);
      return quota !== undefined && (quota.remaining < needOf(claim) || 'bannedForMs' in quota);
    };
    const ofRule = this.#joined.filter(({ claim }) => claim.state.rule.name === decision.rule);
    // A refusal need not leave its counter empty: it may be for a priority class, or the counter has refilled since.
    const refusing = ofRule.some(isSpent) ? [] : ofRule;

    const refusesAll = !decision.allowed && ofRule.length === 0;
    const statuses = Array.from({ length: this.#parts }, (): PartStatus => ({ refused: refusesAll, quota: undefined }));
    for (const each of this.#joined) {
      const quota = quotas.get(each.claim);
      for (const index of each.parts) {
        const status = statuses[index] as PartStatus;
        status.refused ||= !decision.allowed && (isSpent(each) || refusing.includes(each));
        if (quota && quota.remaining < (status.quota?.remaining ?? Infinity)) status.quota = quota;
      }
    }
    return { decision, statuses };
  }

  async #quotas(decision: Decision, counters: CounterStore): Promise<Map<Claim, Quota>> {
    const told = decision.degraded ? [] : this.claims.filter(isTold);
    if (decision.allowed) return new Map(told.map((claim) => [claim, allowanceOf([claim]) as Quota]));
    // An overload brings many refusals, which must stay cheap.
    if (!told.some(({ state }) => state.rule.name === decision.rule)) return new Map();
    if (told.length === 1) return new Map([[told[0] as Claim, decision as Quota]]);
    // A refusal may come from the cache, or from one partition, with the other counters unread.
    const usages = await Promise.all(told.map(async (claim) => [claim, await usageOf(claim, counters)] as const));
    return new Map(usages.filter(([, { degraded }]) => !degraded));
  }
}
