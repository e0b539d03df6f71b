// Slow: it starts an app and a proxy for each case.
// When a request gives up its slot in the admission queue, and what it teaches.
import { once } from 'node:events';
import { expect, test } from 'vitest';
import { ask } from '../../http/harness.js';
import { freePort } from '../../support/process.js';
import { echoWebSockets, HANDSHAKE, rawClient, startApp, startProxy, startRawApp } from './rig.js';

const GET = 'GET / HTTP/1.1\r\nHost: a\r\n\r\n';
const OK = 'HTTP/1.1 200 OK\r\nContent-Length: 2\r\n\r\nok';

/** A request that has reached an app, which the test answers by hand. */
async function underWay(bytes = GET, options = {}) {
  const app = await startApp();
  const proxy = await startProxy(app, options);
  const connected = once(proxy.server, 'connection');
  const client = rawClient(proxy.port, bytes);
  const [[socket], [request, response]] = await Promise.all([connected, once(app.server, 'request')]);
  const leave = () => Promise.all([new Promise((resolve) => socket.on('close', resolve)), client.socket.destroy()]);
  return { ...proxy, client, request, response, leave };
}

test.each([
  [200, 'ok'],
  [404, 'ok'],
  [502, 'ignore'],
  [504, 'timeout'],
])('a slot is held until the app answers, and its %d is %s', async (status, outcome) => {
  const { slots, response, client } = await underWay();
  expect(slots).toEqual(['held']);
  response.writeHead(status, { 'content-length': 4 }).end('done');
  await client.sees('done');
  expect(slots).toEqual([outcome]);
});

test('a client that hangs up frees no slot until the app answers', async () => {
  const { slots, request, response, leave } = await underWay();
  await leave();
  expect([slots, request.socket.destroyed]).toEqual([['held'], false]);
  response.end('done');
  await expect.poll(() => slots).toEqual(['ok']);
});

test('a request whose client leaves while it waits is never sent', async () => {
  const app = await startRawApp(() => OK);
  const { limiter, port, at, server, slots } = await startProxy(app);
  const begin = limiter.begin;
  const [socket] = await Promise.all([once(server, 'connection'), rawClient(port, '')]).then(([[socket], client]) => {
    limiter.begin = async (...call) => {
      limiter.begin = begin;
      const begun = await begin(...call);
      await Promise.all([new Promise((resolve) => socket.on('close', resolve)), client.socket.destroy()]);
      return begun;
    };
    client.send('GET /left HTTP/1.1\r\nHost: a\r\n\r\n');
    return [socket];
  });
  await expect.poll(() => [socket.destroyed, slots]).toEqual([true, ['ignore']]);
  await ask(at, '/next');
  expect(app.heads).toEqual([expect.stringContaining('/next')]);
});

test('a slow upload holds no slot, and its app hears when the client leaves', async () => {
  const { slots, request, leave, results } = await underWay(
    'POST / HTTP/1.1\r\nHost: a\r\nContent-Length: 9\r\n\r\nab',
  );
  expect(slots).toEqual(['ignore']);
  await leave();
  await expect.poll(() => [request.destroyed, results]).toEqual([true, ['broken']]);
});

test.each([
  ['an event stream', 'text/event-stream'],
  ['any other stream', 'application/x-ndjson'],
])('%s sends its headers at once, holds no slot, and ends when its client leaves', async (_, type) => {
  const { slots, request, response, client, leave } = await underWay();
  response.writeHead(200, { 'content-type': type }).flushHeaders();
  await client.sees(type);
  await expect.poll(() => slots).toEqual(['ignore']);
  response.write('event');
  await client.sees('event');
  await leave();
  await expect.poll(() => request.socket.destroyed).toBe(true);
});

test('a slow reader holds no slot, and slows the app instead of filling memory', async () => {
  const { slots, response, client } = await underWay();
  client.socket.pause();
  response.end(Buffer.alloc(64 << 20));
  await expect.poll(() => slots).toEqual(['ignore']);
  expect(response.writableFinished).toBe(false);
  client.socket.removeAllListeners('data').resume();
  await expect.poll(() => client.socket.bytesRead).toBeGreaterThan(64 << 20);
});

test('a WebSocket holds no slot', async () => {
  const app = await startApp();
  echoWebSockets(app.server);
  const { port, slots } = await startProxy(app);
  await rawClient(port, HANDSHAKE).sees('hello');
  expect(slots).toEqual(['ignore']);
});

test.each([
  ['is down', async () => ({ url: `http://127.0.0.1:${await freePort()}` })],
  ['hangs up', () => startRawApp((_head, socket) => socket.destroy())],
  ['does not speak HTTP', () => startRawApp(() => 'SSH-2.0\r\n')],
  ['frames its answer twice', () => startRawApp(() => OK.replace('\r\n', '\r\nTransfer-Encoding: chunked\r\n'))],
])('an app that %s gives 502, and teaches nothing', async (_, start) => {
  const { at, slots } = await startProxy(await start());
  for (const body of [undefined, 'form', 'x'.repeat(100_000)]) {
    expect(await ask(at, '/', { body })).toMatchObject({ status: 502, body: { code: 'HEADGATE_BAD_GATEWAY' } });
  }
  expect(slots).toEqual(['ignore', 'ignore', 'ignore']);
});

test('a silent app gives 504, which the concurrency limit hears of', async () => {
  const { client, slots } = await underWay(GET, { timeoutMs: 1000 });
  await client.sees('HEADGATE_GATEWAY_TIMEOUT');
  expect([client.received.slice(0, 12), slots]).toEqual(['HTTP/1.1 504', ['timeout']]);
});

test('an answer that breaks off is seen to be incomplete', async () => {
  const { client, response, slots } = await underWay();
  response.write('half');
  await client.sees('half');
  response.destroy();
  await client.closed;
  expect([client.received.endsWith('half\r\n'), slots]).toEqual([true, ['ignore']]);
});

test('so is one that turns to nonsense in the packet that began it', async () => {
  const app = await startRawApp(() => 'HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n4\r\nhalf\r\nzz\r\n');
  const { port, results } = await startProxy(app);
  const client = rawClient(port, GET);
  await client.closed;
  expect([client.received, results]).toEqual([expect.stringMatching(/^HTTP\/1.1 200.*half\r\n$/s), ['broken']]);
});

test.each([
  ['a whole answer', OK],
  ['an event stream', 'HTTP/1.1 200 OK\r\nContent-Type: text/event-stream\r\n\r\n'],
  ['an answer that never ends', 'HTTP/1.1 200 OK\r\nContent-Length: 9\r\n\r\nhalf'],
])('a client that is lost in the turn that brings %s leaves no slot held', async (_, answer) => {
  const { port, server, slots, results } = await startProxy(await startRawApp(() => answer));
  server.on('connection', (socket) => {
    const cork = socket.cork.bind(socket);
    socket.cork = () => {
      cork();
      queueMicrotask(() => socket.destroy());
    };
  });
  await rawClient(port, GET).closed;
  await expect.poll(() => results).toEqual(['forwarded']);
  expect(slots).toEqual([answer === OK ? 'ok' : 'ignore']);
});

test('a connection that is left idle after its answer is closed', async () => {
  const { port, server } = await startProxy(await startRawApp(() => OK));
  server.timeout = 1000;
  const client = rawClient(port, GET);
  await client.closed;
  expect(client.received).toMatch(/Connection: keep-alive.*ok$/s);
});

test.each([
  ['GET', 200, 3],
  ['POST', 502, 2],
])('when the app closes a kept-alive connection, a %s gets %d', async (method, status, sent) => {
  const used = new WeakSet();
  const app = await startRawApp((_head, socket) => (used.has(socket) ? socket.destroy() : used.add(socket) && OK));
  const { at } = await startProxy(app);
  await ask(at);
  expect([(await ask(at, '/', { method })).status, app.heads.length]).toEqual([status, sent]);
});

test('hundreds of open streams and stalled uploads leave room for ordinary requests', async () => {
  let open = 0;
  const app = await startApp((request, response) => {
    if (request.url === '/') return response.end('page');
    open++;
    if (request.method === 'GET') response.writeHead(200, { 'content-type': 'text/event-stream' }).flushHeaders();
  });
  const { at, port, slots } = await startProxy(app);
  for (let sent = 0; sent < 100; sent++) {
    rawClient(port, 'GET /events HTTP/1.1\r\nHost: a\r\n\r\n');
    rawClient(port, 'POST /upload HTTP/1.1\r\nHost: a\r\nContent-Length: 9\r\n\r\nab');
  }
  await expect.poll(() => [open, slots.includes('held')]).toEqual([200, false]);
  expect((await ask(at)).body).toBe('page');
});

test("a concurrency rule counts a stream until it ends, though it holds none of the queue's slots", async () => {
  const { at, response, client } = await underWay(GET, { rules: [{ name: 'one', concurrency: 1 }] });
  response.writeHead(200, { 'content-type': 'text/event-stream' }).write('event');
  await client.sees('event');
  expect((await ask(at)).status).toBe(429);
});

test("a rule that counts failures goes by the app's status", async () => {
  const app = await startApp((request, response) => response.writeHead(Number(request.url.slice(1))).end());
  const rules = [{ name: 'login', limit: 10, window: '1h', count: 'failures', success: [302] }];
  const { at, limiter } = await startProxy(app, { rules });
  for (const status of [200, 302, 401, 500]) await ask(at, `/${status}`);
  await expect.poll(async () => (await limiter.usage({}))[0].used).toBe(2);
});
