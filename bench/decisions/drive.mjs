import { quantile } from '../statistics.mjs';

const TIMED_ONE_IN = 61;

/** A decision that was refused or made without Redis would flatter the result. */
function assertDecided(decision) {
  if (decision.allowed === false || decision.degraded) throw new Error(`not decided: ${JSON.stringify(decision)}`);
}

/** Calls `decide(0)` to `decide(count - 1)`, `callers` at a time. */
export async function driveEach(decide, count, callers = 256) {
  let next = 0;
  const call = async () => {
    while (next < count) assertDecided(await decide(next++));
  };
  await Promise.all(Array.from({ length: callers }, call));
}

/** Closed loop: each caller asks about a random key as soon as it has its last answer. */
export async function driveFor(decide, keys, callers, ms) {
  const startedAt = performance.now();
  const latencies = [];
  let count = 0;
  let running = true;
  let random = 1 + Math.floor(Math.random() * 1e9);
  const call = async () => {
    while (running) {
      random ^= random << 13;
      random ^= random >>> 17;
      random ^= random << 5;
      const key = keys[(random >>> 2) % keys.length];
      if (++count % TIMED_ONE_IN) assertDecided(await decide(key));
      else {
        const askedAt = performance.now();
        assertDecided(await decide(key));
        const now = performance.now();
        latencies.push(now - askedAt);
        running = now - startedAt < ms;
      }
    }
  };
  await Promise.all(Array.from({ length: callers }, call));
  const perSecond = (count * 1000) / (performance.now() - startedAt);
  return { count, perSecond, p50: quantile(latencies, 0.5), p99: quantile(latencies, 0.99) };
}
