// The headers that cross the proxy, by RFC 9110 section 7.6 and RFC 7239. Lists are flat, as in Node's `rawHeaders`,
// so that order, letter case and repeated fields survive.
import type { IncomingHttpHeaders, IncomingMessage } from 'node:http';
import { util } from 'undici';

const HOP_BY_HOP = new Set([
  'connection',
  'keep-alive',
  'proxy-authenticate',
  'proxy-authorization',
  'proxy-connection',
  'te',
  'trailer',
  'transfer-encoding',
  'upgrade',
]);
/** The proxy writes or consumes these itself. Node has answered `Expect` already. */
const REWRITTEN = new Set(['host', 'expect', 'forwarded', 'x-forwarded-for']);

/** The other end of a client connection. */
export interface Sender {
  /** Undefined on a Unix socket. */
  address: string | undefined;
  /** Whether its account of the client, in `Forwarded` and `X-Forwarded-*`, is believed. */
  trusted: boolean;
}

/** The further hop-by-hop fields that a `Connection` header names. */
function connectionOptions(connection: string | string[] | undefined): string[] | undefined {
  if (connection === undefined || connection === 'keep-alive') return undefined;
  return String(connection)
    .split(',')
    .map((name) => name.trim().toLowerCase());
}

const describesClient = (name: string): boolean => name.startsWith('x-forwarded-') || name === 'x-real-ip';
const appended = (list: unknown, item: string): string => (list ? `${list}, ${item}` : item);
const quoted = (text: string): string => `"${text.replace(/["\\]/g, '\\$&')}"`;

function forwardedElement(address = 'unknown', host: string | undefined): string {
  const node = address.includes(':') ? `"[${address}]"` : address;
  return `for=${node}${host ? `;host=${quoted(host)}` : ''};proto=http`;
}

/** `Max-Forwards` binds only these two methods. Undefined when it is absent or does not apply. */
export function maxForwardsOf({ method, headers }: IncomingMessage): number | undefined {
  if (method !== 'OPTIONS' && method !== 'TRACE') return undefined;
  const text = String(headers['max-forwards']);
  return /^\d{1,9}$/.test(text) ? Number(text) : undefined;
}

export function requestHeaders(request: IncomingMessage, host: string | undefined, sender: Sender): string[] {
  const { rawHeaders, headers } = request;
  const { address, trusted } = sender;
  const named = connectionOptions(headers.connection);
  const maxForwards = maxForwardsOf(request);
  const fields = host === undefined ? [] : ['host', host];
  for (let i = 0; i < rawHeaders.length; i += 2) {
    const name = rawHeaders[i] as string;
    const lower = name.toLowerCase();
    if (HOP_BY_HOP.has(lower) || REWRITTEN.has(lower) || named?.includes(lower)) continue;
    if (!trusted && describesClient(lower)) continue;
    const isCountdown = maxForwards !== undefined && lower === 'max-forwards';
    fields.push(name, isCountdown ? `${maxForwards - 1}` : (rawHeaders[i + 1] as string));
  }

  const believed = trusted ? headers : {};
  const forwardedFor = address ? appended(believed['x-forwarded-for'], address) : believed['x-forwarded-for'];
  if (forwardedFor) fields.push('X-Forwarded-For', forwardedFor as string);
  if (!believed['x-forwarded-proto']) fields.push('X-Forwarded-Proto', 'http');
  if (!believed['x-forwarded-host'] && host) fields.push('X-Forwarded-Host', host);
  // Some frameworks prefer `Forwarded`, so starting one would hide what a proxy in front said in `X-Forwarded-*`.
  if (headers.forwarded) fields.push('Forwarded', appended(believed.forwarded, forwardedElement(address, host)));
  fields.push('Via', `${request.httpVersion} headgate`);
  return fields;
}

/** `parsed` is what undici made of `raw`. `added` are the proxy's own headers, such as `RateLimit`. */
export function responseHeaders(
  raw: readonly Buffer[],
  parsed: IncomingHttpHeaders,
  added: Record<string, string>,
): string[] {
  const named = connectionOptions(parsed.connection);
  const fields: string[] = [];
  let length: string[] | undefined;
  for (let i = 0; i < raw.length; i += 2) {
    const lower = util.headerNameToString(raw[i] as Buffer);
    if (HOP_BY_HOP.has(lower) || named?.includes(lower)) continue;
    const name = (raw[i] as Buffer).toString('latin1');
    const decoded = parsed[lower];
    const value = typeof decoded === 'string' ? decoded : (raw[i + 1] as Buffer).toString('latin1');
    if (lower === 'content-length') length = [name, value];
    else fields.push(name, value);
  }
  for (const name in added) fields.push(name, added[name] as string);
  // Last, because Node re-encodes a `Content-Disposition` that follows it.
  if (length) fields.push(...length);
  return fields;
}
