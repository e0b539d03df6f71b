// What is particular to Express, Nest, Koa and Fetch. middleware.test.js has what all frameworks share.
import { createServer, get } from 'node:http';
import Router from '@koa/router';
import { HttpException, UseGuards } from '@nestjs/common';
import express from 'express';
import Koa from 'koa';
import { describe, expect, test, vi } from 'vitest';
import { DEFAULT_IDENTITY } from '../../config/rule.ts';
import { rateLimit as forExpress } from '../../http/middleware/express.ts';
import { rateLimit as forFetch } from '../../http/middleware/fetch.ts';
import { rateLimit as forKoa } from '../../http/middleware/koa.ts';
import { rateLimit as forNest } from '../../http/middleware/nest.ts';
import { FRAMEWORKS, serve, startApp } from './apps.js';
import { ask, remaining, startLimiter, statusesOf } from './harness.js';
import { nestServer } from './nest.js';

const TEN = { name: 'api', limit: 10, window: '1h' };
const ok = () => new Response('ok');

test.each(FRAMEWORKS)('%s: a request whose client has left ends with its work, and not before', async (framework) => {
  const { limiter } = await startLimiter([{ ...TEN, adaptive: true }]);
  const ended = vi.fn();
  const begin = limiter.begin.bind(limiter);
  let socket;
  limiter.begin = async (attributes, options) => {
    socket = options.connection;
    return { ...(await begin(attributes, options)), end: ended, release: ended };
  };
  let finish;
  const work = () => new Promise((resolve) => (finish = resolve));
  const client = get({ ...(await startApp(framework, limiter, {}, undefined, work)), host: '127.0.0.1' });
  await expect.poll(() => finish).toBeDefined();
  client.on('error', () => {}).destroy();
  await expect.poll(() => socket.destroyed).toBe(true);
  expect(ended).not.toHaveBeenCalled();
  finish();
  await expect.poll(() => ended).toHaveBeenCalled();
});

describe.each(['express', 'fastify'])('Nest on %s', (platform) => {
  test("a route's guard sees what an earlier guard found, and the route's pattern", async () => {
    const { limiter } = await startLimiter([{ ...TEN, limit: 1, per: ['user'] }]);
    const begin = vi.spyOn(limiter, 'begin');
    const signIn = { canActivate: (context) => Object.assign(context.switchToHttp().getRequest(), { user: 'ann' }) };
    const decorators = [UseGuards(signIn, forNest(limiter, { attributes: ({ user }) => ({ user }) }))];
    const work = vi.fn();
    const at = await serve(await nestServer(platform, { decorators, path: 'orders/:id', work }));
    expect(await statusesOf(2, () => ask(at, '/orders/7'))).toEqual([200, 429]);
    expect(begin.mock.lastCall).toMatchObject([{ user: 'ann' }, { route: '/orders/:id' }]);
    expect(work).toHaveBeenCalledOnce();
  });

  test('onRefused may throw for the exception filters', async () => {
    const { limiter } = await startLimiter([TEN]);
    const onRefused = () => Promise.reject(new HttpException('Later', 429));
    const at = await serve(await nestServer(platform, { guards: [forNest(limiter, { cost: 11, onRefused })] }));
    expect(await ask(at)).toMatchObject({
      status: 429,
      body: { message: 'Later' },
      headers: { 'retry-after': '3600' },
    });
  });
});

test('Nest: a handler that is not an HTTP route passes, with a warning', async () => {
  const { limiter, warnings } = await startLimiter([TEN]);
  expect(forNest(limiter).canActivate({ getType: () => 'rpc' })).toBe(true);
  expect(warnings).toMatchObject([{ code: 'HEADGATE_NOT_HTTP' }]);
});

test("Koa: rules see the path that was sent, and the router's pattern names the route", async () => {
  const { limiter } = await startLimiter([{ ...TEN, match: { path: '/api/orders/:id' } }]);
  const begin = vi.spyOn(limiter, 'begin');
  const router = new Router().get('/orders/:id', forKoa(limiter), (context) => Object.assign(context, { body: 'ok' }));
  const mount = (context, next) => Object.assign(context, { path: context.path.slice(4) }) && next();
  const at = await serve(createServer(new Koa().use(mount).use(router.routes()).callback()));
  expect((await ask(at, '/api/orders/7')).headers.ratelimit).toContain('r=9');
  expect(begin.mock.lastCall[1].route).toBe('/orders/:id');
});

test('Koa: an answer that is thrown keeps our headers, and its own', async () => {
  const { limiter } = await startLimiter([{ ...TEN, limit: 1 }]);
  const app = new Koa()
    .use(forKoa(limiter, { onRefused: (context) => context.throw(429) }))
    .use((context) => context.throw(401, { headers: { 'www-authenticate': 'Basic' } }));
  const at = await serve(createServer(app.callback()));
  const ratelimit = expect.stringContaining('r=0');
  expect(await ask(at)).toMatchObject({ status: 401, headers: { ratelimit, 'www-authenticate': 'Basic' } });
  expect(await ask(at)).toMatchObject({ status: 429, headers: { ratelimit, 'retry-after': expect.any(String) } });
});

test("Fetch: on Node's server, the host is the URL's when the request line names one", async () => {
  const { limiter } = await startLimiter([{ ...TEN, limit: 0, match: { host: 'shop.test' } }]);
  const at = await startApp('fetch', limiter);
  expect((await ask(at, 'http://shop.test/', { headers: { host: 'blog.test' } })).status).toBe(429);
});

test('Koa: a Host with user information is held to the rules of the host that Koa reads', async () => {
  const { limiter } = await startLimiter([{ ...TEN, limit: 0, match: { host: 'a.test' } }]);
  const at = await startApp('koa', limiter);
  const hosts = ['a:b@a.test', 'a@b@a.test:80', 'a@a%2etest', 'a.test:b@b.test'];
  const answers = await Promise.all(hosts.map((host) => ask(at, '/', { headers: { host } })));
  expect(answers.map(({ status }) => status)).toEqual([429, 429, 429, 200]);
});

test('Fetch: an option that is undefined leaves the published proxies in force', async () => {
  const identity = { ...DEFAULT_IDENTITY, trustedProxies: ['10.0.0.0/8'] };
  const { limiter } = await startLimiter([{ ...TEN, per: ['ip'] }]);
  vi.spyOn(limiter, 'policy', 'get').mockReturnValue({ ...limiter.policy, identity });
  const GET = forFetch(limiter, ok, { trustedProxies: undefined });
  await GET(new Request('http://app/', { headers: { 'x-forwarded-for': '192.0.2.1' } }));
  expect(await remaining(limiter, { ip: '192.0.2.1' })).toBe(9);
});

test('Fetch: the handler and `peer` get all the arguments, and an immutable response gets our headers', async () => {
  const { limiter } = await startLimiter([{ ...TEN, per: ['ip'] }]);
  const handler = (_, { params }) => Response.redirect(`https://example.com/${params.id}`);
  const GET = forFetch(limiter, handler, { peer: (_, { address }) => address });
  const { status, headers } = await GET(new Request('http://app/'), { params: { id: 7 }, address: '192.0.2.1' });
  expect([status, headers.get('location')]).toEqual([302, 'https://example.com/7']);
  expect(headers.get('ratelimit')).toContain('r=9');
  expect(await remaining(limiter, { ip: '192.0.2.1' })).toBe(9);
});

test('Fetch: with no socket, forwarded headers count only if the settings name a proxy', async () => {
  const { limiter, warnings } = await startLimiter([{ ...TEN, per: ['ip'] }]);
  const headers = { 'x-forwarded-for': '192.0.2.9, 192.0.2.1, 10.0.0.1', 'x-real-ip': '192.0.2.2' };
  for (const options of [{}, { trustedProxies: ['10.0.0.0/8'] }, { clientIpHeader: 'X-Real-IP' }]) {
    await forFetch(limiter, ok, options)(new Request('http://app/', { headers }));
  }
  const left = [undefined, '192.0.2.1', '192.0.2.2', '192.0.2.9'].map((ip) => remaining(limiter, { ip }));
  expect(await Promise.all(left)).toEqual([9, 9, 9, 10]);
  expect(warnings).toMatchObject([{ code: 'HEADGATE_NO_PEER' }]);
});

test("Fetch: a refusal keeps a status of the app's own, and a missing handler is named", async () => {
  const { limiter } = await startLimiter([TEN]);
  const onRefused = () => new Response(null, { status: 503 });
  expect((await forFetch(limiter, ok, { cost: 11, onRefused })(new Request('http://app/'))).status).toBe(503);
  expect(() => forFetch(limiter, {})).toThrow(/request handler/);
});

test('an Express app keeps its own `locals` and `originalUrl`, also under a mount path', async () => {
  const { limiter } = await startLimiter([{ ...TEN, adaptive: true }]);
  const signIn = (_, response, next) => {
    response.locals.user = 'ann';
    next();
  };
  const shop = express().get('/cart', ({ originalUrl }, response) =>
    response.json({ originalUrl, ...response.locals }),
  );
  const at = await serve(createServer(express().use(signIn, forExpress(limiter)).use('/shop', shop)));
  expect((await ask(at, '/shop/cart?x=1')).body).toEqual({ originalUrl: '/shop/cart?x=1', user: 'ann' });
});

test('an Express app keeps a `locals` that it has made read-only, and a getter for `originalUrl`', async () => {
  const { limiter } = await startLimiter([TEN]);
  const define = (request, response, next) => {
    Object.defineProperty(response, 'locals', { value: { user: 'ann' }, writable: false, configurable: false });
    Object.defineProperty(request, 'originalUrl', { get: () => request.url });
    next();
  };
  const show = (request, response) => {
    request.url = '/rewritten';
    response.json({ originalUrl: request.originalUrl, ...response.locals });
  };
  const at = await serve(createServer(express().use(define, forExpress(limiter), show)));
  expect((await ask(at, '/cart')).body).toEqual({ originalUrl: '/rewritten', user: 'ann' });
});
