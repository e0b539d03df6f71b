/**
 * A map that keeps an entry for at least `lifetimeMs` after it was last used, or until `maxSize / 2` others have been.
 * It has two generations, so that old entries are dropped together and at no cost.
 */
export class ExpiringMap<Value> {
  readonly #lifetimeMs: number;
  readonly #maxSize: number;
  #newer = new Map<string, Value>();
  #older = new Map<string, Value>();
  /** Undefined after a rotation that `set` forced, since only `expire` is told the time. */
  #rotatedAtMs: number | undefined;

  constructor(lifetimeMs: number, maxSize: number, nowMs: number) {
    this.#lifetimeMs = lifetimeMs;
    this.#maxSize = maxSize;
    this.#rotatedAtMs = nowMs;
  }

  get(key: string): Value | undefined {
    const value = this.#newer.get(key);
    if (value !== undefined) return value;
    const old = this.#older.get(key);
    if (old !== undefined) this.set(key, old);
    return old;
  }

  set(key: string, value: Value): void {
    if (this.#newer.size >= this.#maxSize / 2 && !this.#newer.has(key)) this.#rotate();
    this.#newer.set(key, value);
  }

  delete(key: string): void {
    this.#newer.delete(key);
    this.#older.delete(key);
  }

  /** Drops what has expired. Returns false when nothing is left. */
  expire(nowMs: number): boolean {
    this.#rotatedAtMs ??= nowMs;
    if (nowMs - this.#rotatedAtMs >= this.#lifetimeMs) {
      this.#rotate();
      this.#rotatedAtMs = nowMs;
    }
    return this.#newer.size + this.#older.size > 0;
  }

  #rotate(): void {
    [this.#older, this.#newer] = [this.#newer, new Map()];
    this.#rotatedAtMs = undefined;
  }
}
