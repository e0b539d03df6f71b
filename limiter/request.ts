import type { IdempotencyKey } from '../store/counters/operation.ts';
import type { Ending } from './admission/queue.ts';
import type { Claim } from './claim.ts';
import type { Attributes, Decision } from './decision.ts';
import { awaitsEnd, type EndOptions } from './settlement.ts';

/** A request that `begin` decided. */
export interface Begun {
  readonly decision: Decision;
  /** Call it when the work is over, well or not. After a refusal, or a second time, it does nothing. It never rejects. */
  readonly end: (options?: EndOptions) => Promise<void>;
  /**
   * Frees the request's slot in the admission queue before its end, as when its answer starts to be sent.
   * @internal
   */
  readonly release: (ending: Ending) => void;
  /**
   * False when, once the request is released, `end` matters only if it gives a cost.
   * @internal
   */
  readonly awaitsEnd: boolean;
  /** Calls `work`, within which another `begin` takes no second slot. */
  readonly run: <Result>(work: () => Result) => Result;
}

type Settle = (request: LimitedRequest, options: EndOptions | undefined) => Promise<void>;

const ENDED = Promise.resolve();

/** An option of `begin`, for a request that is decided in several steps: picks the claims that this step charges. */
export const SELECT_CLAIMS = Symbol('select claims');
export interface SelectsClaims {
  [SELECT_CLAIMS]?: ((claims: Claim[]) => Claim[]) | undefined;
}

const NOTHING_TO_END: Begun['end'] = () => ENDED;
export const NOTHING_TO_RELEASE: Begun['release'] = () => {};
const JUST_RUN: Begun['run'] = (work) => work();

/** A concurrency rule renews a slot for as long as its request can still be ended, and no longer. */
const forgotten = new FinalizationRegistry((end: () => void) => end());

/** One request on its way through the limiter. */
export class LimitedRequest {
  readonly attributes: Attributes;
  /** One for each rule that matches. */
  claims: Claim[];
  /** 0 for a request that only looks, and 1 for one whose cost is in units. */
  readonly cost: number;
  /** Which outcomes count in the rules' usage totals. A request that only looks, at a cost of 0, counts in none. */
  readonly counts: number;
  idempotency: IdempotencyKey | undefined = undefined;
  /** The framework's route pattern. */
  pattern: string | undefined = undefined;

  constructor(attributes: Attributes, claims: Claim[], cost: number, counts: number) {
    this.attributes = attributes;
    this.claims = claims;
    this.cost = cost;
    this.counts = cost > 0 ? counts : 0;
  }
}

/** A request whose caller will call `end`. Admission control uses `onRelease` and sets `run`, if it has a use for them. */
export class BegunRequest extends LimitedRequest {
  /** Either says when nobody waits for the answer any more. */
  signal: AbortSignal | undefined = undefined;
  connection: { readonly destroyed: boolean } | undefined = undefined;
  run = JUST_RUN;
  /** Set by admission control, if the request had to wait. */
  queuedMs = 0;
  private release: ((ending: Ending) => void) | undefined = undefined;
  private ended = false;

  /**
   * `release` is called at most once, when the request's work is over. It is no plain property, because V8 puts a
   * function that is written straight into one in its old generation, which would keep the request from dying young.
   */
  onRelease(release: (ending: Ending) => void): void {
    this.release = release;
  }

  /** `settle` is called at most once, when an allowed request ends. */
  begun(decision: Decision, settle: Settle): Begun {
    const { run } = this;
    if (!decision.allowed) return { decision, end: NOTHING_TO_END, release: NOTHING_TO_RELEASE, awaitsEnd: false, run };
    const end: Begun['end'] = (options) => this.end(options, settle);
    const release = this.release ? (ending: Ending) => this.releaseSlot(ending) : NOTHING_TO_RELEASE;
    const awaited = this.claims.some(awaitsEnd);
    if (awaited) forgotten.register(end, this.end.bind(this, undefined, settle, 'ignore'));
    return { decision, end, release, awaitsEnd: awaited, run };
  }

  private releaseSlot(ending: Ending): void {
    const { release } = this;
    this.release = undefined;
    release?.(ending);
  }

  private end(options: EndOptions | undefined, settle: Settle, byDefault: Ending = 'done'): Promise<void> {
    if (this.ended) return ENDED;
    this.ended = true;
    const outcome = options?.outcome;
    this.releaseSlot(outcome === 'ignore' || outcome === 'timeout' ? outcome : byDefault);
    return options === undefined && !this.claims.some(awaitsEnd) ? ENDED : settle(this, options);
  }
}
