// Who sent a rule's requests, and on which routes, over some stretch of time.
import type { Client, Sample } from '../../store/traffic/reports.ts';
import { type Counts, type RouteRow, routeTally, Tally } from '../../store/traffic/tally.ts';
import { countsOf } from './rankings.ts';

/** One rule's traffic between two readings of its totals. */
export interface Span extends Counts {
  fromMs: number;
  toMs: number;
  samples: Sample[];
}

/** A client's requests on one route, or with no `route`, on all. */
export interface ClientRow extends Counts {
  route?: string;
  client: Client;
}

const MAX_CLIENTS = 32;

/** Totals come from the rule's counters and are exact. Samples only divide them up, so a lost report skews nothing. */
export class Evidence implements Counts {
  seconds = 0;
  requests = 0;
  refused = 0;
  readonly #sampled: Counts = { requests: 0, refused: 0 };
  readonly #routes = routeTally();
  readonly #clients = new Tally<ClientRow>(
    MAX_CLIENTS,
    ({ route, client }) => JSON.stringify([route, client]),
    ({ route }) => route === undefined,
  );
  readonly #memoryMs: number;

  /** With `memoryMs`, older spans fade. */
  constructor(memoryMs = Number.POSITIVE_INFINITY) {
    this.#memoryMs = memoryMs;
  }

  add({ fromMs, toMs, requests, refused, samples }: Span): void {
    const kept = Math.exp((fromMs - toMs) / this.#memoryMs);
    this.seconds = kept * this.seconds + (toMs - fromMs) / 1000;
    this.requests = kept * this.requests + requests;
    this.refused = kept * this.refused + refused;
    this.#sampled.requests *= kept;
    this.#sampled.refused *= kept;
    this.#routes.fade(kept);
    this.#clients.fade(kept);
    for (const sample of samples) this.#addSample(sample);
  }

  #addSample(sample: Sample): void {
    const { route, clients } = sample;
    const { requests, refused } = countsOf(sample);
    this.#sampled.requests += requests;
    this.#sampled.refused += refused;
    if (route !== undefined) this.#routes.add({ route, requests, refused });
    for (const client of clients) {
      this.#clients.add({ client, requests, refused });
      if (route !== undefined) this.#clients.add({ route, client, requests, refused });
    }
  }

  routes(): RouteRow[] {
    return this.#routes.rows().map(this.#scaled);
  }

  clients(): ClientRow[] {
    return this.#clients.rows().map(this.#scaled);
  }

  readonly #scaled = <Row extends Counts>(row: Row): Row => ({
    ...row,
    requests: (row.requests * this.requests) / this.#sampled.requests || 0,
    refused: (row.refused * this.refused) / this.#sampled.refused || 0,
  });
}
