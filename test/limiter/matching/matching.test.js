import fc from 'fast-check';
import { expect, test } from 'vitest';
import { parseRules } from '../../../config/parse-rules.ts';
import { normalPath } from '../../../config/patterns/path.ts';
import { DEFAULT_IDENTITY } from '../../../config/rule.ts';
import { RuleSet } from '../../../limiter/matching/rule-set.ts';
import { keyOfValues } from '../../../store/counters/counter-key.ts';

const SEEDED = { seed: 7, numRuns: 500 };

function ruleSetOf(rules) {
  const parsed = parseRules(rules.map((rule, i) => ({ name: `r${i}`, limit: 1, window: '1s', ...rule })));
  return new RuleSet({ rules: parsed, identity: DEFAULT_IDENTITY }, 1, () => false);
}
const matches = (match, attributes) => ruleSetOf([{ match }]).claimsOf(attributes).length === 1;

test.each([
  '/login/',
  '//login',
  '/LOGIN',
  '/./login',
  '/login?x=1',
  '/login#top',
  '/%6cogin',
  '/a/../login',
  '/a/%2e%2e/login',
  '\\login',
  'http://shop.example/login',
])('%s is /login', (path) => {
  expect(matches({ path: '/login' }, { path })).toBe(true);
});

test.each([
  [{ path: '/orders/**' }, { path: '/orders' }, true],
  [{ path: '/orders/**' }, { path: '/orders/1/items' }, true],
  [{ path: '/orders/**' }, { path: '/orders2' }, false],
  [{ path: '/orders/*' }, { path: '/orders/1/items' }, false],
  [{ path: '/*/items/**/x' }, { path: '/a/items/b/c/x' }, true],
  [{ path: '/**/*.png' }, { path: '/a/b.PNG' }, true],
  [{ path: '/**' }, { path: '/' }, true],
  [{ path: '/Café/' }, { path: '/caf%C3%A9' }, true],
  [{ path: '/login' }, { path: '/login%' }, false],
  [{ method: 'get' }, { method: 'HEAD' }, true],
  [{ method: ['POST', 'PUT'] }, { method: 'put' }, true],
  [{ method: 'POST', path: '/a' }, { method: 'POST' }, false],
  [{ host: '*.example.com' }, { host: 'API.Example.com.:8443' }, true],
  ...['a.test:x', 'a.test:80:80', 'a.test , b.test', 'ann@a.test'].map((host) => [{ host: 'a.test' }, { host }, true]),
  [{ host: 'localhost:*' }, { host: 'localhost:3000' }, true],
  [{ host: '[::1]' }, { host: '[::1]:80' }, true],
  [{ host: '2001:db8::1' }, { host: '2001:db8::2' }, false],
  [{ ip: '192.0.2.1' }, { ip: '::ffff:192.0.2.1' }, true],
  [{ user: '*' }, { user: '' }, true],
  [{ user: '*' }, { user: undefined }, false],
  [{ user: 42 }, { user: 42 }, true],
  [{ user: 'Alice' }, { user: 'alice' }, false],
  [{ user: 'a.c' }, { user: 'abc' }, false],
  [{ toString: '*' }, {}, false],
])('%j on %j: %s', (match, attributes, expected) => {
  expect(matches(match, attributes)).toBe(expected);
});

test.each(['/search/x%2f..%2f..', '/search/a%2Fb', '/search/a\\b', '/search/..'])(
  '%s, which a router takes for /search/:query, is held to its rule',
  (path) => {
    expect(matches({ path: '/search/*' }, { path })).toBe(true);
  },
);

test('a path that reads two ways gets the lower priority', () => {
  const priorities = [{ name: 'critical', match: { path: '/pay' } }];
  const rules = ruleSetOf([{ algorithm: 'token-bucket', priorities }]);
  const paths = ['/PAY?x', '/search/x%2f..%2f..%2fpay'];
  expect(paths.map((path) => rules.claimsOf({ path }).map(({ options }) => options.priority))).toEqual([[0], [1]]);
});

test('a pattern of many wildcards gives up on a long value', () => {
  expect(matches({ user: `${'*a'.repeat(30)}*b` }, { user: 'a'.repeat(16_000) })).toBe(false);
  expect(matches({ path: `${'/**/a'.repeat(10)}/b` }, { path: '/a'.repeat(8000) })).toBe(false);
});

test('the index finds what trying each rule alone finds, in order', () => {
  const pathOf = (segments) =>
    fc.array(fc.constantFrom(...segments), { maxLength: 3 }).map((each) => `/${each.join('/')}`);
  const several = (pattern) => fc.array(pattern, { minLength: 1, maxLength: 2 });
  const patterns = {
    path: several(pathOf(['a', 'b', 'a*', '*', '**'])),
    user: several(fc.constantFrom('x', 'xy', 'x*', '*')),
  };
  const rules = fc.array(fc.record(patterns, { requiredKeys: [], noNullPrototype: true }), { maxLength: 8 });
  const check = fc.record(
    { path: pathOf(['a', 'b', 'ab']), user: fc.constantFrom('x', 'xy', 'z') },
    { requiredKeys: [] },
  );
  const source = (pattern) => pattern.replace(/\/\*\*|\*/g, (star) => (star === '*' ? '[^/]*' : '(?:/[^/]+)*'));
  const fits = (pattern, value) => new RegExp(`^${source(pattern.replace(/\/$/, ''))}$`).test(value.replace(/\/$/, ''));
  const property = fc.property(rules, check, (drawn, attributes) => {
    const found = ruleSetOf(drawn.map((match) => ({ match }))).claimsOf(attributes);
    const expected = drawn.flatMap((match, i) => {
      const all = Object.entries(match).every(
        ([name, list]) => name in attributes && list.some((p) => fits(p, attributes[name])),
      );
      return all ? [`r${i}`] : [];
    });
    expect(found.map(({ state }) => state.rule.name)).toEqual(expected);
  });
  fc.assert(property, SEEDED);
});

test('any text is a path', () => {
  const property = fc.property(
    fc.string({ unit: fc.constantFrom('/', '.', '%', '2', 'f', 'E', '\\', '?', '\ud800') }),
    (text) => {
      expect(normalPath(text)).toMatch(/^(\/|(\/(?!\.\.?(\/|$))[^/\\]+)+)$/);
    },
  );
  fc.assert(property, SEEDED);
});

test('distinct values give distinct keys that fit their field', () => {
  const unit = fc.constantFrom('[', ']', '"', ',', 'null', '\ud800', '\ufffd', '€'.repeat(40));
  const value = fc.option(fc.string({ unit, maxLength: 4 }), { nil: undefined });
  const property = fc.property(
    fc.integer({ min: 1, max: 2 }),
    fc.array(fc.tuple(value, value), { minLength: 50 }),
    (per, pairs) => {
      const lists = pairs.map((pair) => pair.slice(0, per));
      const fields = lists.map((values) => Buffer.from(keyOfValues(values)).toString('latin1'));
      expect(new Set(fields).size).toBe(new Set(lists.map((values) => JSON.stringify(values))).size);
      expect(Math.max(...fields.map(({ length }) => length))).toBeLessThanOrEqual(255);
    },
  );
  fc.assert(property, { ...SEEDED, numRuns: 100 });
});

test.each([
  [{ ip: '10.0.0.0/8' }, { ip: '10.2.3.4' }, true],
  [{ ip: '10.0.0.0/8' }, { ip: '11.2.3.4' }, false],
  [{ ip: '2001:db8::/32' }, { ip: '2001:db8:1:2::3' }, true],
  [{ path: '/orders/:id' }, { path: '/orders/7' }, true],
  [{ path: '/orders/{id}' }, { path: '/orders/7/items' }, false],
  [{ path: '/orders/:id' }, { path: '/orders' }, false],
  [{ path: '/login' }, { path: '/login;jsessionid=1' }, true],
  [{ path: '/a/login' }, { path: '/a;v=1/x/..;/login' }, true],
  [{ path: '/login' }, { path: '/logins;x' }, false],
])('ranges and parameters: %j on %j: %s', (match, attributes, expected) => {
  expect(matches(match, attributes)).toBe(expected);
});
