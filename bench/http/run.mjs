// What Headgate adds to an HTTP request, beside the usual limiter of each framework. Needs redis-server and wrk.

import { fileURLToPath } from 'node:url';
import { parseArgs } from 'node:util';
import { startDaemon } from '../../test/support/daemon.js';
import { freePort, startProcess } from '../../test/support/process.js';
import { startRedis } from '../../test/support/redis.js';
import { median } from '../statistics.mjs';
import { figure, printTable } from '../table.mjs';
import { measure, RULE } from './load.mjs';

const GROUPS = {
  express: ['stock', 'bare', 'headgate', 'headgate-adaptive', 'peer', 'peer-pipelined'],
  fastify: ['bare', 'headgate', 'headgate-adaptive', 'peer', 'peer-pipelined'],
  check: ['bare', 'headgate'],
};
const TITLES = { express: 'Express', fastify: 'Fastify', check: "The daemon's `/v1/check`" };
const PEERS = { express: 'express-rate-limit and rate-limit-redis', fastify: '@fastify/rate-limit' };
const LABELS = {
  stock: 'no limiter, and no dictionary mode',
  bare: 'no limiter',
  headgate: 'Headgate',
  'headgate-adaptive': 'Headgate, with the admission queue',
  peer: 'PEER',
  'peer-pipelined': 'PEER, auto-pipelined',
};
const UNLIMITED = ['stock', 'bare'];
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
  const least = UNLIMITED.includes(name) ? 0 : (rate * options.seconds) / options.connections / 2;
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
  const addedMicros = (name) => 1e6 / median(rates[name]) - 1e6 / median(rates.bare);
  const peers = Object.keys(rates).filter((name) => name.startsWith('peer'));
  const bestPeer = Math.min(...peers.map(addedMicros));
  const rows = Object.entries(rates).map(([name, rounds]) => ({
    server: LABELS[name].replace('PEER', PEERS[group]),
    'requests/s': median(rounds),
    'slowest to fastest round': `${figure(Math.min(...rounds))} to ${figure(Math.max(...rounds))}`,
    'added µs a request': UNLIMITED.includes(name) ? '' : addedMicros(name).toFixed(1),
    ...(peers[0] && {
      "of the best peer's": UNLIMITED.includes(name) ? '' : `${Math.round((100 * addedMicros(name)) / bestPeer)}%`,
    }),
  }));
  printTable(TITLES[group], rows);
}

const groups = options.only.split(',');
if (!groups.every((group) => group in GROUPS)) throw new Error(`--only takes ${DEFAULTS.only}`);
const redis = await startRedis();
try {
  for (const group of groups) report(group, await compare(group, redis));
} finally {
  await redis.stop();
}
