import type { FastifyReply, FastifyRequest, HookHandlerDoneFunction } from 'fastify';
import type { Decision } from '../../limiter/decision.ts';
import type { Limiter } from '../../limiter/limiter.ts';
import type { Refusal } from '../answer.ts';
import { describeRequest } from '../identity.ts';
import { asError, createRequestCheck, type MiddlewareOptions } from './core.ts';
import { followResponse } from './response-end.ts';

export { settle } from './request-charges.ts';

export interface RateLimitOptions extends MiddlewareOptions<FastifyRequest> {
  /** Sends or returns a refusal, in place of the default. The status and the headers are already set. */
  onRefused?(request: FastifyRequest, reply: FastifyReply, decision: Decision): unknown;
}

/** `app.addHook('onRequest', rateLimit(limiter))`, or as a `preHandler` to run after authentication. */
export function rateLimit(
  limiter: Limiter,
  options: RateLimitOptions = {},
): (request: FastifyRequest, reply: FastifyReply, done: HookHandlerDoneFunction) => void {
  const check = createRequestCheck(limiter, options);

  async function refuse(
    request: FastifyRequest,
    reply: FastifyReply,
    refusal: Refusal,
    decision: Decision,
  ): Promise<void> {
    reply.code(refusal.status);
    if (!options.onRefused) return void reply.type(refusal.contentType).send(refusal.body);
    // Like a Fastify handler, it may return the body. A returned reply resolves to nothing, once it is sent.
    const body = await options.onRefused(request, reply, decision);
    if (body !== undefined && !reply.sent) reply.send(body);
  }

  // With a callback, and not as an async hook: Fastify would go on to the handler while a slow onSend held the refusal.
  return (request, reply, done) => {
    const context = { connection: request.raw.socket, route: request.routeOptions?.url };
    check(request, request.raw, describeRequest(request.raw, request.originalUrl ?? request.url), context)
      .then((result) => {
        if (!result) return done();
        if (!result.refusal) followResponse(request.raw, reply.raw, result.end);
        reply.headers(result.headers);
        return result.refusal ? refuse(request, reply, result.refusal, result.decision) : result.run(done);
      })
      .catch((reason) => done(asError(reason)));
  };
}
