const MEMORY_MS = 3000;
// A process that was quiet before an outage must still be able to serve during it.
const MIN_OF_EVEN_SHARE = 0.1;

/** This process's part of a rule's recent demand, from the running totals that come with every reply. */
export class DemandShare {
  readonly #totals: number[] = [];
  #own = 0;
  #all = 0;
  #atMs = 0;

  observe(partition: number, before: number, after: number, nowMs: number): void {
    const last = this.#totals[partition];
    this.#totals[partition] = after;
    // The others' demand is the growth of the total between two replies, so the first reply gives none.
    if (last === undefined) return;
    const kept = Math.exp((this.#atMs - nowMs) / MEMORY_MS);
    this.#own = this.#own * kept + after - before;
    this.#all = this.#all * kept + after - before + Math.max(0, before - last);
    this.#atMs = nowMs;
  }

  /** A process that has measured nothing takes an even share. */
  among(processes: number): number {
    const even = 1 / Math.max(1, processes);
    return this.#all > 0 ? Math.max(this.#own / this.#all, even * MIN_OF_EVEN_SHARE) : even;
  }
}
