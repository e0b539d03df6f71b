// The part of the middleware shared by frameworks that use Node's own request and response.
import type { IncomingMessage, Server, ServerResponse } from 'node:http';
import { messageOf } from '../../config/errors.ts';
import type { Decision } from '../../limiter/decision.ts';
import type { Limiter } from '../../limiter/limiter.ts';
import type { Begun } from '../../limiter/request.ts';
import { describeRequest } from '../identity.ts';
import { createRequestCheck, type MiddlewareOptions } from './core.ts';
import { useDictionaryMode } from './dictionary-mode.ts';
import { followResponse } from './response-end.ts';

export interface NodeOptions<Request, Response> extends MiddlewareOptions<Request> {
  /** Sends a refusal in place of the default. The status and the headers are already set. */
  onRefused?(request: Request, response: Response, decision: Decision): unknown;
}

const SKIPPED: Pick<Begun, 'run'> = { run: (work) => work() };

/** For servers with no error handler of their own. */
export function failRequest(limiter: Limiter, response: ServerResponse, error: unknown): void {
  limiter.warn('HEADGATE_MIDDLEWARE', `A request could not be checked, and got a 500: ${messageOf(error)}`);
  if (response.headersSent) response.destroy();
  else response.writeHead(500).end();
}

/** The servers that were passed to `rateLimitUpgrades`. */
export const limitedServers = new WeakSet<object>();

function warnOfUpgrades(limiter: Limiter, { socket }: IncomingMessage): void {
  const { server } = socket as { server?: Server };
  if (!server?.listenerCount('upgrade') || limitedServers.has(server)) return;
  limiter.warn(
    'HEADGATE_UPGRADES_UNLIMITED',
    'This server accepts WebSockets, whose handshakes bypass middleware. Call rateLimitUpgrades(limiter, server).',
  );
}

/** The returned function resolves to undefined when the request may not go on, and has then answered it. */
export function createNodeHandler<Request extends IncomingMessage, Response extends ServerResponse>(
  limiter: Limiter,
  options: NodeOptions<Request, Response>,
): (request: Request, response: Response, target: string, route?: string) => Promise<Pick<Begun, 'run'> | undefined> {
  const check = createRequestCheck(limiter, options);
  let first = true;
  return async (request, response, target, route) => {
    if (first) warnOfUpgrades(limiter, request);
    first = false;
    useDictionaryMode(request, response);
    const result = await check(request, request, describeRequest(request, target), {
      connection: request.socket,
      route,
    });
    if (!result) return SKIPPED;
    const { decision, end, headers, refusal } = result;
    // Other middleware, such as a timeout, may have answered in the meantime.
    if (response.headersSent) return void end.cancel();
    for (const name in headers) response.setHeader(name, headers[name] as string);
    if (!refusal) {
      followResponse(request, response, end);
      return result;
    }
    response.statusCode = refusal.status;
    if (options.onRefused) await options.onRefused(request, response, decision);
    else response.setHeader('content-type', refusal.contentType).end(refusal.body);
    return undefined;
  };
}
