import { hashOf } from '../store/counters/counter-key.ts';
import { type Reading, type Step, type StepOptions, UNREAD } from '../store/counters/operation.ts';
import type { Shard } from '../store/counters/rule-counters.ts';
import type { OutageCharge } from './memory/outage-charges.ts';
import type { LimitedRequest } from './request.ts';
import type { RuleState } from './rule-state.ts';

/** The setting of a rule that gives a key its limit. */
export type LimitSource = 'limit' | 'limitBy' | 'overrides';

/** The settings that most claims leave at their defaults. Those claims share one object, so that a check allocates less. */
class ClaimOptions implements StepOptions {
  minRoom = 0;
  ownLimit: number | undefined = undefined;
  limitSource: LimitSource = 'limit';
  tenant: string | undefined = undefined;
  depth = 1;
  /** From 0, the most important class, to 1, the least. A rule without classes has only the least. */
  priority = 1;
  /** True when one of the rule's `per` attributes is absent or empty. Set only where a ban can follow. */
  anonymous = false;
  /** True when the caller waits for room, so that finding none starts no ban. */
  waits = false;
  /** True to ask `shard` alone, where otherwise any shard of the rule would do. */
  onlyShard = false;
}

const DEFAULTS = new ClaimOptions();

/** What one request needs from one rule and, once it is decided, what it found there and what it was charged. */
export class Claim implements Step {
  readonly state: RuleState;
  readonly key: string;
  readonly hash: number;
  readonly cost: number;
  shard: Shard;
  amount: number;
  route = '';
  options: Readonly<ClaimOptions> = DEFAULTS;
  /** Set when its refusal is to be sampled. */
  request: LimitedRequest | undefined = undefined;

  reading: Reading = UNREAD;
  used = 0;
  room = 0;
  clearMs = 0;
  /** False until it is allowed; also when a shadow rule had no room, or an earlier check with its id was charged. */
  spent = false;
  /** True while it counts among this process's slots of a concurrency rule. */
  holdsSlot = false;
  /** What a refund may still give back. */
  charged = 0;
  /** For a claim that was allowed without Redis: the record that charges it there later. */
  outageCharge: OutageCharge | undefined = undefined;

  constructor(state: RuleState, key: string, cost: number) {
    this.state = state;
    this.key = key;
    this.hash = hashOf(key);
    this.cost = this.amount = cost;
    this.shard = state.counters.shards[0];
  }

  get partition(): number {
    return this.state.counters.partitionOf(this.hash, this.shard.number);
  }

  /** Its options, to change. */
  edit(): ClaimOptions {
    if (this.options === DEFAULTS) this.options = new ClaimOptions();
    return this.options;
  }

  /** Takes up to `wanted` from what may still be refunded, and returns how much that was. */
  takeCharge(wanted: number): number {
    const amount = Math.max(0, Math.min(wanted, this.charged));
    this.charged -= amount;
    return amount;
  }

  /** A look at the same key under one of its rule's auxiliary rules. */
  sibling(state: RuleState): Claim {
    const claim = new Claim(state, this.key, 0);
    if (state === this.state || state === this.state.endedFailures) claim.edit().ownLimit = this.options.ownLimit;
    return claim;
  }

  moveToShard(number: number): void {
    this.shard = this.state.counters.shards[number] as Shard;
  }

  /** A claim for another amount from the same counter, whatever the priority. */
  forAmount(amount: number): Claim {
    const claim = new Claim(this.state, this.key, amount);
    claim.shard = this.shard;
    claim.edit().ownLimit = this.options.ownLimit;
    claim.edit().anonymous = this.options.anonymous;
    return claim;
  }
}
