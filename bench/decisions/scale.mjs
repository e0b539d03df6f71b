// How cost grows with keys and rules.

import { setTimeout as delay } from 'node:timers/promises';
import { startRedis } from '../../test/support/redis.js';
import { median } from '../statistics.mjs';
import { open, publishedLimiter } from './contenders.mjs';
import { driveEach, driveFor } from './drive.mjs';
import { infoOf } from './race.mjs';

const MILLION = 1_000_000;
const perUser = (window) => [{ name: 'user', per: ['user'], limit: 100, window }];

async function withRedis(work) {
  const redis = await startRedis({ args: ['--slowlog-log-slower-than', '500', '--slowlog-max-len', '100000'] });
  try {
    return await work(redis);
  } finally {
    await redis.stop();
  }
}

async function slowestMs(client) {
  const calls = await client.slowlogBuffer('GET', 100_000);
  return calls.reduce((most, [, , micros]) => Math.max(most, micros), 500) / 1000;
}

/** Bytes a key at a million keys, and the slowest command on the way there and over the same keys again. */
export function millionKeys(contender) {
  return withRedis(async ({ client, url }) => {
    const { decide, close } = await open(contender, url, perUser('30d'));
    await decide('warm');
    await client.slowlog('RESET');
    const before = await infoOf(client, 'memory', 'used_memory');
    await driveEach((i) => decide(`user${i}`), MILLION);
    const bytes = ((await infoOf(client, 'memory', 'used_memory')) - before) / MILLION;
    if (!contender.peer) await driveEach((i) => decide(`user${i}`), MILLION);
    await close();
    return { bytes, slowestMs: await slowestMs(client) };
  });
}

/** A million keys expire while one caller goes on asking. The longest wait includes Redis's own expiry cycle. */
export function millionExpiring(contender) {
  return withRedis(async ({ client, url }) => {
    const { decide, close } = await open(contender, url, perUser('4s'));
    await driveEach((i) => decide(`user${i}`), MILLION);
    await client.slowlog('RESET');
    const full = await infoOf(client, 'memory', 'used_memory');
    let longestWaitMs = 0;
    for (let i = 0; (await infoOf(client, 'memory', 'used_memory')) > full / 10; i++) {
      const askedAt = performance.now();
      await decide(`late${i % 1000}`);
      longestWaitMs = Math.max(longestWaitMs, performance.now() - askedAt);
      await delay(1);
    }
    await close();
    return { slowestMs: await slowestMs(client), longestWaitMs };
  });
}

/** Decisions a second with each number of rules, of which one matches each check. Checks go to ten of them. */
export function manyRules(counts, { rounds, ms }) {
  return withRedis(async ({ url }) => {
    const keys = Array.from({ length: 10_000 }, (_, i) => ({ user: `user${i}`, path: `/api/r${i % 10}/items/${i}` }));
    const rulesOf = (count) =>
      Array.from({ length: count }, (_, i) => {
        return { name: `r${i}`, match: { path: `/api/r${i}/**` }, per: ['user'], limit: MILLION, window: '1h' };
      });
    const limiters = await Promise.all(counts.map((count) => publishedLimiter(url, `n${count}`, rulesOf(count))));
    const rates = limiters.map(() => []);
    for (let round = 0; round < rounds; round++) {
      for (const [i, limiter] of limiters.entries()) {
        rates[i].push((await driveFor((attributes) => limiter.check(attributes), keys, 256, ms)).perSecond);
      }
    }
    await Promise.all(limiters.map((limiter) => limiter.close()));
    return rates.map(median);
  });
}

/** The heap in megabytes after each million of ten million distinct keys. */
export function heapOverKeys(collect) {
  return withRedis(async ({ url }) => {
    const { decide, close } = await open({}, url, perUser('1s'));
    const megabytes = [];
    for (let million = 0; million < 10; million++) {
      await driveEach((i) => decide(`user${million * MILLION + i}`), MILLION);
      collect();
      megabytes.push(process.memoryUsage().heapUsed / 2 ** 20);
    }
    await close();
    return megabytes;
  });
}
