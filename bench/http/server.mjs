// One contender: `node server.mjs NAME REDIS_URL PORT`. Each limiter counts by client address in a one-minute fixed
// window that is never used up, and sends its rate-limit headers.
import { createServer } from 'node:http';
import fastifyRateLimit from '@fastify/rate-limit';
import express from 'express';
import { rateLimit as expressRateLimit } from 'express-rate-limit';
import Fastify from 'fastify';
import { Redis } from 'ioredis';
import { RedisStore } from 'rate-limit-redis';
import { useDictionaryMode } from '../../dist/http/middleware/dictionary-mode.js';
import { rateLimit as forExpress } from '../../dist/http/middleware/express.js';
import { rateLimit as forFastify } from '../../dist/http/middleware/fastify.js';
import { createLimiter } from '../../dist/limiter/index.js';
import { LIMIT, RULE } from './load.mjs';

const [name, url, port] = process.argv.slice(2);
const address = { host: '127.0.0.1', port: Number(port) };
const HELLO = { hello: 'world' };
const trustedProxies = ['127.0.0.1'];
/** A second rule, whose admission queue every request passes. With no daemon its limit stays where it starts. */
const ADAPTIVE = { name: 'service', limit: 1e7, window: '1s', adaptive: { targets: { cpu: 0.8 } } };
const limiter = () =>
  createLimiter({
    redis: url,
    namespace: name,
    rules: name.endsWith('adaptive') ? [RULE, ADAPTIVE] : [RULE],
    timeoutMs: 5000,
  });
const redis = () => new Redis(url, { enableAutoPipelining: name.endsWith('pipelined') });

function serveExpress(...middleware) {
  const app = express().set('trust proxy', trustedProxies);
  for (const one of middleware) app.use(one);
  app.get('/', (_, response) => response.json(HELLO)).listen(address);
}

async function serveFastify(prepare) {
  const app = Fastify({ trustProxy: trustedProxies });
  await prepare?.(app);
  await app.get('/', async () => HELLO).listen(address);
}

/** Headgate's middleware speeds Express up in this way. The others get the same, so that each shows its own cost. */
function dictionaryMode(request, response, next) {
  useDictionaryMode(request, response);
  next();
}

const expressOurs = async () => serveExpress(dictionaryMode, forExpress(await limiter(), { trustedProxies }));

const fastifyOurs = () =>
  serveFastify(async (app) => app.addHook('onRequest', forFastify(await limiter(), { trustedProxies })));

function expressPeer() {
  const client = redis();
  const store = new RedisStore({ sendCommand: (command, ...args) => client[command.toLowerCase()](...args) });
  serveExpress(
    dictionaryMode,
    expressRateLimit({ windowMs: 60_000, limit: LIMIT, standardHeaders: 'draft-8', legacyHeaders: false, store }),
  );
}

const fastifyPeer = () =>
  serveFastify((app) => app.register(fastifyRateLimit, { max: LIMIT, timeWindow: 60_000, redis: redis() }));

function echo(request, response) {
  const chunks = [];
  request.on('data', (chunk) => chunks.push(chunk));
  request.on('end', () => {
    const body = JSON.stringify(JSON.parse(Buffer.concat(chunks).toString()));
    response
      .writeHead(200, { 'content-type': 'application/json', 'content-length': Buffer.byteLength(body) })
      .end(body);
  });
}

await {
  'express-stock': () => serveExpress(),
  'express-bare': () => serveExpress(dictionaryMode),
  'express-headgate': expressOurs,
  'express-headgate-adaptive': expressOurs,
  'express-peer': expressPeer,
  'express-peer-pipelined': expressPeer,
  'fastify-bare': () => serveFastify(),
  'fastify-headgate': fastifyOurs,
  'fastify-headgate-adaptive': fastifyOurs,
  'fastify-peer': fastifyPeer,
  'fastify-peer-pipelined': fastifyPeer,
  'check-bare': () => createServer(echo).listen(address),
}[name]();
