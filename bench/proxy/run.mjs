// What the reverse proxy costs, beside bare Node proxies and HAProxy. See docs/benchmarks/apps.md.
import { setTimeout as sleep } from 'node:timers/promises';
import { fileURLToPath } from 'node:url';
import { parseArgs } from 'node:util';
import { installPrograms } from '../../scripts/setup/install-programs.mjs';
import { addServersToPath, isOnPath, REDIS } from '../../scripts/setup/programs.mjs';
import { freePort, startProcess } from '../../test/support/process.js';
import { get, poolFor } from '../apps/load.mjs';
import { HAPROXY, startHaproxy, startHeadgate } from '../apps/protections.mjs';
import { measure } from '../http/load.mjs';
import { median } from '../statistics.mjs';

const { values } = parseArgs({
  options: {
    rounds: { type: 'string', default: '7' },
    seconds: { type: 'string', default: '1' },
    yes: { type: 'boolean' },
  },
});
const WARM_UP_SECONDS = 3;
const SPARSE_PAUSE_MS = 10;
const LATENCY_ROUNDS = 3;
const LATENCY_MS = 400;

/** The times of requests sent one at a time. */
async function timesOf({ name, pool }, pauseMs) {
  const times = [];
  for (const untilMs = performance.now() + LATENCY_MS; performance.now() < untilMs; ) {
    if (pauseMs > 0) await sleep(pauseMs);
    const startMs = performance.now();
    if ((await get(pool, 'app.example', '/')) !== 200) throw new Error(`${name} failed a request`);
    times.push(performance.now() - startMs);
  }
  return times;
}

async function startServer(kind, appPort = '') {
  const port = await freePort();
  const server = startProcess(process.execPath, [
    fileURLToPath(new URL('server.mjs', import.meta.url)),
    kind,
    port,
    appPort,
  ]);
  await server.waitForOutput(/listening/);
  return { port, stop: () => server.kill() };
}

addServersToPath();
await installPrograms([REDIS, HAPROXY, { name: 'wrk', apt: 'wrk', brew: 'wrk', found: () => isOnPath('wrk') }]);
const app = await startServer('app');
// wrk fills the CPU, which must not lower the limit here. The queue and the check in Redis are both at work.
const contenders = Object.entries({
  'no proxy': app,
  HAProxy: await startHaproxy(app.port),
  'node:http, bare': await startServer('http', app.port),
  'undici, bare': await startServer('undici', app.port),
  Headgate: await startHeadgate({ appPort: app.port, min: 1e6 }),
}).map(([name, server]) => ({ name, ...server, rates: [], steady: [], sparse: [], pool: poolFor(server.port) }));

try {
  const load = { clients: 1000, connections: 64, seconds: Number(values.seconds) };
  for (const { port } of contenders) await measure(port, { ...load, seconds: WARM_UP_SECONDS });
  for (let round = 0; round < Number(values.rounds); round++) {
    for (const each of contenders) each.rates.push(Math.round(await measure(each.port, load)));
  }
  // Last, because another client's requests make V8 compile again, which would land in the next round's rate.
  for (let round = 0; round < LATENCY_ROUNDS; round++) {
    for (const each of contenders) {
      each.steady.push(...(await timesOf(each, 0)));
      each.sparse.push(...(await timesOf(each, SPARSE_PAUSE_MS)));
    }
  }
  console.log(
    `| | requests a second | range | ms added, one client | ms added, a request every ${SPARSE_PAUSE_MS} ms |`,
  );
  console.log('| --- | --- | --- | --- | --- |');
  for (const { name, rates, ...times } of contenders) {
    const added = ['steady', 'sparse'].map((kind) => (median(times[kind]) - median(contenders[0][kind])).toFixed(2));
    console.log(
      `| ${name} | ${median(rates)} | ${Math.min(...rates)} to ${Math.max(...rates)} | ${added.join(' | ')} |`,
    );
  }
} finally {
  await Promise.all(contenders.flatMap(({ pool, stop }) => [pool.destroy(), stop()]));
}
