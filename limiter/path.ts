import { unescape as decodePercent } from 'node:querystring';

const CLEAN = /^(?:\/[a-z0-9_~-][a-z0-9._~-]*)+$/;
const ORIGIN = /^[a-z][a-z0-9+.-]*:\/\/[^/]*/i;

/** One spelling for all those that some server takes for the same path, so that none of them escapes a rule. */
export function normalPath(target: string): string {
  if (CLEAN.test(target)) return target;
  const path = decodePercent((target.split(/[?#]/, 1)[0] as string).replace(ORIGIN, ''));
  const segments: string[] = [];
  for (const segment of path.toLowerCase().split(/[/\\]/)) {
    if (segment === '..') segments.pop();
    else if (segment !== '' && segment !== '.') segments.push(segment);
  }
  return `/${segments.join('/')}`;
}
