// A file as people save and type it loads the same as the tidy one.
import fc from 'fast-check';
import { describe, expect, it } from 'vitest';
import { parse } from 'yaml';
import { formatDuration, parseDuration } from '../../config/duration.ts';
import { parseSettings } from '../../config/load.ts';

const load = (text) => parseSettings(text, '/etc/headgate.yaml', {});

const TIDY = `redis: redis://db:6379
listen: 127.0.0.1:7480
dataDir: data
trustedProxies: [10.0.0.0/8, fd00::/8]
rules:
  - name: orders
    match:
      method: POST
    per: [user]
    algorithm: token-bucket
    limit: 1000
    window: 1m
    shadow: true
    onOutage: allow
    adaptive:
      signal: eventLoop
      steps:
        - above: 0.8
          factor: 0.7
`;

it.each([
  ['a byte-order mark', `\ufeff${TIDY}`],
  ['Windows line ends', TIDY.replaceAll('\n', '\r\n')],
  ['old Mac line ends', TIDY.replaceAll('\n', '\r')],
  ['trailing spaces', TIDY.replaceAll('\n', ' \t\n')],
  ['document markers', `%YAML 1.1\n---\n${TIDY}---\n`],
  ['indentation throughout', TIDY.replace(/^/gm, '    ')],
  ['JSON', JSON.stringify({ $schema: 'headgate.schema.json', ...parse(TIDY) }, null, '\t')],
])('reads a file with %s', (_, text) => expect(load(text)).toStrictEqual(load(TIDY)));

it.each(
  Object.entries({
    dataDir: ['datadir', 'data_dir', 'DATA-DIR', 'Data Dir'],
    onOutage: ['on_outage', 'OnOutage'],
    'redis://db:6379': ['REDIS://db:6379', 'db:6379', '{ url: "redis://db:6379", tls: no }'],
    '127.0.0.1:7480': ['7480', '127.0.0.1', 'http://127.0.0.1:7480/'],
    '[10.0.0.0/8, fd00::/8]': ['10.0.0.0/8, FD00::/8'],
    POST: ['post', '[Post]'],
    '[user]': ['user', '[user, user]'],
    'token-bucket': ['Token Bucket', 'token_bucket', 'TokenBucket'],
    1000: ['"1000"', '1,000', '1_000', '1 000', "1'000", '1e3', '1000.0', '+1000', '" 1000 "', '!!int 1000'],
    '1m': ['1 min', '1 Minute', '60s', '60 SECONDS', '60000ms', '0.5m 30s', 'minute'],
    true: ['yes', 'Yes', 'ON', '"true"', 'TRUE', '1'],
    allow: ['ALLOW'],
    eventLoop: ['event_loop', 'EventLoop'],
    0.8: ['80%', '80 %', '.8', '"0.80"', '8e-1'],
    0.7: ['70%'],
  }).flatMap(([tidy, spellings]) => spellings.map((typed) => [typed, tidy])),
)('reads %s as %s', (typed, tidy) => {
  expect(TIDY).toContain(tidy);
  expect(load(TIDY.replace(tidy, typed))).toStrictEqual(load(TIDY));
});

it('shares keys through anchors and merges', () => {
  const { rules } = load(`rules:
  - &base { name: a, per: &who [user], limit: 5, window: 1m }
  - { name: b, <<: *base, limit: 9 }
  - { <<: [{ name: c }, *base], per: *who }`).policy;
  expect(rules.map(({ name, limit, per }) => [name, limit, ...per].join())).toEqual([
    'a,5,user',
    'b,9,user',
    'c,5,user',
  ]);
});

describe("the user's own text", () => {
  it('keeps its spelling where it looks like a number or a switch', () => {
    const { redis, policy } = load(`redis: { url: "redis://db", password: 0123e4 }
rules:
  - { name: 007, match: { version: 1.10, country: [NO, on] }, per: id, limit: 1, window: 1s,
      overrides: { 007: 1, 9007199254740993: 2, Alice: 3, alice: 4, "null": 5 } }`);
    expect(redis.password).toBe('0123e4');
    expect(policy.rules[0]).toMatchObject({ name: '007', match: { version: ['1.10'], country: ['NO', 'on'] } });
    expect(policy.rules[0].overrides.map(([value]) => value)).toEqual([
      '007',
      '9007199254740993',
      'Alice',
      'alice',
      'null',
    ]);
  });

  it.each(['__proto__', 'constructor', 'toString'])('can be %s', (name) => {
    const { signals, policy } = load(`headers: { ${name}: X-Id }
signals: { ${name}: { scrape: "http://app/metrics", metric: m, labels: { ${name}: a } } }
rules:
  - { name: a, match: { ${name}: x }, per: ${name}, limit: 1, window: 1s, overrides: { ${name}: 2 } }
  - { name: b, limit: 1, window: 1s, adaptive: { targets: { ${name}: 3 } } }`);
    const { rules, identity } = JSON.parse(JSON.stringify(policy));
    const [[signalName, { labels }]] = Object.entries(signals);
    expect(signalName).toBe(name);
    expect([labels, identity.headers, rules[0].match, rules[1].adaptive.targets].map(Object.entries)).toEqual(
      ['a', 'x-id', ['x'], 3].map((value) => [[name, value]]),
    );
    expect(rules[0].overrides).toEqual([[name, 2]]);
    expect(() => load(`${name}: { rules: [] }`)).toThrow(`${name}: unknown key`);
  });
});

it('reads back every duration that it writes', () => {
  expect([0, 250, 60_000, 5_400_000].map(formatDuration)).toEqual(['0s', '250ms', '1m', '1h30m']);
  fc.assert(
    fc.property(fc.integer({ min: 0, max: 3e12 }), (ms) => parseDuration(formatDuration(ms)) === ms),
    { seed: 1, numRuns: 1000 },
  );
});
