// What the manual promises of a Cluster: its ACL, and one master being down.
import { readFileSync } from 'node:fs';
import { afterAll, beforeAll, expect, it, onTestFinished } from 'vitest';
import { createLimiter } from '../../../limiter/index.ts';
import { startDaemon } from '../../support/daemon.js';
import { startCluster } from '../../support/redis.js';

const MANUAL = readFileSync(new URL('../../../docs/redis.md', import.meta.url), 'utf8');
const rules = [{ name: 'user', per: 'user', limit: 1000, window: '1h' }];
let cluster;

beforeAll(async () => {
  cluster = await startCluster();
});
afterAll(() => cluster.stop());

async function daemonOn(redis) {
  const daemon = await startDaemon({ redis, rules });
  onTestFinished(() => daemon.stop());
  return daemon;
}

async function limiterOn(redis) {
  const limiter = await createLimiter({ redis, rules, timeoutMs: 5000, onWarning() {} });
  onTestFinished(() => limiter.close());
  return limiter;
}

async function degradedShare(limiter) {
  const decisions = await Promise.all(Array.from({ length: 100 }, (_, user) => limiter.check({ user })));
  return decisions.filter(({ degraded }) => degraded).length / decisions.length;
}

it('works for a user with the ACL in the manual', async () => {
  const acl = /^ACL SETUSER .*/m.exec(MANUAL)[0].split(' ').slice(1);
  await Promise.all(cluster.nodes.map(({ client }) => client.acl(...acl)));
  const redis = { ...cluster.setting, username: 'headgate', password: 'PASSWORD' };
  expect(await degradedShare(await limiterOn(redis))).toBe(0);
  const daemon = await daemonOn(redis);
  await expect.poll(async () => (await daemon.status()).leader).toBeTruthy();
});

it('says to use "cluster" when a URL names one of its nodes', async () => {
  const daemon = await daemonOn(cluster.nodes[0].url);
  await expect.poll(() => daemon.output()).toContain('List it under \\"redis.cluster\\"');
});

it('warns about full coverage, without which one master down leaves the others deciding', async () => {
  const daemon = await daemonOn(cluster.setting);
  await expect.poll(() => daemon.output()).toContain('Set cluster-require-full-coverage to no');

  await Promise.all(cluster.nodes.map(({ client }) => client.config('SET', 'cluster-require-full-coverage', 'no')));
  const running = await limiterOn(cluster.setting);
  const [survivor, , lost] = cluster.nodes;
  await lost.kill();
  await expect.poll(() => survivor.client.cluster('NODES'), { timeout: 20_000 }).toMatch(/master,fail /);
  for (const limiter of [running, await limiterOn(cluster.setting)]) {
    await expect.poll(async () => Math.abs((await degradedShare(limiter)) - 1 / 3)).toBeLessThan(0.2);
  }
});
