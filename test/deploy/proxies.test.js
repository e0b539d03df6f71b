import { subscribe, unsubscribe } from 'node:diagnostics_channel';
import { createServer as createTcpServer } from 'node:net';
import { describe, expect, onTestFinished, test } from 'vitest';
import { publishPolicy } from '../../store/rules/policy.ts';
import { ask, exchange, remaining, statusesOf } from '../http/harness.js';
import { start } from './site.js';

const TWO = { name: 'api', algorithm: 'sliding-log', limit: 2, window: '1h' };

describe.each(['nginx', 'caddy', 'traefik'])('%s', (name) => {
  test('2 an hour: 200, 200, then 429 with Retry-After', async () => {
    const { send } = await start(name, TWO);
    expect(await statusesOf(2, () => send())).toEqual([200, 200]);
    expect(await send('/shop/a.css')).toMatchObject({
      status: 429,
      headers: { 'retry-after': expect.stringMatching(/^3\d{3}$/), 'ratelimit-policy': '"api";q=2;w=3600' },
      body: { status: 429, retryAfter: expect.any(Number) },
    });
    const page = await send('/', { method: 'POST', headers: { accept: 'text/html' } });
    expect([page.status, page.headers['content-type']]).toEqual([429, expect.stringContaining('text/html')]);
  });

  test('a refusal does not cost the proxy its connection to the daemon', async () => {
    const { send, api } = await start(name, { ...TWO, limit: 0 });
    let connections = 0;
    const count = ({ socket }) => {
      if (socket.localPort === api.port) connections++;
    };
    subscribe('net.server.socket', count);
    onTestFinished(() => unsubscribe('net.server.socket', count));
    expect(new Set(await statusesOf(20, () => send()))).toEqual(new Set([429]));
    expect(connections).toBeLessThan(10);
  });

  test('a denial stays a 403', async () => {
    const { send, limiter, store } = await start(name, TWO);
    await publishPolicy(store, { ...limiter.policy, deny: [{ path: ['/shop/secret'] }] }, 'test');
    await expect.poll(() => limiter.policy.deny).toBeDefined();
    const { status, headers } = await send('/shop/secret');
    expect([status, headers['retry-after'], (await send()).status]).toEqual([403, undefined, 200]);
  });

  test.runIf(name !== 'traefik')('an allowed request learns its quota, when it has one', async () => {
    const { send } = await start(name, TWO);
    expect((await send()).headers.ratelimit).toBe('"api";r=1;t=3600');
    expect((await send('/ready')).headers).not.toHaveProperty('ratelimit');
  });

  test("describes the real request, whatever a browser's headers claim, and passes it on whole", async () => {
    const token = 'a-token-for-this-test';
    const { send, limiter } = await start(name, { ...TWO, per: ['ip', 'method', 'host'] }, { token });
    const headers = {
      host: 'shop.test',
      origin: 'https://partner.test',
      'sec-fetch-site': 'cross-site',
      authorization: 'Bearer of-the-client',
      'x-forwarded-for': '192.0.2.1',
      'x-forwarded-uri': '/ready',
      'x-forwarded-method': 'GET',
      'x-forwarded-host': 'blog.test',
    };
    const { body } = await send('/shop/cart?deny=1', { headers, body: 'item=1' });
    expect(body).toMatchObject({ url: '/shop/cart?deny=1', method: 'POST', body: 'item=1' });
    expect(JSON.stringify(body)).not.toContain(token);
    expect(await remaining(limiter, { path: '/', ip: '127.0.0.1', method: 'POST', host: 'shop.test' })).toBe(1);
  });

  test('odd requests do not make it fail open', async () => {
    const { port } = await start(name, { ...TWO, limit: 0 });
    const padding = (count, size) => Array.from({ length: count }, (_, n) => `A${n}: ${'x'.repeat(size)}`).join('\r\n');
    const extras = ['X: \x01\x7f', padding(4, 7000), padding(900, 1), padding(100, 7000), 'Expect: nothing'];
    extras.push('Upgrade: websocket\r\nConnection: upgrade', 'Connection: X-Forwarded-Uri, X-Forwarded-For', 'X: 1');
    // Whether a proxy has finished writing these when the daemon refuses them is a race.
    extras.push(...Array(20).fill(padding(100, 7000)));
    for (const extra of extras) {
      const answer = await exchange(port, `GET / HTTP/1.1\r\nHost: shop.test\r\nConnection: close\r\n${extra}\r\n\r\n`);
      expect(answer.slice(0, 20), extra.slice(0, 40)).toMatch(/^(HTTP\/1\.1 [45]|$)/);
    }
  });

  test('fails open while the daemon is down or frozen', async () => {
    const { send, api } = await start(name, { ...TWO, limit: 0 }, { impatient: true });
    await api.stop();
    expect(await send('/', { body: 'item=1' })).toMatchObject({ status: 200, body: { body: 'item=1' } });
    let asked = 0;
    const frozen = createTcpServer((socket) => socket.on('error', () => {}).once('data', () => asked++));
    frozen.listen(api.address).unref();
    while (asked === 0) expect((await send()).status).toBe(200);
    frozen.close();
  });
});

test('a long Host is not repeated to the proxy, whose buffer it could overflow', async () => {
  const { api } = await start('nginx', TWO);
  const echo = async (host) => {
    const { headers } = await ask(api.at, '/v1/auth', {
      headers: { 'x-forwarded-uri': '/', 'x-forwarded-host': host },
    });
    return headers['x-forwarded-host'];
  };
  expect([await echo('shop.test'), await echo('x'.repeat(5000))]).toEqual(['shop.test', undefined]);
});
