import { clearTimeout, setTimeout } from '../../store/client/timers.ts';
import { Batch } from '../../store/counters/batch.ts';
import { noUsage, USAGE_FIELDS, type Usage } from '../../store/counters/usage.ts';
import type { Decision } from '../decision.ts';
import type { RuleState } from '../rule-state.ts';
import type { Batcher } from './batcher.ts';

const FLUSH_MS = 100;
const RULES_PER_CALL = 50;

/** Counts the decisions that no script counted, and adds them to Redis's totals within a tenth of a second. */
export class LocalUsage {
  readonly #batchers: Batcher[];
  readonly #unsent = new Set<RuleState>();
  readonly #sending = new Set<Promise<void>>();
  #timer: NodeJS.Timeout | undefined;
  #closed = false;

  constructor(batchers: Batcher[]) {
    this.#batchers = batchers;
  }

  allowed(state: RuleState, cost: number): void {
    const usage = this.#of(state);
    usage.allowed++;
    usage.servedCost += cost;
  }

  /** A refusal counts only for the rule that made it. */
  count(state: RuleState, cost: number, { allowed, rule, degraded, reason }: Decision): void {
    if (!allowed && rule !== state.rule.name) return;
    if (degraded) this.#of(state).degraded++;
    else if (allowed) this.allowed(state, cost);
    else this.#refused(this.#of(state), cost, reason === 'overload');
  }

  async close(): Promise<void> {
    this.#closed = true;
    this.#flush();
    await Promise.all(this.#sending);
  }

  #refused(usage: Usage, cost: number, shed: boolean): void {
    usage[shed ? 'shed' : 'refused']++;
    usage.deniedCost += cost;
    if (shed) usage.shedCost += cost;
  }

  #of(state: RuleState): Usage {
    if (!state.unsentUsage) {
      state.unsentUsage = noUsage();
      this.#unsent.add(state);
      this.#schedule();
    }
    return state.unsentUsage;
  }

  #schedule(): void {
    if (!this.#closed) this.#timer ??= setTimeout(() => this.#flush(), FLUSH_MS);
  }

  #flush(): void {
    clearTimeout(this.#timer);
    this.#timer = undefined;
    for (const [partition, batcher] of this.#batchers.entries()) {
      const states = [...this.#unsent].filter(({ counters }) => counters.partitionOf(0, 0) === partition);
      while (batcher.up && states.length > 0) this.#send(batcher, states.splice(0, RULES_PER_CALL));
    }
    if (this.#unsent.size > 0) this.#schedule();
  }

  /** Counts that may have arrived are not sent again: losing a few is better than counting them twice. */
  #send(batcher: Batcher, states: RuleState[]): void {
    const batch = new Batch();
    const sent = states
      .map((state) => ({ state, usage: this.#of(state) }))
      .filter(({ state, usage }) => batch.addUsage(state.counters.shards[0], usage) && this.#unsent.delete(state));
    for (const { state } of sent) state.unsentUsage = undefined;
    const sending = batcher.sendUsage(batch).then((arrived) => {
      this.#sending.delete(sending);
      for (const { state, usage } of arrived ? [] : sent) {
        for (const field of USAGE_FIELDS) this.#of(state)[field] += usage[field];
      }
    });
    this.#sending.add(sending);
  }
}
