import { fileURLToPath } from 'node:url';
import { afterAll, beforeAll, describe, expect, onTestFinished, test } from 'vitest';
import { parseRules } from '../../../config/parse-rules.ts';
import { DEFAULT_IDENTITY } from '../../../config/rule.ts';
import { digestOf } from '../../../config/secrets.ts';
import { maintainStream, readStreamDepth, sendRequest, takeRequests } from '../../../store/queues/request-stream.ts';
import { publishPolicy } from '../../../store/rules/policy.ts';
import { startProcess, waitFor } from '../../support/process.js';
import { startProxy } from '../../support/proxy.js';
import { startCluster, startRedis } from '../../support/redis.js';
import { createService, times } from './agents.js';
import { GENERATED, MALFORMED, sendGenerated } from './messages.js';

const PHP_EXAMPLE = fileURLToPath(new URL('../../../clients/php/examples/stream.php', import.meta.url));

let redis;
let cluster;
beforeAll(async () => {
  [redis, cluster] = await Promise.all([startRedis(), startCluster({ replicas: 1 })]);
});
afterAll(() => Promise.all([redis.stop(), cluster.stop()]));

/** A service with the wire protocol at hand, as a caller in another language has it. */
async function streamService(server = redis, stream = true) {
  const service = createService(server.setting, { stream });
  const { store } = service;
  await store.ready(5000);
  const send = (message, replyTo = 'me') =>
    sendRequest(
      store,
      typeof message === 'string' || Buffer.isBuffer(message) ? message : JSON.stringify(message),
      replyTo,
    );
  const drained = () => waitFor(async () => (await readStreamDepth(store)).backlog === 0, { everyMs: 5 });
  async function answers(replyTo = 'me') {
    await drained();
    return ((await store.redis.lpop(store.key(`reply:${replyTo}`), 100_000)) ?? []).map((text) => JSON.parse(text));
  }
  return { ...service, send, drained, answers };
}

async function proxyOf(server) {
  const proxy = await startProxy(server);
  onTestFinished(() => proxy.stop());
  return proxy;
}

describe.each([
  ['one Redis', () => redis],
  ['a cluster', () => cluster],
])('on %s', (_, server) => {
  test('two agents and two callers share one limit, and each caller gets its own answers', async () => {
    const service = await streamService(server());
    await Promise.all([service.startAgent(), service.startAgent()]);
    const [modest, greedy] = await Promise.all([service.createCaller(), service.createCaller()]);
    const pairs = await Promise.all(
      times(200, () => Promise.all([modest.check({ small: 'k' }), greedy.check({ small: 'k' }, { cost: 51 })])),
    );
    expect(pairs.filter(([first]) => first.allowed)).toHaveLength(50);
    expect(pairs.filter(([first]) => first.reason === 'limit')).toHaveLength(150);
    for (const [, second] of pairs) expect(second).toMatchObject({ reason: 'never-fits', retryAfterMs: Infinity });
    expect(await modest.check({})).toMatchObject({ allowed: true, rule: null, limit: Infinity, remaining: Infinity });
  });

  test('a worker killed in mid-batch leaves every request answered once and charged once', async () => {
    const service = await streamService(server());
    await Promise.all(times(1000, (id) => service.send({ id: `${id}`, attributes: { user: 'u' } })));
    expect((await service.startDyingAgent(400).exited).signal).toBe('SIGKILL');
    const answered = await service.store.redis.llen(service.store.key('reply:me'));
    expect(await service.charged('u')).toBeGreaterThan(answered);

    await service.startAgent();
    const answers = await service.answers();
    expect(answers).toHaveLength(1000);
    expect(new Set(answers.map(({ id }) => id)).size).toBe(1000);
    expect(new Set(answers.map(({ remaining }) => remaining)).size).toBe(1000);
    expect(await service.charged('u')).toBe(1000);
  });

  test('malformed messages are refused with the cause, kept as dead letters, and stop nothing', async () => {
    const service = await streamService(server());
    const agent = await service.startAgent();
    for (const [body, words] of MALFORMED) {
      await service.send(body);
      expect((await service.answers())[0].error.message).toContain(words);
    }
    await service.send({ id: 'a', attributes: { user: 'u' } }, 'no}name');
    await service.store.redis.xadd(service.store.key('requests'), '*', 'other', 'field');
    await service.send({ id: 'a', attributes: { user: 'u' } });
    expect(await service.answers()).toMatchObject([{ allowed: true }]);
    expect(await service.charged('u')).toBe(1);

    const letters = await service.deadLetters();
    const words = [...MALFORMED.map((row) => row[1]), '"replyTo" must be', 'not a JSON object'];
    expect(letters.map(({ reason }) => reason)).toEqual(words.map((text) => expect.stringContaining(text)));
    expect(Math.max(...letters.map(({ request }) => request.length))).toBeLessThanOrEqual(65_536);
    expect(await agent.metric('queue_dead_letters{door="stream"}')).toBe(letters.length);
    expect(await agent.metric('queue_latency_seconds_count{door="stream"}')).toBe(1);

    expect((await service.cli('dead-letters', 'drop')).code).toBe(2);
    expect((await service.cli('dead-letters', 'drop', 'unknown')).code).toBe(1);
    expect((await service.cli('dead-letters', 'drop', letters[0].id)).code).toBe(0);
    expect(await service.deadLetters()).toEqual(letters.slice(1));
  });
});

test('a request is the same one only with the same caller, id, attributes and cost', async () => {
  const service = await streamService();
  await service.startAgent();
  const request = { id: '1', attributes: { user: 'u' } };
  await Promise.all([service.send(request), service.send(request)]);
  const [first, second] = await service.answers();
  expect(second).toEqual(first);
  expect(await service.charged('u')).toBe(1);

  await service.send(request, 'another');
  await service.send(request, '');
  await service.send({ ...request, cost: 10 });
  await service.send({ ...request, attributes: { user: 'v' } });
  await service.drained();
  expect([await service.charged('u'), await service.charged('v')]).toEqual([13, 1]);
  expect(await redis.client.pttl(service.store.key('reply:another'))).toBeGreaterThan(0);
});

test('the caller sends a secret as its digest, unless a glob needs the value', async () => {
  const { store, createCaller } = await streamService();
  const rules = parseRules([{ name: 'api', match: { token: 'live-*' }, per: ['apiKey'], limit: 1, window: '1h' }]);
  await publishPolicy(store, { rules, identity: DEFAULT_IDENTITY }, 'test');
  const caller = await createCaller();
  caller.check({ apiKey: 'hush', token: 'live-1' }).catch(() => {});
  const [, [, request]] = await waitFor(async () => (await store.redis.xrange(store.key('requests'), '-', '+'))[0]);
  expect(JSON.parse(request)).toMatchObject({ attributes: { token: 'live-1' }, digests: { apiKey: digestOf('hush') } });
  expect(request).not.toContain('hush');
});

test('a request past its deadline is not charged', async () => {
  const service = await streamService();
  const caller = await service.createCaller();
  await expect(caller.check({ user: 'u' }, { timeoutMs: 20 })).rejects.toThrow(/is a daemon running/);
  await service.send({ id: 'late', attributes: { user: 'u' }, timeoutMs: 1 });
  const agent = await service.startAgent();
  expect(await service.answers()).toMatchObject([{ id: 'late', error: { code: 'HEADGATE_EXPIRED' } }]);
  expect(await service.charged('u')).toBe(0);
  expect(await agent.metric('queue_dead_letters{door="stream"}')).toBe(0);
});

test('a decision whose reply is lost is retried, and charged once', async () => {
  const service = await streamService();
  const proxy = await proxyOf(redis);
  await service.startAgent({ limiterRedis: proxy.setting });
  const caller = await service.createCaller();
  await caller.check({ user: 'warm' });
  const lost = proxy.loseNextReply(/unlucky/);
  expect(await caller.check({ user: 'unlucky' })).toMatchObject({ allowed: true, degraded: false });
  await lost;
  expect(await service.charged('unlucky')).toBe(1);
});

test('a caller that loses its connections sends again, and is charged once', async () => {
  const service = await streamService();
  const proxy = await proxyOf(redis);
  await service.startAgent();
  const caller = await service.createCaller({ redis: proxy.setting });
  proxy.dropReplies();
  const decisions = Promise.all(times(20, () => caller.check({ user: 'u' })));
  await expect.poll(() => service.charged('u')).toBe(20);
  proxy.heal();
  expect(await decisions).toMatchObject(times(20, () => ({ allowed: true })));
  await service.drained();
  expect(await service.charged('u')).toBe(20);
});

test('an exhausted request is dead-lettered, and a replay decides it', async () => {
  const service = await streamService();
  const proxy = await proxyOf(redis);
  const cutOff = await service.startAgent({ limiterRedis: proxy.setting, retryDelaysMs: [5, 10] });
  proxy.partition();
  await service.send({ id: 'a', attributes: { user: 'u' } });
  expect(await service.answers()).toMatchObject([{ id: 'a', error: { code: 'HEADGATE_EXHAUSTED' } }]);
  expect((await service.cli('dead-letters', 'list')).stdout).toMatch(/stream.*HEADGATE_EXHAUSTED.*3 attempts/);
  await cutOff.stop();

  await service.startAgent();
  expect((await service.cli('dead-letters', 'replay', '--all')).stdout).toMatch(/Replayed 1/);
  expect(await service.answers()).toMatchObject([{ id: 'a', allowed: true }]);
  expect(await service.deadLetters()).toEqual([]);
});

test('a request that five workers have died on is dead-lettered undecided', async () => {
  const service = await streamService();
  const tend = (worker) => maintainStream(service.store, { worker, maxLength: 10, busy: [], room: 1, idleMs: 0 });
  await tend('first');
  await service.send({ id: 'a', attributes: { user: 'u' } });
  await takeRequests(service.store, 'first');
  for (const worker of 'bcde') await tend(worker);
  await service.startAgent();
  expect(await service.answers()).toMatchObject([{ id: 'a', error: { code: 'HEADGATE_EXHAUSTED' } }]);
  expect(await service.charged('u')).toBe(0);
});

test('a backlog beyond maxLength loses its oldest requests, and says so', async () => {
  const service = await streamService(redis, { maxLength: 1000 });
  await Promise.all(times(1200, (id) => service.send({ id: `${id}`, attributes: {} })));
  const agent = await service.startAgent();
  expect(Math.min(...(await service.answers()).map(({ id }) => id))).toBe(200);
  expect(await agent.metric('queue_messages_total{door="stream",outcome="trimmed"}')).toBe(200);
  expect(await agent.metric('queue_backlog{door="stream"}')).toBe(0);
});

test('keys that are deleted or of the wrong type heal', async () => {
  const service = await streamService();
  await service.startAgent();
  for (const name of ['requests', 'dead-letters', 'reply:me']) await redis.client.set(service.store.key(name), 'junk');
  await waitFor(() => service.send('malformed').then(() => true));
  expect(await service.answers()).toHaveLength(1);
  await redis.client.del(service.store.key('requests'));
  expect(await (await service.createCaller()).check({ user: 'u' })).toMatchObject({ allowed: true });
});

test('the consumer goes on through a move of its slot and a failover', async () => {
  const service = await streamService(cluster);
  await service.startAgent();
  const caller = await service.createCaller();
  const key = service.store.key('requests');
  const checks = [];
  const timer = setInterval(() => checks.push(caller.check({ user: 'u' })), 10);
  const more = () =>
    waitFor(
      (
        (count) => () =>
          checks.length > count + 10
      )(checks.length),
    );
  await more();
  await cluster.moveSlot(key, { midway: more });
  await cluster.failover({ master: await cluster.masterOf(key) });
  await more();
  clearInterval(timer);
  expect((await Promise.all(checks)).every(({ allowed }) => allowed)).toBe(true);
  expect(await service.charged('u')).toBe(checks.length);
});

test('the caller rejects mistakes and, once closed, what was waiting', async () => {
  const caller = await (await streamService()).createCaller();
  await expect(caller.check({ user: Number.NaN })).rejects.toThrow(/"user" must be/);
  await expect(caller.check({ a: '€'.repeat(16_000), b: '€'.repeat(16_000) })).rejects.toThrow(/65536 bytes/);
  await expect(caller.check({}, { timeoutMs: Infinity })).rejects.toThrow(/"timeoutMs" must be/);
  const waiting = expect(caller.check({})).rejects.toMatchObject({ code: 'HEADGATE_NO_ANSWER' });
  await caller.close();
  await waiting;
});

test('the PHP example gets decisions, on one Redis and on a cluster, whatever its prefix and serializer', async () => {
  async function php(connection, { namespace }, timeoutMs = 20_000) {
    const call = `headgate_check($redis, ['small' => 'k'], 30, ${timeoutMs}, '${namespace}')`;
    const run = startProcess('php', ['-r', `require '${PHP_EXAMPLE}'; ${connection}; echo json_encode(${call});`]);
    await run.exited;
    return JSON.parse(run.output());
  }
  const single = `$redis = new Redis(); $redis->connect('127.0.0.1', ${redis.port})`;
  const clustered = `$redis = new RedisCluster(null, ['${cluster.setting.cluster[0]}'])`;
  for (const [server, connection] of new Map([
    [redis, single],
    [cluster, clustered],
  ])) {
    const service = await streamService(server);
    expect(await php(connection, service, 50)).toBeNull();
    await service.startAgent();
    expect(await php(connection, service)).toMatchObject({ allowed: true, remaining: 20 });
    const options = `$redis->setOption(Redis::OPT_PREFIX, '{shop}:');
      $redis->setOption(Redis::OPT_SERIALIZER, Redis::SERIALIZER_PHP);
      register_shutdown_function(fn () => $redis->_prefix('k') === '{shop}:k' or print('the prefix is gone'))`;
    expect(await php(`${connection}; ${options}`, service)).toMatchObject({ allowed: false, rule: 'small' });
  }
});

test(`${GENERATED} generated messages each get the right answer`, { timeout: 30_000 + GENERATED * 3 }, async () => {
  const service = await streamService();
  await service.startAgent();
  const owed = await sendGenerated(async (bodies, first) => {
    await Promise.all(bodies.map((body, index) => service.send(body, `c${first + index}`)));
    return (await Promise.all(bodies.map((_, index) => service.answers(`c${first + index}`)))).flat();
  });
  expect(await service.charged('u')).toBe(owed);
  expect((await readStreamDepth(service.store)).deadLetters).toBeLessThanOrEqual(10_000);
});
