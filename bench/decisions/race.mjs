import { fork } from 'node:child_process';
import { once } from 'node:events';
import { startRedis } from '../../test/support/redis.js';
import { median } from '../statistics.mjs';

export async function infoOf(client, section, ...fields) {
  const info = await client.info(section);
  return fields.reduce((sum, field) => sum + Number(info.match(new RegExp(`^${field}:(.*)$`, 'm'))[1]), 0);
}

async function enter(contender, { rules, keyCount, callers }) {
  const redis = await startRedis();
  const job = JSON.stringify({ contender, url: redis.url, rules, keyCount, callers });
  const child = fork(new URL('worker.mjs', import.meta.url), [job]);
  const exited = once(child, 'exit');
  const failed = exited.then(() => Promise.reject(new Error(`${contender.name} ended early`)));
  const reply = async () => (await Promise.race([once(child, 'message'), failed]))[0];
  const cpuSeconds = () => infoOf(redis.client, 'cpu', 'used_cpu_sys', 'used_cpu_user');
  await reply();
  const runs = [];
  return {
    async run(ms) {
      const before = await cpuSeconds();
      child.send(ms);
      const run = await reply();
      runs.push({ ...run, redisMicros: (((await cpuSeconds()) - before) * 1e6) / run.count });
    },
    async finish() {
      child.disconnect();
      await exited;
      await redis.stop();
      const medians = ['perSecond', 'p50', 'p99', 'redisMicros'].map((field) => [
        field,
        median(runs.map((run) => run[field])),
      ]);
      return { ...contender, ...Object.fromEntries(medians) };
    },
  };
}

/** Runs the contenders in turn, `rounds` times over, each against its own Redis. Resolves to their medians. */
export async function race(contenders, load, { rounds, ms }) {
  const entrants = [];
  for (const contender of contenders) entrants.push(await enter(contender, load));
  for (let round = 0; round < rounds; round++) for (const entrant of entrants) await entrant.run(ms);
  return Promise.all(entrants.map((entrant) => entrant.finish()));
}
