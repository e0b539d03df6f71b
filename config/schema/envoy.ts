// The keys of Envoy's rate limit service.

import { isLoopback, readListen } from '../address.ts';
import { ConfigError } from '../config-error.ts';
import { pathFrom, placeFrom } from '../places.ts';
import { readText } from '../read.ts';
import { type EnvoySettings, HEADER_STYLES } from '../settings.ts';
import { choice, field, SCALAR, section } from './fields.ts';

function readPemPath(raw: unknown): string {
  const path = readText(raw, 'the path of a PEM file');
  if (path.includes('-----BEGIN')) throw new ConfigError('give the path of the PEM file, not its contents');
  return path;
}

const tls = section({
  cert: field(readPemPath).describe("The server's certificate chain."),
  key: field(readPemPath).describe('Its private key.'),
  ca: field(readPemPath).optional().describe('Mutual TLS: callers need a certificate from this authority.'),
});

export const envoySchema = section({
  listen: field((raw) => readListen(raw, 8081), SCALAR).describe(
    'host:port, a port on 127.0.0.1, or a Unix socket. Beyond loopback it needs "token" or "tls.ca".',
  ),
  tls: tls.optional().describe('Serve over TLS.'),
  responseHeaders: choice(HEADER_STYLES).default('ietf').describe('The quota headers for clients. Default: ietf.'),
});

/** Relative paths start from the folder of `file`. */
export function resolveEnvoy(draft: EnvoySettings, token: string | undefined, file: string): EnvoySettings {
  const { tls, ...envoy } = { ...draft, listen: placeFrom(file, draft.listen, 'listen') };
  if ('host' in envoy.listen && !isLoopback(envoy.listen.host) && token === undefined && !tls?.ca) {
    const fix = 'set "token", or "tls" with a "ca" for mutual TLS, or listen on 127.0.0.1';
    throw new ConfigError(`other machines can reach this address; ${fix}`, ['listen']);
  }
  if (!tls) return envoy;
  const pathOf = (path: string): string => pathFrom(file, path);
  return { ...envoy, tls: { cert: pathOf(tls.cert), key: pathOf(tls.key), ...(tls.ca && { ca: pathOf(tls.ca) }) } };
}
