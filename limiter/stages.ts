import { MOST_STEPS, type Once } from '../store/ask.ts';
import { hashOf } from '../store/counter-key.ts';
import type { Claim } from './rule-set.ts';
import type { RuleState } from './rule-state.ts';

const rateOf = ({ state: { rule } }: Claim): number => rule.limit / rule.windowMs;

/**
 * Splits claims into lists that one script call can each decide. Per-key rules and low limits come first: they refuse
 * most often, and a refusal in the first stage has nothing to hand back.
 */
export function stagesOf(claims: Claim[]): Claim[][] {
  const stages: Claim[][] = [];
  const shared = (claim: Claim): number => Number(claim.state.rule.per.length === 0);
  for (const claim of claims.toSorted((a, b) => shared(a) - shared(b) || rateOf(a) - rateOf(b))) {
    const joins = ([first, ...rest]: Claim[]): boolean =>
      first?.partition === claim.partition && first.state.meters.shards === 1 && rest.length + 1 < MOST_STEPS;
    const stage = claim.state.meters.shards === 1 ? stages.find(joins) : undefined;
    if (stage) stage.push(claim);
    else stages.push([claim]);
  }
  return stages;
}

/** A check with an id must visit shards in the same order wherever it is asked again. */
export function startingShard(state: RuleState, once: Once | undefined): number {
  return once ? hashOf(once.id) : state.nextShard();
}
