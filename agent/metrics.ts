// The only file that imports prom-client.
import type { Logger } from 'pino';
import { Counter, Gauge, Histogram, Registry } from 'prom-client';
import { messageOf } from '../config/errors.ts';

export type { Counter, Gauge, Histogram };

const SECONDS = [0.0001, 0.00025, 0.0005, 0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 10];

/** The page at /metrics. Names get `headgate_` in front. A series never expires, so no label may hold a user's key. */
export class Metrics {
  readonly #registry = new Registry();
  readonly #collectors: (() => void | Promise<void>)[] = [];
  readonly #log: Logger;
  readonly #decisions = this.histogram('decision_duration_seconds', 'How long this daemon took to decide a request.');
  readonly contentType: string = this.#registry.contentType;

  constructor(log: Logger) {
    this.#log = log;
  }

  counter(name: string, help: string, labelNames: string[] = []): Counter {
    return new Counter(this.#describe(name, help, labelNames));
  }

  gauge(name: string, help: string, labelNames: string[] = []): Gauge {
    return new Gauge(this.#describe(name, help, labelNames));
  }

  /** For durations in seconds. */
  histogram(name: string, help: string, labelNames: string[] = []): Histogram {
    return new Histogram({ ...this.#describe(name, help, labelNames), buckets: SECONDS });
  }

  /** Runs before each scrape. One that throws costs only its own series. */
  onScrape(collect: () => void | Promise<void>): void {
    this.#collectors.push(collect);
  }

  observeDecision(seconds: number): void {
    this.#decisions.observe(seconds);
  }

  async text(): Promise<string> {
    for (const result of await Promise.allSettled(this.#collectors.map(async (collect) => collect()))) {
      if (result.status === 'rejected') this.#log.debug({ error: messageOf(result.reason) }, 'A metric is missing');
    }
    return this.#registry.metrics();
  }

  #describe(name: string, help: string, labelNames: string[]) {
    return { name: `headgate_${name}`, help, labelNames, registers: [this.#registry] };
  }
}
