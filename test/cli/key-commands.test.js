// `usage`, `override`, `ban` and `reset`, and how the other commands show quotas, units and concurrency.
import { afterAll, beforeAll, expect, test } from 'vitest';
import { digestOf } from '../../config/secrets.ts';
import { recipe } from '../docs/pages.js';
import { startDaemon } from '../support/daemon.js';

const rules = [
  {
    name: 'monthly',
    match: { org: '*' },
    per: ['org'],
    limit: 1000,
    limitBy: { plan: { pro: 2000 } },
    window: 'calendar month',
  },
  { name: 'tokens', match: { apiKey: '*' }, per: ['apiKey'], unit: 'tokens', limit: 500, window: '1h' },
  { name: 'exports', match: { path: '/export' }, concurrency: 3 },
  { name: 'login', match: { email: '*' }, per: ['email', 'ip'], limit: 5, window: '15m', ban: '1h' },
  { name: 'spraying', match: { path: '/login' }, per: ['ip'], limit: 50, window: '1h' },
  { name: 'paced', match: { job: '*' }, per: ['job'], limit: 1000, window: '1s', algorithm: 'token-bucket', burst: 50 },
];
let daemon;
beforeAll(async () => {
  daemon = await startDaemon({ rules, exempt: { ip: '10.0.0.0/8' }, deny: { ip: '198.51.100.0/24' } });
});
afterAll(() => daemon.stop());

async function run(line, code = 0) {
  const result = await daemon.cli(...line.split(' '));
  expect(result, line).toMatchObject({ code });
  return result.stdout + result.stderr;
}
const post = (path, body) => fetch(daemon.url + path, { method: 'POST', body: JSON.stringify(body) });

test.concurrent('the commands of the recipes work', async () => {
  const said = [];
  for (const title of ['A paid API with plans', 'Login protection']) {
    for (const [, line] of recipe(title).sh.matchAll(/^headgate (.*)/gm)) said.push(await run(line));
  }
  expect(said[1]).toMatch(/monthly +5,000\/calendar month +0 +5,000 .*override for another/);
  expect(await run('check ip=203.0.113.9 path=/login --cost 0', 1)).toMatch(/^refused by spraying: banned/);
  await run('override monthly none org=acme');
  expect(JSON.parse(await run('usage org=acme plan=pro --json')).usage).toMatchObject([{ limit: 2000 }]);
}, 120_000);

test.concurrent('a secret is given as itself or as its digest, and never shown', async () => {
  const [real, digest] = ['apiKey=sk_real', `apiKey=${digestOf('sk_real')}`];
  expect(await run(`check ${real} --cost tokens=200`)).toContain('300 left');
  const checks = [{ attributes: { apiKey: 'sk_real' }, cost: { tokens: 50 } }];
  expect((await (await post('/v1/check', { checks })).json()).decisions).toMatchObject([{ remaining: 250 }]);
  expect(await run(`override tokens unlimited ${digest}`)).toContain('to unlimited');
  expect(await run(`ban tokens ${real} --for 1h`)).toContain(`Banned tokens ${digest} for 1h`);
  expect(await run(`usage ${digest}`)).toMatch(/tokens +unlimited +250 +0 .*banned for another/);
  await run(`reset tokens ${digest}`);
  expect(await run(`check ${real}`)).toBe('allowed by tokens: unlimited\n');
}, 120_000);

test.concurrent.each([
  ['ban monthly org=a', /--for 1h/],
  ['ban login email=a', /Add ip=VALUE/],
  ['override exports 5', /headgate pin/],
  ['override monthly org=a 5', /After the rule comes its limit/],
])('%s is bad usage', async (line, advice) => {
  expect(await run(line, 2)).toMatch(advice);
});

test('a reset of part of a key does not say that the client has its limit back', async () => {
  await run('ban login email=bob ip=192.0.2.8');
  const said = await run('reset login email=bob');
  expect(said).toContain('There was no counter for login email=bob with no ip.');
  expect(said).toContain('Add ip=VALUE');
  expect(await run('check email=bob ip=192.0.2.8', 1)).toContain('banned');
}, 120_000);

test('a burst below the limit is named, since it is all that is left of an unused limit', async () => {
  expect(await run('usage job=a')).toMatch(/paced +1,000\/s +0 +50 +- +50 at once/);
  expect(await run('why job=a')).toContain('paced spreads its limit over the window, and lets 50 through at once.');
  expect(await run('usage org=idle')).not.toContain('at once');
}, 120_000);

test('published lists decide, and are named', async () => {
  expect(await run('check ip=198.51.100.1', 1)).toContain('matches "deny"');
  expect(await run('usage ip=10.0.0.1 org=a')).toContain('matches "exempt"');
});

test('status shows each kind of limit, and a rule that never hears of an end', async () => {
  await fetch(`${daemon.url}/v1/auth`, { headers: { 'x-forwarded-uri': '/export' } });
  const warnings = async () => (await (await fetch(`${daemon.url}/v1/status`)).json()).warnings.join();
  await expect.poll(warnings).toContain('rule "exports" does not apply');
  expect(await run('status')).toMatch(/never report.*1,000\/calendar month per org.*500 tokens\/1h.*3 at once/s);
  const metrics = await daemon.metrics();
  expect(metrics).toMatch(/rule_info\{.*rule="tokens".*unit="tokens"/);
  expect(metrics).not.toMatch(/window_seconds\{.*"exports"/);
});
