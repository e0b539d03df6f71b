// Servers disagree on which spellings are the same path. A rule holds if it matches any of their readings.
import { unescape as decodePercent } from 'node:querystring';

const CLEAN = /^(?:\/[a-z0-9_~-][a-z0-9._~-]*)+\/?$/;
const ORIGIN = /^[a-z][a-z0-9+.-]*:\/\/[^/]*/i;
const PARAMETERS = /;[^/]*/g;
const AMBIGUOUS = /[;\\]|%(?:2e|2f|3b|5c)|\/\.\.?(?:$|\/)|^\/\//i;
const NONE: readonly string[] = [];

function pathOf(target: string): string {
  const end = target.search(/[?#]/);
  const path = end < 0 ? target : target.slice(0, end);
  return path[0] === '/' ? path : path.replace(ORIGIN, '');
}

/** As a proxy or a file server reads it: decoded first, so that an escaped slash or dot is a real one. */
function resolved(path: string): string {
  const segments: string[] = [];
  for (const segment of decodePercent(path).toLowerCase().split(/[/\\]/)) {
    if (segment === '..') segments.pop();
    else if (segment !== '' && segment !== '.') segments.push(segment);
  }
  return `/${segments.join('/')}`;
}

/** As Express and Fastify read it: `..` and an escaped slash are part of a segment. */
function routed(path: string): string {
  const segments = path.split('/').filter(Boolean);
  return `/${segments.map((segment) => decodePercent(segment).toLowerCase().replaceAll('/', '%2f')).join('/')}`;
}

/** The main reading, which keys counters. Like a Java server, it drops each segment's `;parameters`. */
export function normalPath(target: string): string {
  const path = pathOf(target);
  if (path === '/') return path;
  if (!CLEAN.test(path)) return resolved(path.replace(PARAMETERS, ''));
  return path.endsWith('/') ? path.slice(0, -1) : path;
}

/** The readings that differ from `normal`, which is `normalPath(target)`. Ordinary paths have none. */
export function otherReadings(target: string, normal: string): readonly string[] {
  const path = target === normal ? normal : pathOf(target);
  if (!AMBIGUOUS.test(path) && !normal.includes('.php/')) return NONE;
  const readings = new Set([normal, routed(path), resolved(path)]);
  // A Java server behind a proxy that decodes.
  readings.add(resolved(path.replace(/%3b/gi, ';').replace(/%2f/gi, '/').replace(PARAMETERS, '')));
  // Fastify 4 takes a semicolon for the start of the query.
  readings.add(routed(path.split(';', 1)[0] as string));
  // Hono and Next.js parse a URL. An app that calls `new URL(request.url, base)` also takes `//name` for a host.
  for (const url of [`http://host${path}`, path]) {
    if (URL.canParse(url, 'http://host')) readings.add(routed(new URL(url, 'http://host').pathname));
  }
  // PHP runs the script whatever follows it, and a front controller routes what follows.
  const [, script, rest = ''] = /^(.*?\.php)(\/.*)$/s.exec(normal) ?? [];
  if (script) readings.add(script);
  if (script?.endsWith('/index.php')) readings.add(script.slice(0, -'/index.php'.length) + rest);
  return [...readings].slice(1);
}
