// Who may use the HTTP API. Without a token it is open to programs on this host, but a browser is such a program, and
// runs other people's pages. A page reaches a local port in two ways: across sites, where the browser says so in
// Origin or Sec-Fetch-Site, and by pointing its own domain at this host (DNS rebinding), where Host names that domain.
import { timingSafeEqual } from 'node:crypto';
import type { IncomingMessage } from 'node:http';
import { isIP } from 'node:net';
import { isLoopback } from '../../config/address.ts';
import type { Settings } from '../../config/settings.ts';
import { headerOf } from '../../http/identity.ts';
import { HttpError } from './reply.ts';

/** Who calls a route: a health probe, a metrics scraper, a proxy on behalf of a client, a program, or a person. */
export type Caller = 'probe' | 'scraper' | 'proxy' | 'program' | 'person';

function offeredToken({ headers }: Pick<IncomingMessage, 'headers'>, caller: Caller): string {
  // A proxy sends a header of its own, because Authorization belongs to its client.
  const own = headerOf(headers, 'x-headgate-token');
  if (own !== undefined) return own;
  const [, scheme = '', credentials = ''] = /^(\w+) +(.*)/.exec(headers.authorization ?? '') ?? [];
  if (scheme.toLowerCase() === 'bearer') return credentials;
  if (scheme.toLowerCase() !== 'basic' || caller !== 'person') return '';
  const userAndPassword = Buffer.from(credentials, 'base64').toString();
  return userAndPassword.slice(userAndPassword.indexOf(':') + 1);
}

export function hasToken(request: Pick<IncomingMessage, 'headers'>, caller: Caller, token: Buffer): boolean {
  const offered = Buffer.from(offeredToken(request, caller));
  const sameLength = offered.length === token.length;
  return timingSafeEqual(sameLength ? offered : token, token) && sameLength;
}

function tokenRefusal(caller: Caller): HttpError {
  return new HttpError(
    401,
    'HEADGATE_UNAUTHORIZED',
    'The token is missing or wrong. Send the `token` of the config as "Authorization: Bearer TOKEN" or ' +
      '"X-Headgate-Token: TOKEN". In a browser, enter it as the password, with any user name.',
    { 'www-authenticate': caller === 'person' ? 'Basic realm="Headgate", charset="UTF-8"' : 'Bearer' },
  );
}

function refuseOtherSites({ headers, method }: IncomingMessage): void {
  const site = headers['sec-fetch-site'];
  const followsLink = method === 'GET' && headers['sec-fetch-dest'] === 'document';
  const foreign =
    site === undefined
      ? headers.origin !== undefined && headers.origin.replace(/^https?:\/\//, '') !== headers.host
      : site !== 'same-origin' && site !== 'none' && !followsLink;
  if (!foreign) return;
  throw new HttpError(
    403,
    'HEADGATE_CROSS_SITE',
    'Web pages of other sites may not use Headgate. Call it from a server, without Origin or Sec-Fetch-Site.',
  );
}

const NAME_AND_PORT = /^(?:\[(.*)\]|([^:]*))(?::\d+)?$/;

function refuseRebinding({ headers, httpVersion, socket }: IncomingMessage, caller: Caller): void {
  const host = headers.host;
  if (host === undefined || host.startsWith('127.0.0.1:') || socket.localPort === undefined) return;
  const [, ipv6, name = ipv6 ?? ''] = NAME_AND_PORT.exec(host) ?? [];
  if (/(^|\.)localhost\.?$/i.test(name) || isIP(name)) return;
  // A proxy may pass on its client's Host if it shows that it is one: a page can send neither Via nor HTTP/1.0.
  if (caller === 'proxy' && (headers.via !== undefined || httpVersion === '1.0')) return;
  throw new HttpError(
    403,
    'HEADGATE_FOREIGN_HOST',
    'The Host header names a domain that a web page could point at this machine. Use localhost or an IP address, ' +
      'or set `token` in the config and send it.',
  );
}

/** Returns a function that throws the HttpError for a request that may not use its route. */
export function accessCheck(
  settings: Pick<Settings, 'listen' | 'token'>,
): (request: IncomingMessage, caller: Caller) => void {
  const token = settings.token === undefined ? undefined : Buffer.from(settings.token);
  // On any other address the metrics are open to the network, whose scrapers know this host by its domain.
  const loopbackOnly = 'host' in settings.listen && isLoopback(settings.listen.host);
  return (request, caller) => {
    if (caller === 'probe') return;
    // A proxy passes on its client's Origin. Another site's page cannot send the X-Forwarded-Uri that a proxy must.
    if (caller !== 'proxy') refuseOtherSites(request);
    if (token && hasToken(request, caller, token)) return;
    if (token && caller !== 'scraper') throw tokenRefusal(caller);
    if (!token || loopbackOnly) refuseRebinding(request, caller);
  };
}
