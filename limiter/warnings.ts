import type { LimiterSettings, Warning } from './options.ts';

const OUTAGE_EVERY_MS = 60_000;
const START_A_DAEMON = 'Start `headgate run` on the same Redis and namespace, or pass `rules` to createLimiter.';

/** What a limiter tells its app, rarely enough that no fault floods a log. */
export class Warnings {
  readonly #settings: LimiterSettings;
  readonly #given = new Set<string>();
  #downAtMs = Number.NEGATIVE_INFINITY;
  #saidDown = false;

  constructor(settings: LimiterSettings) {
    this.#settings = settings;
  }

  once(code: Warning['code'], message: string): void {
    if (this.#given.has(code)) return;
    this.#given.add(code);
    this.#say(code, message);
  }

  noRules(): void {
    const { namespace, onNoRules } = this.#settings;
    this.once(
      'HEADGATE_NO_RULES',
      `No rules are known for "${namespace}", so every check will ${onNoRules}. ${START_A_DAEMON}`,
    );
  }

  noDaemon(): void {
    const effect = "so the file's rules apply and no limit adapts";
    this.once(
      'HEADGATE_NO_DAEMON',
      `No daemon has published rules for "${this.#settings.namespace}", ${effect}. ${START_A_DAEMON}`,
    );
  }

  redisDown(cause: string): void {
    if (performance.now() - this.#downAtMs < OUTAGE_EVERY_MS) return;
    this.#downAtMs = performance.now();
    this.#saidDown = true;
    this.#say('HEADGATE_REDIS_DOWN', `Redis cannot be asked (${cause}). Each rule's onOutage decides meanwhile.`);
  }

  redisUp(): void {
    if (this.#saidDown) this.#say('HEADGATE_REDIS_UP', 'Redis answers again, and counting is shared.');
    this.#saidDown = false;
  }

  #say(code: Warning['code'], message: string): void {
    try {
      this.#settings.onWarning({ code, message });
    } catch {
      // A broken logger must not fail a check.
    }
  }
}
