import type { Decision } from './decision.ts';

const MOST_WAITERS = 10_000;
const MOST_AT_ONCE = 256;
// A raised limit or a refund can end a wait early.
const LONGEST_SLEEP_MS = 250;

export interface Errand {
  readonly cost: number;
  /** Asks for the tokens, without counting a refusal. */
  attempt(): Promise<Decision>;
  /** Counts the wait as refused, and returns its answer. `last` is the line's latest refusal; absent when it is full. */
  giveUp(last: Decision | undefined): Decision;
  /** Returns tokens that arrived for a caller who has left. */
  undo(decision: Decision): void;
}

interface Waiter {
  readonly errand: Errand;
  readonly deadlineMs: number;
  asking: boolean;
  finish(outcome: Decision | { error: unknown }): void;
}

interface Line {
  readonly waiters: Set<Waiter>;
  /** The refusal that the front is sleeping on. */
  last: Decision | undefined;
  wake(): void;
}

/** Lines of callers who wait for the same counters. Only the front of a line asks Redis, so it is served in order. */
export class WaitQueue {
  readonly #lines = new Map<string, Line>();
  #size = 0;

  join(name: string, errand: Errand, timeoutMs: number, signal: AbortSignal | undefined): Promise<Decision> {
    if (this.#size >= MOST_WAITERS) return Promise.resolve(errand.giveUp(undefined));
    const known = this.#lines.get(name);
    const line = known ?? { waiters: new Set(), last: undefined, wake: () => {} };
    return new Promise((resolve, reject) => {
      const abort = (): void => waiter.finish({ error: signal?.reason });
      // While the line moves, a caller whose time is up still gets its own answer.
      const expire = (): void => {
        if (!waiter.asking && line.last) waiter.finish(errand.giveUp(line.last));
        else timer = setTimeout(expire, 1);
      };
      let timer = setTimeout(expire, timeoutMs);
      const waiter: Waiter = {
        errand,
        deadlineMs: performance.now() + timeoutMs,
        asking: false,
        finish: (outcome) => {
          const [front] = line.waiters;
          line.waiters.delete(waiter);
          this.#size--;
          clearTimeout(timer);
          signal?.removeEventListener('abort', abort);
          if ('error' in outcome) reject(outcome.error);
          else resolve(outcome);
          if (front === waiter) line.wake();
        },
      };
      signal?.addEventListener('abort', abort);
      line.waiters.add(waiter);
      this.#size++;
      if (!known) void this.#serve(name, line);
    });
  }

  /** Rejects every caller who is still waiting. */
  close(error: Error): void {
    for (const { waiters } of this.#lines.values()) for (const waiter of waiters) waiter.finish({ error });
  }

  async #serve(name: string, line: Line): Promise<void> {
    this.#lines.set(name, line);
    for (let width = 1; line.waiters.size > 0; ) {
      const front = frontOf(line, width);
      for (const waiter of front) waiter.asking = true;
      const decisions = await Promise.all(front.map(({ errand }) => errand.attempt()));
      let sleepMs = 0;
      for (const [i, waiter] of front.entries()) {
        const decision = decisions[i] as Decision;
        waiter.asking = false;
        if (!line.waiters.has(waiter)) waiter.errand.undo(decision);
        else if (decision.allowed) waiter.finish(decision);
        else if (performance.now() + decision.retryAfterMs > waiter.deadlineMs) {
          waiter.finish(waiter.errand.giveUp(decision));
        } else if (sleepMs === 0) {
          line.last = decision;
          sleepMs = Math.min(decision.retryAfterMs, LONGEST_SLEEP_MS);
        }
      }
      const passed = decisions.filter((decision) => decision.allowed).length;
      width = Math.min(MOST_AT_ONCE, sleepMs === 0 ? width * 2 : passed + 1);
      if (sleepMs > 0) await sleep(line, sleepMs);
      else line.last = undefined;
    }
    this.#lines.delete(name);
  }
}

/** Checks of one cost that are asked together pass in order, so the front may be several callers. */
function frontOf({ waiters }: Line, width: number): Waiter[] {
  const front: Waiter[] = [];
  for (const waiter of waiters) {
    if (front.length === width || waiter.errand.cost !== (front[0] ?? waiter).errand.cost) break;
    front.push(waiter);
  }
  return front;
}

function sleep(line: Line, ms: number): Promise<void> {
  return new Promise((resolve) => {
    line.wake = () => {
      clearTimeout(timer);
      resolve();
    };
    const timer = setTimeout(resolve, ms);
  });
}
