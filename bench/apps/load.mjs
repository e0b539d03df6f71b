import { setTimeout as sleep } from 'node:timers/promises';
import { Pool } from 'undici';
import { seeded } from './text.mjs';

export const DEADLINE_MS = 1000;
const GIVE_UP_MS = 3000;

/** Resolves to the status, or to 0 when no answer came. The client's address goes in X-Forwarded-For. */
export async function get(pool, host, path, client = '192.0.2.1') {
  try {
    const headers = { host, 'x-forwarded-for': client };
    const { statusCode, body } = await pool.request({
      method: 'GET',
      path,
      headers,
      signal: AbortSignal.timeout(GIVE_UP_MS),
    });
    for await (const _ of body);
    return statusCode;
  } catch {
    return 0;
  }
}

export const poolFor = (port) => new Pool(`http://127.0.0.1:${port}`);

/** Answers a second when four requests are always under way. */
export async function measureCapacity({ port, host }, pathOf, seconds) {
  const [pool, random] = [poolFor(port), seeded(2)];
  const startMs = performance.now();
  let answers = 0;
  const work = async () => {
    while (performance.now() - startMs < seconds * 1000) {
      const path = pathOf(random);
      const status = await get(pool, host, path);
      if (status !== 200) throw new Error(`${path} was answered with ${status}`);
      answers++;
    }
  };
  await Promise.all([work(), work(), work(), work()]);
  await pool.destroy();
  return answers / ((performance.now() - startMs) / 1000);
}

/**
 * Open-loop load: each of `sources`, as `{ rate, pathOf, clients }`, is a Poisson process that waits for no answer.
 * Resolves, once sending has stopped, to a promise for each request's `{ path, atMs, status, ms }`.
 */
export async function offer(pool, host, sources, seconds, seed) {
  const random = seeded(seed);
  const total = sources.reduce((sum, { rate }) => sum + rate, 0);
  const startMs = performance.now();
  const requests = [];
  for (let atMs = 0; atMs < seconds * 1000; atMs += (1000 * -Math.log(1 - random())) / total) {
    const aheadMs = startMs + atMs - performance.now();
    if (aheadMs > 1) await sleep(aheadMs);
    let draw = random() * total;
    const index = sources.findIndex(({ rate }) => {
      draw -= rate;
      return draw <= 0;
    });
    const { pathOf, clients } = sources[index];
    const [path, client] = [pathOf(random), Math.floor(random() * clients)];
    const answer = get(pool, host, path, `10.${index}.${client >> 8}.${client & 255}`);
    // Timed from when it was due, so that a late sender hides nothing.
    requests.push(answer.then((status) => ({ path, atMs, status, ms: performance.now() - startMs - atMs })));
  }
  return requests;
}
