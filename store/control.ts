/** The rate at which the binding signal meets its target, in cost a second. */
export interface Capacity {
  perSecond: number;
  low: number;
  high: number;
  /** How much served cost the estimate rests on. */
  evidence: number;
}

/** What a strategy concluded for one rule. `limit` is in the rule's own unit: cost per window. */
export interface Verdict {
  limit: number;
  reason: string;
  /** The signal that sets the limit. */
  binding?: string;
  capacity?: Capacity;
  /** `ceiling` is the rate, in cost a second, that this signal alone would allow. */
  inputs: { signal: string; value?: number; target?: number; ceiling?: number }[];
  /** What the strategy has learned, as JSON. Only the strategy reads it. */
  memory: unknown;
}

/** An adaptive rule as of the last tick. Rates are in cost a second. */
export interface ControlRecord extends Verdict {
  rule: string;
  atMs: number;
  demandPerSecond: number;
  servedPerSecond: number;
}

export interface LimitChange {
  rule: string;
  atMs: number;
  from: number;
  to: number;
  reason: string;
}
