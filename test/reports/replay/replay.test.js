import fc from 'fast-check';
import { describe, expect, test } from 'vitest';
import { digestOf } from '../../../config/secrets.ts';
import { plainJson } from '../../../config/terminal-text.ts';
import { createLimiter } from '../../../limiter/index.ts';
import { renderCsv } from '../../../reports/replay/csv.ts';
import { DistinctKeys, LargestValues, MAX_KEYS } from '../../../reports/replay/key-counts.ts';
import { renderText } from '../../../reports/replay/text.ts';
import { LINE_WRITERS, START } from './logs.js';
import { replay } from './run.js';

const PER_IP = { name: 'per-ip', per: ['ip'], limit: 3, window: '1m' };
const times = (count, request, everyMs = 1000) =>
  Array.from({ length: count }, (_, i) => ({ ...request, atMs: (request.atMs ?? START) + i * everyMs }));
const countsOf = ({ rules }) => rules.map(({ allowed, refused }) => [allowed, refused]);

test.each(Object.keys(LINE_WRITERS))(
  'says what would have been refused and whose it was, from a %s log',
  async (format) => {
    const log = [...times(5, { ip: '192.0.2.1' }), ...times(3, { ip: '192.0.2.2' }), { atMs: START + 120_000 }];
    log.push(...times(2, { ip: '2001:db8::1' }), ...times(2, { ip: '2001:db8::2', atMs: START + 9000 }));
    const result = await replay([PER_IP], log.map(LINE_WRITERS[format]));
    expect(result).toMatchObject({ fromMs: START, toMs: START + 120_000, requests: 13, allowed: 10, refused: 3 });
    expect(result.rules[0]).toMatchObject({
      ...{ matched: 13, allowed: 10, refused: 3, keys: 3, refusedKeys: 2, exact: true },
      ...{ firstRefusedAtMs: START + 3000, lastRefusedAtMs: START + 10_000 },
      mostRefused: [
        { key: '192.0.2.1', refused: 2, needsLimit: 5 },
        { key: '2001:db8::/64', refused: 1, needsLimit: 4 },
      ],
    });
  },
);

test('a refused request spends nothing elsewhere, and a shadow rule refuses nothing', async () => {
  const login = { name: 'login', match: { path: '/login' }, limit: 1, window: '1m' };
  const log = [...times(4, { path: '/LOGIN/?next=1' }), ...times(2, { atMs: START + 5000 })];
  const result = await replay([PER_IP, login, { ...PER_IP, name: 'trial', limit: 2, shadow: true }], log);
  expect([result.refused, ...countsOf(result)]).toEqual([3, [3, 0], [1, 3], [2, 1]]);
  expect(result.rules[1].mostRefused).toEqual([{ key: '192.0.2.1', refused: 3, needsLimit: null }]);
});

test('judges failures by their status, and bans', async () => {
  const login = { ...PER_IP, count: 'failures', success: [302], ban: '1h' };
  const log = [...times(9, { ip: '192.0.2.2', status: 302 }), ...times(5, { status: 200 }), { atMs: START + 600_000 }];
  const [rule] = (await replay([login], log)).rules;
  expect(rule).toMatchObject({ allowed: 12, mostRefused: [{ key: '192.0.2.1', refused: 3, needsLimit: 5 }] });
});

test('a key that is idle for 30 days of a longer month needs a limit for all its requests', async () => {
  const monthly = { name: 'monthly', per: ['user'], limit: 3, window: 'calendar month' };
  const [first, last] = [Date.UTC(2024, 0, 1), Date.UTC(2024, 0, 31, 12)];
  const others = (atMs) => times(3000, { atMs }, 100).map((request, i) => ({ ...request, user: `${atMs + i}` }));
  const log = [
    ...times(3, { user: 'a', atMs: first }),
    ...others(first + 10_000),
    ...others(last),
    ...times(2, { user: 'a', atMs: last + 3_600_000 }),
  ];
  expect((await replay([monthly], log)).rules[0].mostRefused).toEqual([{ key: 'a', refused: 2, needsLimit: 5 }]);
});

test('follows plans, calendar windows, units and costs', async () => {
  const monthly = { name: 'monthly', per: ['user'], limit: 2, limitBy: { plan: { pro: 4 } }, window: 'calendar month' };
  const log = [
    ...times(5, { user: 'a', plan: 'pro' }),
    ...times(3, { user: 'b' }),
    { user: 'b', atMs: Date.UTC(2024, 3) },
  ];
  expect((await replay([monthly], log)).rules[0]).toMatchObject({
    allowed: 7,
    mostRefused: [
      { key: 'a', refused: 1, needsLimit: null },
      { key: 'b', refused: 1, needsLimit: 3 },
    ],
  });
  const costly = [...times(3, { usage: { total: 40 } }), { usage: { total: 'many' } }];
  const tokens = { ...PER_IP, name: 'tokens', unit: 'tokens', limit: 100 };
  const byUnit = await replay([tokens, PER_IP], costly, { 'cost.tokens': 'usage.total' });
  expect([...countsOf(byUnit), byUnit.skipped[0].cause]).toEqual([[2, 1], [2, 0], 'badValue']);
  expect(countsOf(await replay([{ ...PER_IP, limit: 79 }], costly, { cost: 'usage.total' }))).toEqual([[1, 2]]);
});

describe('what a log cannot judge', () => {
  test.each([
    [{ limit: 1, window: '1s', adaptive: { min: 1 } }, /follows the load/],
    [{ per: ['ip'], concurrency: 1 }, /requests in progress/],
    [{ per: ['org'], limit: 1, window: '1m' }, /no line has "org"/],
    [{ match: { apiKey: '*' }, limit: 1, window: '1m' }, /no line has "apiKey", or its header x-api-key/],
    [{ unit: 'tokens', limit: 0, window: '1m' }, /--field cost\.tokens=/],
  ])('%j is named, and refuses nothing', async (rule, whyNot) => {
    const config = { headers: { apiKey: 'X-Api-Key' }, rules: [{ name: 'other', ...rule }, PER_IP] };
    const { rules } = await replay(config, times(4, {}, 0).map(LINE_WRITERS.combined));
    expect(rules).toMatchObject([
      { judged: false, whyNot: expect.stringMatching(whyNot), allowed: null, refused: null },
      { judged: true, allowed: 3, refused: 1 },
    ]);
  });

  test.each([
    [{ limitBy: { plan: { pro: 9 } } }, times(1, {}), /No line has "plan", which limitBy reads/],
    [{ limit: 50, window: '1s', burst: 5 }, times(1, {}), /whole seconds/],
    [{ per: ['org'] }, [...times(2500, {}), { org: 'a', atMs: START + 3e6 }], /^Judged only from 2024-03-05T12:/],
  ])('%j is judged with a caveat', async (rule, log, caveat) => {
    expect((await replay([{ ...PER_IP, ...rule }], log)).rules[0].caveats).toEqual([expect.stringMatching(caveat)]);
  });
});

const COUNTINGS = [
  ...['fixed-window', 'sliding-window', 'sliding-log', 'token-bucket'].map((algorithm) => ({ algorithm })),
  { burst: 4 },
  { count: 'failures' },
];

describe.each(COUNTINGS)('with %j', (counting) => {
  const step = fc.record({
    gapMs: fc.oneof(fc.nat(400), fc.nat(9000)),
    user: fc.nat(1),
    status: fc.constantFrom(200, 401),
  });
  const logs = fc.array(step, { minLength: 1, maxLength: 80, size: 'max' }).map((steps) => {
    let atMs = START;
    return steps.map(({ gapMs, ...request }) => {
      atMs += gapMs + 1;
      return { ...request, atMs };
    });
  });
  const rulesWith = (limit) => [{ name: 'rule', per: ['user'], limit, window: '10s', ...counting }];
  const check = (test) => fc.assert(fc.asyncProperty(logs, test), { seed: 1, numRuns: 20 });

  test('it refuses what the library does', () =>
    check(async (log) => {
      let [nowMs, refused] = [START, 0];
      const limiter = await createLimiter({ store: 'memory', rules: rulesWith(3), now: () => nowMs });
      for (const { atMs, user, status } of log) {
        nowMs = atMs;
        const { decision, end } = await limiter.begin({ user });
        await end({ status });
        refused += Number(!decision.allowed);
      }
      await limiter.close();
      expect(countsOf(await replay(rulesWith(3), log))).toEqual([[log.length - refused, refused]]);
    }));

  test('the limit that refuses nothing is the lowest that does', () =>
    check(async (log) => {
      const { limit } = (await replay(rulesWith(1), log)).rules[0].suggestions.at(-1);
      expect((await replay(rulesWith(limit), log)).refused).toBe(0);
      expect((await replay(rulesWith(limit - 1), log)).refused).toBeGreaterThan(0);
    }));
});

test('suggests the limits that touch 1% and 0.1% of keys, counting a key that returns once', async () => {
  const visits = Array.from({ length: 1000 }, (_, user) => times(user < 30 ? 40 - user : 2, { user }, 10));
  const log = [...visits.flat(), ...visits.map(([first], i) => ({ ...first, atMs: START + i * 60_000 + 600_000 }))];
  const rule = { ...PER_IP, per: ['user'] };
  const { keys, suggestions } = (await replay([rule], log)).rules[0];
  expect([keys, ...suggestions]).toEqual([
    1000,
    { share: 0.01, limit: 30, keys: 10 },
    { share: 0.001, limit: 39, keys: 1 },
    { share: 0, limit: 40, keys: 0 },
  ]);
  expect((await replay([{ ...rule, limit: 30 }], log)).rules[0].refusedKeys).toBe(10);
});

test('says so when no limit would do with the burst', async () => {
  expect(renderText(await replay([{ ...PER_IP, burst: 2 }], times(3, {}, 0)))).toContain('raise burst');
});

test('past the keys that it can hold, it estimates their number and keeps the largest values exact', () => {
  const [distinct, largest, count] = [new DistinctKeys(), new LargestValues(), 3 * MAX_KEYS];
  for (let i = 0; i < count; i++) {
    distinct.add(`user-${i}`);
    largest.keepMaximum(`user-${i}`, 1 + ((i * 7919) % count));
  }
  expect([distinct.exact, Math.abs(distinct.count / count - 1) < 0.02]).toEqual([false, true]);
  const values = largest.sorted().map(([, value]) => value);
  expect([values.length <= MAX_KEYS, values[0], values[20_000]]).toEqual([true, count, count - 20_000]);
});

test('secrets appear only as digests, and keys stay text', async () => {
  const rules = [['apiKey'], ['user'], ['user', 'apiKey']].map((per, i) => ({
    ...PER_IP,
    name: `r${i}`,
    per,
    limit: 0,
    shadow: true,
  }));
  const result = await replay(rules, [{ apiKey: 'sk-live-1', user: '=1+\u001b[2J\u009b\u202e' }]);
  expect(result.rules[0].mostRefused[0].key).toBe(digestOf('sk-live-1'));
  for (const render of [renderText, renderCsv, plainJson]) expect(render(result)).not.toMatch(/sk-live|[^\P{Cc}\r\n]/u);
  expect(renderCsv(result)).toContain(",'=1+\ufffd[2J\ufffd\ufffd,1,");
});

test('exempt requests spend nothing, and denied ones are refused by no rule', async () => {
  const rules = [PER_IP, { name: 'at-once', concurrency: 1 }];
  const config = { rules, exempt: { ip: '10.0.0.0/8' }, deny: { path: '/.env' } };
  const result = await replay(config, [...times(5, { ip: '10.0.0.1' }), ...times(2, { path: '/.env' })]);
  expect(result).toMatchObject({ allowed: 5, refused: 2, denied: 2, rules: [{ matched: 0 }, { judged: false }] });
  expect(renderText(result)).toContain('"deny" refuses 2 of those.');
});

test('the address of a proxy that is not trusted exempts none of its clients, as in production', async () => {
  const config = { rules: [{ ...PER_IP, limit: 1 }], exempt: { ip: '10.0.0.0/8' } };
  const line = (ip, forwarded) =>
    `${ip} - - [05/Mar/2024:12:00:00 +0000] "GET / HTTP/1.1" 200 5 "-" "-" "${forwarded}"`;
  const lines = [...Array(3).fill(line('10.0.0.1', '203.0.113.7')), ...Array(4).fill(line('10.0.0.1', '-'))];
  expect(await replay(config, lines)).toMatchObject({ allowed: 5, refused: 2, rules: [{ matched: 3 }] });
});

test('warns of the entries of exempt and deny that the log cannot judge', async () => {
  const config = { rules: [PER_IP], exempt: [{ team: 'ops' }, { path: '/healthz' }], deny: { org: 'gone' } };
  expect((await replay(config, [{ ip: '192.0.2.1', path: '/' }])).warnings).toEqual([
    'No line has "team", so the entries of exempt that name it met no request.',
    'No line has "org", so the entries of deny that name it met no request.',
  ]);
});

test('warns of a mistyped --field, on either side', async () => {
  const log = [{ who: '192.0.2.1', price: 2 }];
  expect((await replay([PER_IP], log, { ip: 'who', cost: 'prize', usr: 'who' })).warnings).toEqual([
    '--field cost=prize has no effect: no line has "prize".',
    '--field usr=who has no effect: no rule reads "usr".',
  ]);
  expect((await replay([PER_IP], log, { ip: 'who', cost: 'price' })).warnings).toEqual([]);
});
