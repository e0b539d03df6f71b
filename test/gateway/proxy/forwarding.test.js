// Slow: it starts an app and a proxy for each case.
import { createHash, randomBytes } from 'node:crypto';
import { once } from 'node:events';
import { get } from 'node:http';
import { buffer, text } from 'node:stream/consumers';
import { setImmediate as nextTurn } from 'node:timers/promises';
import { gzipSync } from 'node:zlib';
import fc from 'fast-check';
import { describe, expect, test } from 'vitest';
import { MAX_BUFFERED_BYTES } from '../../../gateway/proxy/request.ts';
import { ask, exchange, remaining } from '../../http/harness.js';
import { echoWebSockets, HANDSHAKE, rawClient, startApp, startProxy, startRawApp } from './rig.js';

const OK = 'HTTP/1.1 200 OK\r\nContent-Length: 2\r\n\r\nok';
const ONCE = { name: 'once', limit: 1, window: '1h' };
const headOf = (line, ...fields) => `${[line, ...fields, 'Connection: close'].join('\r\n')}\r\n\r\n`;
const linesOf = (head) => head.trimEnd().split('\r\n');
const digest = (bytes) => createHash('sha256').update(bytes).digest('hex');

async function forwarded(head, options) {
  const app = await startRawApp(() => OK);
  const proxy = await startProxy(app, options);
  expect(await exchange(proxy.port, head)).toMatch(/^HTTP\/1.1 200/);
  return linesOf(app.heads[0]);
}

describe('the app receives', () => {
  test('any target, byte for byte', async () => {
    const app = await startRawApp(() => OK);
    const { port } = await startProxy(app);
    const pieces = fc.constantFrom(...'/ // /../ /./ %2F %2f %zz % ? & = ; \\ " { | a Z healthz v1/check'.split(' '));
    const property = fc.asyncProperty(fc.array(pieces), async (parts) => {
      const line = `GET /${parts.join('')} HTTP/1.1`;
      await exchange(port, headOf(line, 'Host: a'));
      expect(linesOf(app.heads.at(-1))[0]).toBe(line);
    });
    await fc.assert(property, { seed: 1, numRuns: 60 });
  });

  test('Host and repeated headers as sent, and no hop-by-hop header', async () => {
    const kept = ['X-Tag: a', 'Cookie: x=1', 'x-TAG: b', 'Cookie: y=2', 'Authorization: one', 'X-Name: caf\xc3\xa9'];
    const hops = ['Connection: X-Hop, Host', 'X-Hop: 1', 'Keep-Alive: 5', 'TE: gzip', 'Proxy-Authorization: x'];
    expect(await forwarded(headOf('GET / HTTP/1.1', 'Host: Shop.Example:8443', ...kept, ...hops))).toEqual([
      'GET / HTTP/1.1',
      'host: Shop.Example:8443',
      'connection: keep-alive',
      ...kept,
      'X-Forwarded-For: 127.0.0.1',
      'X-Forwarded-Proto: http',
      'X-Forwarded-Host: Shop.Example:8443',
      'Via: 1.1 headgate',
    ]);
  });

  const CLAIMS = ['X-Forwarded-Proto: https', 'X-Forwarded-Host: b', 'X-Forwarded-Port: 443', 'X-Real-IP: 192.0.2.1'];
  const CHAINS = ['X-Forwarded-For: 192.0.2.1', 'X-Forwarded-For: 192.0.2.2', 'Forwarded: for=192.0.2.1;proto=https'];
  const FROM_PROXY = headOf('GET / HTTP/1.1', 'Host: a', ...CLAIMS, ...CHAINS);

  test("a trusted proxy's account of the client, with this hop added", async () => {
    expect((await forwarded(FROM_PROXY, { identity: { trustedProxies: ['loopback'] } })).slice(3)).toEqual([
      ...CLAIMS,
      'X-Forwarded-For: 192.0.2.1, 192.0.2.2, 127.0.0.1',
      'Forwarded: for=192.0.2.1;proto=https, for=127.0.0.1;host="a";proto=http',
      'Via: 1.1 headgate',
    ]);
  });

  test("none of anyone else's", async () => {
    expect((await forwarded(FROM_PROXY)).slice(3)).toEqual([
      'X-Forwarded-For: 127.0.0.1',
      'X-Forwarded-Proto: http',
      'X-Forwarded-Host: a',
      'Forwarded: for=127.0.0.1;host="a";proto=http',
      'Via: 1.1 headgate',
    ]);
  });

  test('the host of a target that is a whole URL, which is also the one that rules see', async () => {
    const app = await startRawApp(() => OK);
    const { port } = await startProxy(app, { rules: [{ ...ONCE, match: { host: 'shop', path: '/' } }] });
    const head = headOf('GET http://shop?q=1 HTTP/1.1', 'Host: other');
    await exchange(port, head);
    expect(linesOf(app.heads[0]).slice(0, 2)).toEqual(['GET /?q=1 HTTP/1.1', 'host: shop']);
    expect(await exchange(port, head)).toMatch(/^HTTP\/1.1 429/);
  });

  test('Max-Forwards less one; at 0 the proxy answers, and charges nothing', async () => {
    expect(await forwarded(headOf('OPTIONS / HTTP/1.1', 'Host: a', 'Max-Forwards: 3'))).toContain('Max-Forwards: 2');
    const app = await startRawApp(() => OK);
    const { port, limiter } = await startProxy(app, { rules: [ONCE] });
    expect(await exchange(port, headOf('OPTIONS / HTTP/1.1', 'Host: a', 'Max-Forwards: 0'))).toMatch(/^HTTP\/1.1 204/);
    expect(await exchange(port, headOf('OPTIONS * HTTP/1.1', 'Host: a'))).toMatch(/^HTTP\/1.1 204/);
    expect([app.heads, await remaining(limiter)]).toEqual([[], 1]);
  });

  test.each([0, 1, MAX_BUFFERED_BYTES, MAX_BUFFERED_BYTES + 1, 3_000_000])('a body of %d bytes', async (size) => {
    const app = await startApp(async (request, response) => response.end(digest(await buffer(request))));
    const { at } = await startProxy(app);
    const body = randomBytes(size);
    const framings = [{ 'content-length': size }, { 'transfer-encoding': 'chunked' }, { expect: '100-continue' }];
    for (const headers of framings) expect((await ask(at, '/', { body, headers })).body).toBe(digest(body));
    expect((await ask(at, '/', { body, method: 'GET', headers: framings[0] })).body).toBe(digest(body));
  });

  test('pipelined requests one at a time, in order', async () => {
    const log = [];
    const app = await startApp((request, response) => {
      log.push(`start ${request.url}`);
      setTimeout(() => log.push(`end ${request.url}`) && response.end(request.url), 10);
    });
    const { port } = await startProxy(app);
    const answers = await exchange(
      port,
      `DELETE /1 HTTP/1.1\r\nHost: a\r\n\r\n${headOf('GET /2 HTTP/1.1', 'Host: a')}`,
    );
    expect(answers).toMatch(/\/1HTTP.*\/2$/s);
    expect(log).toEqual(['start /1', 'end /1', 'start /2', 'end /2']);
  });
});

describe('the client receives', () => {
  test('the status line and headers as sent, with its quota', async () => {
    const fields = [
      'Set-Cookie: a=1',
      'X-A: 1',
      'set-cookie: b=2',
      'Content-Disposition: inline; filename="\xe2\x82\xac"',
    ];
    const hops = 'Connection: X-Hop\r\nX-Hop: 1';
    const app = await startRawApp(
      () => `HTTP/1.1 418 Short And Stout\r\nContent-Length: 2\r\n${fields.join('\r\n')}\r\n${hops}\r\n\r\nok`,
    );
    const { port } = await startProxy(app, { rules: [ONCE] });
    const lines = linesOf(await exchange(port, headOf('GET / HTTP/1.1', 'Host: a')));
    expect(lines.slice(0, 5)).toEqual(['HTTP/1.1 418 Short And Stout', ...fields]);
    expect(lines).toContain('ratelimit-policy: "once";q=1;w=3600');
    expect(lines).not.toContain('X-Hop: 1');
  });

  test.each([
    ['comes later', ''],
    ['is nonsense', 'zz\r\n'],
  ])('header bytes above 127 unchanged when the body %s', async (_, body) => {
    const field = 'Content-Disposition: inline; filename="\xe2\x82\xac"';
    const app = await startRawApp(() => `HTTP/1.1 200 OK\r\n${field}\r\nTransfer-Encoding: chunked\r\n\r\n${body}`);
    const client = rawClient((await startProxy(app)).port, headOf('GET / HTTP/1.1', 'Host: a'));
    await client.sees('\r\n\r\n');
    expect(linesOf(client.received)).toContain(field);
  });

  test('a compressed body untouched, and its trailers', async () => {
    const zipped = gzipSync('words '.repeat(1000));
    const app = await startApp((_request, response) => {
      response.writeHead(200, { 'content-encoding': 'gzip' }).addTrailers({ 'x-sum': '7' });
      response.end(zipped);
    });
    const [response] = await once(get((await startProxy(app)).at), 'response');
    expect([await buffer(response), response.trailers]).toEqual([zipped, { 'x-sum': '7' }]);
  });

  test.each([
    ['HEAD', 'HTTP/1.1 200 OK\r\nContent-Length: 9\r\n\r\n', /^HTTP\/1.1 200.*Content-Length: 9\r\n.*\r\n\r\n$/s],
    ['GET', 'HTTP/1.1 304 Not Modified\r\nContent-Length: 9\r\n\r\n', /^HTTP\/1.1 304.*\r\n\r\n$/s],
    ['GET', `HTTP/1.1 103 Early Hints\r\nLink: </a.css>\r\n\r\n${OK}`, /^HTTP\/1.1 103.*a.css.*HTTP\/1.1 200.*ok$/s],
    ['GET', 'HTTP/1.1 302 Found\r\nLocation: /a\r\nContent-Length: 0\r\n\r\n', /^HTTP\/1.1 302.*Location: \/a/s],
  ])('to %s, the answer %j', async (method, answer, expected) => {
    const { port, results } = await startProxy(await startRawApp(() => answer));
    expect(await exchange(port, headOf(`${method} / HTTP/1.1`, 'Host: a'))).toMatch(expected);
    expect(results).toEqual(['forwarded']);
  });

  test.each([10, 20_000, 70_000, 300_000, 5_000_000])('%d bytes that end with the connection', async (size) => {
    const body = 'x'.repeat(size);
    const app = await startRawApp((_head, socket) => socket.end(`HTTP/1.0 200 OK\r\n\r\n${body}`));
    const { at, port } = await startProxy(app);
    const [response] = await once(get(at), 'response');
    expect((await text(response)).length).toBe(size);
    expect((await exchange(port, 'GET / HTTP/1.0\r\n\r\n')).split('\r\n\r\n')[1].length).toBe(size);
  });

  test('each piece of a stream while it is still sending its own', async () => {
    const app = await startApp((request, response) => request.pipe(response));
    const { port } = await startProxy(app);
    const client = rawClient(port, 'POST / HTTP/1.1\r\nHost: a\r\nTransfer-Encoding: chunked\r\n\r\n3\r\none\r\n');
    await client.sees('one');
    client.send('3\r\ntwo\r\n');
    await client.sees('two');
    client.send('0\r\n\r\n');
    await client.sees('0\r\n\r\n');
  });

  test("the app's refusal of an upload that is still being sent", async () => {
    const app = await startApp((_request, response) => response.writeHead(413).end('too large'));
    const { port } = await startProxy(app);
    const client = rawClient(
      port,
      `POST / HTTP/1.1\r\nHost: a\r\nContent-Length: 300000\r\n\r\n${'x'.repeat(100_000)}`,
    );
    await client.sees('too large');
    client.send(`${'x'.repeat(200_000)}${headOf('GET / HTTP/1.1', 'Host: a')}`);
    await client.closed;
    expect(client.received.match(/HTTP\/1.1 413/g)).toHaveLength(2);
  });

  test.each([
    ['a length', 'Content-Length: 9\r\n'],
    ['no length', 'Connection: close\r\n'],
  ])("the app's refusal of an upload that it closes on unread, with %s", async (_, framing) => {
    const app = await startRawApp((_head, socket) => {
      socket.pause().write(`HTTP/1.1 413 Content Too Large\r\n${framing}\r\ntoo large`, () => socket.destroy());
    });
    const { at, results } = await startProxy(app);
    const body = Buffer.alloc(4_000_000);
    for (let upload = 0; upload < 20; upload++) {
      expect(await ask(at, '/', { body })).toMatchObject({ status: 413, body: 'too large' });
    }
    expect(new Set(results)).toEqual(new Set(['forwarded']));
  });

  test('502 when the app closes on an upload with no answer', async () => {
    const app = await startRawApp((_head, socket) => void socket.destroy());
    expect((await ask((await startProxy(app)).at, '/', { body: Buffer.alloc(4_000_000) })).status).toBe(502);
  });

  const CONTINUE = 'HTTP/1.1 100 Continue\r\n\r\n';
  const HINTS = 'HTTP/1.1 103 Early Hints\r\nLink: </a.css>\r\n\r\n';
  const QUOTING = `HTTP/1.1 200 OK\r\nContent-Length: ${CONTINUE.length}\r\n\r\n`;

  test.each([
    ['in one packet', [CONTINUE + QUOTING + CONTINUE]],
    ['in packets of their own', [CONTINUE, QUOTING, CONTINUE]],
    ['a byte at a time', [...(CONTINUE + QUOTING + CONTINUE)]],
    ['among other interim answers', [HINTS + CONTINUE, `HTTP/1.1 100 \r\nA: b\r\n\r\n${QUOTING}`, CONTINUE]],
  ])('the answer after a 100 Continue that nobody asked for, %s', async (_, packets) => {
    const app = await startRawApp(async (_head, socket) => {
      socket.setNoDelay();
      for (const packet of packets) {
        socket.write(packet);
        await nextTurn();
      }
    });
    const { at } = await startProxy(app);
    for (let request = 0; request < 3; request++) {
      expect(await ask(at)).toMatchObject({ status: 200, body: CONTINUE });
    }
    expect(app.heads).toHaveLength(3);
  });

  test('502 for a 100 Continue whose head never ends', async () => {
    const app = await startRawApp(() => `HTTP/1.1 100 Continue\r\nA: ${'b'.repeat(100_000)}`);
    expect((await ask((await startProxy(app)).at)).status).toBe(502);
  });
});

describe('upgrades', () => {
  test('a WebSocket carries bytes both ways, and its handshake is limited as any request', async () => {
    const app = await startApp((_request, response) => response.end());
    echoWebSockets(app.server);
    const { port, at } = await startProxy(app, { rules: [ONCE] });
    const client = rawClient(port, `${HANDSHAKE}early `);
    await client.sees('hello early ');
    expect(client.received).toMatch(/^HTTP\/1.1 101.*ratelimit: "once";r=0.*Upgrade: websocket/s);
    client.send('\x00\xff');
    await client.sees('early \x00\xff');
    expect(await exchange(port, HANDSHAKE)).toMatch(/^HTTP\/1.1 429.*retry-after: \d+.*rate limit/s);
    expect((await ask(at)).status).toBe(429);
    client.socket.end();
    await client.closed;
  });

  test("an app's own refusal of a handshake is passed on, and opens no tunnel", async () => {
    const app = await startRawApp(() => 'HTTP/1.1 403 Forbidden\r\nContent-Length: 2\r\n\r\nno');
    const { port } = await startProxy(app);
    expect(await exchange(port, `${HANDSHAKE}GET /b HTTP/1.1\r\nHost: a\r\n\r\n`)).toMatch(/^HTTP\/1.1 403.*no$/s);
    expect(app.heads).toHaveLength(1);
  });

  test('an offer of h2c is ignored, and its body arrives', async () => {
    const app = await startApp(async (request, response) =>
      response.end(`${request.headers.upgrade} ${await text(request)}`),
    );
    const headers = { connection: 'Upgrade, HTTP2-Settings', upgrade: 'h2c', 'http2-settings': 'AA' };
    expect((await ask((await startProxy(app)).at, '/', { body: 'form', headers })).body).toBe('undefined form');
  });
});

test.each([
  [400, 'POST / HTTP/1.1\r\nHost: a\r\nContent-Length: 5\r\nTransfer-Encoding: chunked\r\n\r\n0\r\n\r\n'],
  [400, 'POST / HTTP/1.1\r\nHost: a\r\nContent-Length: 1\r\nContent-Length: 2\r\n\r\nab'],
  [400, 'POST / HTTP/1.1\r\nHost: a\r\nContent-Length: +2\r\n\r\nab'],
  [400, 'POST / HTTP/1.1\r\nHost: a\r\nTransfer-Encoding: gzip, chunked\r\n\r\n0\r\n\r\n'],
  [400, 'POST / HTTP/1.1\r\nHost: a\r\nTransfer-Encoding: identity\r\n\r\nab'],
  [400, 'POST / HTTP/1.1\r\nHost: a\r\nTransfer-Encoding : chunked\r\n\r\n0\r\n\r\n'],
  [400, 'POST / HTTP/1.0\r\nTransfer-Encoding: chunked\r\n\r\n0\r\n\r\n'],
  [400, 'POST / HTTP/1.1\r\nHost: a\r\nTransfer-Encoding: chunked\r\n\r\nzz\r\n'],
  [400, 'GET / HTTP/1.1\r\nHost: a\r\nHost: b\r\n\r\nGET / HTTP/1.1\r\nHost: a\r\n\r\n'],
  [400, 'GET / HTTP/1.1\r\n\r\n'],
  [400, 'GET ftp://a/ HTTP/1.1\r\nHost: a\r\n\r\n'],
  [400, 'GET / HTTP/1.1\r\nHost: a:b@c\r\n\r\n'],
  [405, 'CONNECT a:443 HTTP/1.1\r\nHost: a\r\n\r\n'],
  [431, `GET / HTTP/1.1\r\nHost: a\r\nX: ${'x'.repeat(66_000)}\r\n\r\n`],
])('a malformed request gets %d and a closed connection, and reaches no app (%#)', async (status, bytes) => {
  const app = await startRawApp(() => OK);
  const { port, limiter } = await startProxy(app, { rules: [ONCE] });
  expect(await exchange(port, bytes)).toMatch(new RegExp(`^HTTP/1.1 ${status}.*"code":"HEADGATE_`, 's'));
  expect([app.heads, await remaining(limiter)]).toEqual([[], 1]);
});
