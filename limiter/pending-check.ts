import {
  COUNT_REFUSED,
  type Delivery,
  type IdempotencyKey,
  needOf,
  type Operation,
  type Verdict,
} from '../store/counters/operation.ts';
import { Kind, Protocol } from '../store/counters/protocol.ts';
import type { Claim } from './claim.ts';
import type { Decision } from './decision.ts';
import { allowanceOf, refusalBy } from './outcome.ts';
import { sampleRefusal } from './traffic/refusals.ts';

/** Gives the result of a check when Redis could not be asked. */
type OnFailure<Failure> = (check: PendingCheck<Failure>, delivery: Delivery) => Failure;

/** A check that waits for its counters' verdict, and turns that into a decision. */
export class PendingCheck<Failure = Decision> implements Operation {
  readonly steps: readonly Claim[];
  readonly counts: number;
  readonly idempotency: IdempotencyKey | undefined;
  /** True when the decision is the one that the same id got before. */
  repeated = false;
  private readonly onFailure: OnFailure<Failure>;
  private resolve: ((result: Decision | Failure) => void) | undefined = undefined;

  constructor(
    claims: readonly Claim[],
    counts: number,
    idempotency: IdempotencyKey | undefined,
    onFailure: OnFailure<Failure>,
  ) {
    this.steps = claims;
    this.counts = counts;
    this.idempotency = idempotency;
    this.onFailure = onFailure;
  }

  get kind(): typeof Kind.CHECK {
    return Kind.CHECK;
  }

  /** Call it once, before the check is sent. Keep the executor this small: V8 then inlines it, and allocates less. */
  result(): Promise<Decision | Failure> {
    return new Promise((resolve) => {
      this.resolve = resolve;
    });
  }

  answer(verdict: Verdict, askedAtMs: number): void {
    const decision = decisionOf(this.steps, verdict);
    this.repeated = verdict.repeated;
    if (!decision.allowed) this.noteRefusal(decision, verdict, askedAtMs);
    this.resolve?.(decision);
  }

  fail(delivery: Delivery): void {
    const failure = this.onFailure(this, delivery);
    this.resolve?.(failure);
  }

  private noteRefusal(decision: Decision, verdict: Verdict, askedAtMs: number): void {
    if (this.counts & COUNT_REFUSED && !this.repeated) sampleRefusal(this.steps, decision);
    const claim = this.idempotency ? undefined : (this.steps[verdict.refusedBy] as Claim);
    // One shard's refusal is not the rule's.
    if (claim?.state.counters.shards.length === 1 && !claim.state.rule.auxiliary)
      claim.state.refusals.set(claim, decision, verdict.waitMs, askedAtMs);
  }
}

/** Also notes in each claim what it was charged. */
export function decisionOf(claims: readonly Claim[], { granted, refusedBy, waitMs, repeated }: Verdict): Decision {
  // A repeated verdict may name a rule that has since been removed.
  if (granted === 0) return refusalBy(claims[refusedBy] ?? (claims.at(-1) as Claim), waitMs);
  for (let i = 0; i < claims.length; i++) {
    const claim = claims[i] as Claim;
    claim.spent = !repeated && !(claim.state.rule.shadow && claim.room + Protocol.EPSILON < needOf(claim));
    claim.charged = claim.spent ? claim.amount : 0;
    if (!claim.spent && !repeated && claim.request) claim.state.refusedSample.see(claim.request, claim.key, 'limit');
  }
  return allowanceOf(claims);
}
