// Turns Envoy's descriptors into sets of attributes.
import { HeadgateError } from '../../config/errors.ts';
import { MAX_AMOUNT } from '../../config/rule.ts';
import type { Part } from '../../limiter/joined-request.ts';
import { withQueryNames } from '../../limiter/routes/shape.ts';
import type { Descriptor, RateLimitRequest } from './protocol.ts';

const MAX_PARTS = 256;

export interface DescriptorPart extends Part {
  attributes: Record<string, string>;
  /** The index of its descriptor. */
  descriptor: number;
}

/** The attributes that Headgate normalizes, and learns routes from, by the keys that Envoy's users give them. */
const HTTP_ATTRIBUTES = new Map([
  ['remote_address', 'ip'],
  ['ip', 'ip'],
  ['method', 'method'],
  ['path', 'path'],
  ['host', 'host'],
  ['authority', 'host'],
]);

const invalid = (message: string): HeadgateError => new HeadgateError('HEADGATE_BAD_REQUEST', message);

const tooMany = (): HeadgateError =>
  invalid(`A call holds at most ${MAX_PARTS} descriptors, counting each combination of a repeated key's values.`);

/** An attribute's name has at most 64 letters, digits, `_`, `.` and `-`. Envoy Gateway's keys have slashes. */
const nameOf = (key: string): string => key.slice(0, 64).replace(/[^\p{L}\p{M}\p{N}_.-]/gu, '_');

/** The values of each attribute that is of use. A key that comes twice in one descriptor has two. */
function valuesOf(domain: string, { entries }: Descriptor, read: ReadonlySet<string>): Map<string, Set<string>> {
  const values = new Map([['domain', new Set([domain])]]);
  const add = (name: string, value: string): unknown =>
    values.set(name, (values.get(name) ?? new Set<string>()).add(value));
  for (const { key, value } of entries) {
    const name = nameOf(key);
    const http = HTTP_ATTRIBUTES.get(key.replace(/^:/, '').toLowerCase());
    if (http) add(http, http === 'path' ? withQueryNames(value) : value);
    if (name !== http && read.has(name)) add(name, value);
  }
  return values;
}

function combinationsOf(values: Map<string, Set<string>>): Record<string, string>[] {
  let sets: Record<string, string>[] = [{}];
  for (const [name, [first = '', ...others]] of values) {
    if (sets.length * (others.length + 1) > MAX_PARTS) throw tooMany();
    for (const set of sets) set[name] = first;
    if (others.length > 0)
      sets = sets.concat(sets.flatMap((set) => others.map((value) => ({ ...set, [name]: value }))));
  }
  return sets;
}

/** The request's 0 is protobuf's "not set". A descriptor's own can be set to 0, to ask without spending. */
function costOf(request: RateLimitRequest, { hits_addend, is_negative_hits }: Descriptor): number {
  return is_negative_hits ? 0 : Math.min(hits_addend?.value ?? (request.hits_addend || 1), MAX_AMOUNT);
}

/** `read` names the attributes that rules read. Throws `HEADGATE_BAD_REQUEST`. */
export function partsOf(request: RateLimitRequest, read: ReadonlySet<string>): DescriptorPart[] {
  if (request.domain === '') throw invalid('The call has no domain. Set `domain` in the rate limit filter.');
  if (request.descriptors.length === 0) throw invalid('The call has no descriptors. Send at least one.');
  const parts: DescriptorPart[] = [];
  for (const [index, descriptor] of request.descriptors.entries()) {
    const cost = costOf(request, descriptor);
    for (const attributes of combinationsOf(valuesOf(request.domain, descriptor, read))) {
      if (parts.push({ attributes, cost, descriptor: index }) > MAX_PARTS) throw tooMany();
    }
  }
  return parts;
}
