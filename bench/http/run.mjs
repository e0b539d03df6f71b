// What Headgate adds to an HTTP request, beside the usual limiter of each framework. Needs redis-server and wrk.

import { fileURLToPath } from 'node:url';
import { parseArgs } from 'node:util';
import { startDaemon } from '../../test/support/daemon.js';
import { freePort, startProcess } from '../../test/support/process.js';
import { startRedis } from '../../test/support/redis.js';
import { median } from '../statistics.mjs';
import { measure, RULE } from './load.mjs';

const GROUPS = {
  express: ['bare', 'headgate', 'headgate-adaptive', 'peer', 'peer-pipelined'],
  fastify: ['bare', 'headgate', 'headgate-adaptive', 'peer', 'peer-pipelined'],
  check: ['bare', 'headgate'],
};
const DEFAULTS = { only: Object.keys(GROUPS).join(), rounds: 9, seconds: 1, warmup: 3, connections: 64, clients: 1000 };
const { values } = parseArgs({
  options: Object.fromEntries(Object.keys(DEFAULTS).map((name) => [name, { type: 'string' }])),
});
const options = { ...DEFAULTS, ...values };

async function start(name, redis) {
  const port = await freePort();
  if (name === 'check-headgate') {
    const daemon = await startDaemon({ redis: redis.url, listen: `127.0.0.1:${port}`, rules: [RULE] });
    return { port, stop: daemon.stop };
  }
  const file = fileURLToPath(new URL('server.mjs', import.meta.url));
  const server = startProcess(process.execPath, [file, name, redis.url, port], { env: { NODE_ENV: 'production' } });
  await server.until(async () => (await fetch(`http://127.0.0.1:${port}`, { method: 'POST', body: '{}' })).text());
  return { port, stop: server.kill };
}

/** Answers made without Redis would be quick and prove nothing. */
async function requireRedisDecisions(redis, name, work) {
  const scripts = async () => Number(/evalsha:calls=(\d+)/.exec(await redis.client.info('commandstats'))?.[1] ?? 0);
  const before = await scripts();
  const rate = await work();
  const least = name === 'bare' ? 0 : (rate * options.seconds) / options.connections / 2;
  if ((await scripts()) - before < least) throw new Error(`${name} did not ask Redis`);
  return rate;
}

async function compare(group, redis) {
  const load = { ...options, check: group === 'check' };
  const contenders = [];
  for (const name of GROUPS[group]) {
    const server = await start(`${group}-${name}`, redis);
    await measure(server.port, { ...load, seconds: options.warmup });
    contenders.push({ name, ...server, rates: [] });
  }
  for (let round = 0; round < options.rounds; round++) {
    for (const { name, port, rates } of round % 2 ? contenders.toReversed() : contenders) {
      rates.push(await requireRedisDecisions(redis, name, () => measure(port, load)));
    }
  }
  await Promise.all(contenders.map(({ stop }) => stop()));
  return Object.fromEntries(contenders.map(({ name, rates }) => [name, rates]));
}

function report(group, rates) {
  const share = (name) => median(rates[name]) / median(rates.bare);
  const addedMicros = (name) => 1e6 / median(rates[name]) - 1e6 / median(rates.bare);
  const row = (name) => ({
    'requests/s': Math.round(median(rates[name])),
    slowest: Math.round(Math.min(...rates[name])),
    fastest: Math.round(Math.max(...rates[name])),
    '% of bare': Math.round(100 * share(name)),
    'added µs': Number(addedMicros(name).toFixed(1)),
  });
  console.table(Object.fromEntries(Object.keys(rates).map((name) => [`${group} ${name}`, row(name)])));
  const figure = group === 'check' ? share('headgate') : addedMicros('headgate') / addedMicros('peer');
  const met = group === 'check' ? figure >= 0.6 : figure <= 0.5;
  const goal =
    group === 'check' ? "of the bare echo's rate (goal: 60% or more)" : "of the peer's overhead (goal: 50% or less)";
  console.log(`${group}: ${Math.round(100 * figure)}% ${goal}: ${met ? 'met' : 'MISSED'}\n`);
  if (!met) process.exitCode = 1;
}

const groups = options.only.split(',');
if (!groups.every((group) => group in GROUPS)) throw new Error(`--only takes ${DEFAULTS.only}`);
const redis = await startRedis();
try {
  for (const group of groups) report(group, await compare(group, redis));
} finally {
  await redis.stop();
}
