import { performance } from '../../store/client/timers.ts';
import { positionKeysOf } from '../../store/counters/batch.ts';
import { needOf, type Step } from '../../store/counters/operation.ts';
import type { Decision } from '../decision.ts';

const LIFE_MS = 100;
const MAX_ENTRIES = 10_000;

interface Entry {
  readonly refusal: Decision;
  readonly need: number;
  readonly ownLimit: number | undefined;
  readonly atMs: number;
  readonly untilMs: number;
}

/** Each class, tenant and route of a counter is refused on its own. */
function variantOf(step: Step): string {
  return step.options.depth === 1 && !step.shard.positions ? step.route : positionKeysOf(step)[0] + step.route;
}

/** One rule's latest refusals, so that a flood on a spent key is turned away without asking Redis. */
export class RefusalCache {
  readonly #byKey = new Map<string, Map<string, Entry>>();
  #size = 0;

  get(step: Step): Decision | undefined {
    if (this.#size === 0) return undefined;
    const entry = this.#byKey.get(step.key)?.get(variantOf(step));
    if (entry === undefined || entry.need !== needOf(step) || entry.ownLimit !== step.options.ownLimit)
      return undefined;
    const nowMs = performance.now();
    if (nowMs >= entry.untilMs) return undefined;
    const { refusal } = entry;
    const ageMs = Math.floor(nowMs - entry.atMs);
    return { ...refusal, retryAfterMs: refusal.retryAfterMs - ageMs, resetMs: Math.max(0, refusal.resetMs - ageMs) };
  }

  /** `waitMs` is the exact wait, counted from `askedAtMs`, when Redis was asked. */
  set(step: Step, refusal: Decision, waitMs: number, askedAtMs: number): void {
    // A look must always find the counter's figures.
    if (needOf(step) === 0) return;
    if (this.#size >= MAX_ENTRIES) this.clear();
    const { key } = step;
    const entry = {
      refusal,
      need: needOf(step),
      ownLimit: step.options.ownLimit,
      atMs: performance.now(),
      untilMs: askedAtMs + Math.min(waitMs, LIFE_MS),
    };
    this.#byKey.set(key, (this.#byKey.get(key) ?? new Map<string, Entry>()).set(variantOf(step), entry));
    this.#size++;
  }

  /** For when a step's counter has got something back. */
  forget({ key }: Step): void {
    this.#byKey.delete(key);
  }

  clear(): void {
    if (this.#size > 0) this.#byKey.clear();
    this.#size = 0;
  }
}
