const SAMPLE_MS = 10;
const LATE_MS = 20;

/** Notices this process's own event loop backing up. */
export class Guard {
  #timer: NodeJS.Timeout | undefined;
  #sampledAtMs = 0;
  #lateSamples = 0;

  /** `priority` runs from 0, the most important class, to 1, the least. */
  sheds(priority: number): boolean {
    if (!this.#timer) {
      this.#sampledAtMs = performance.now();
      this.#timer = setInterval(() => this.#sample(), SAMPLE_MS).unref();
    }
    return this.#lateSamples >= 4 - 2 * priority;
  }

  close(): void {
    clearInterval(this.#timer);
  }

  #sample(): void {
    const nowMs = performance.now();
    this.#lateSamples = nowMs - this.#sampledAtMs > SAMPLE_MS + LATE_MS ? this.#lateSamples + 1 : 0;
    this.#sampledAtMs = nowMs;
  }
}
