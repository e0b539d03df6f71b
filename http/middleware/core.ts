// The part of the middleware that is the same for every framework.

import { ConfigError, readOption, under } from '../../config/config-error.ts';
import { HeadgateError, messageOf } from '../../config/errors.ts';
import { parseIdentity } from '../../config/identity.ts';
import { isMapping, readChoice, readFields, readWhole } from '../../config/read.ts';
import { type Identity, MAX_AMOUNT } from '../../config/rule.ts';
import { HEADER_STYLES, type HeaderStyle } from '../../config/settings.ts';
import type { Claim } from '../../limiter/claim.ts';
import { type Cost, readCost } from '../../limiter/cost.ts';
import type { Attributes, Decision } from '../../limiter/decision.ts';
import type { Limiter } from '../../limiter/limiter.ts';
import { assertAttributes, FORWARDER } from '../../limiter/matching/attributes.ts';
import { type Begun, SELECT_CLAIMS } from '../../limiter/request.ts';
import { type Answer, answerTo } from '../answer.ts';
import { type HttpRequest, headerOf, identifier } from '../identity.ts';
import { isDaemonScrape } from '../scrapes.ts';
import { RequestCharges } from './request-charges.ts';
import { RequestEnd } from './request-end.ts';

export interface MiddlewareOptions<Request> {
  /** Attributes beyond `ip`, `method`, `path`, `host` and the mapped headers, or in place of them. */
  attributes?(request: Request): Attributes | Promise<Attributes>;
  /** A number, or an amount for each unit. Default: that of an earlier `rateLimit` on the request, else 1. */
  cost?: Cost | ((request: Request) => Cost | Promise<Cost>);
  /** True lets a request through unchecked and uncounted. */
  skip?(request: Request): boolean | Promise<boolean>;
  /** Called with every decision, for logging or a later refund. */
  onDecision?(request: Request, decision: Decision): void;
  /** Default `ietf`. */
  rateLimitHeaders?: HeaderStyle;
  /** Like the next three: as in the config file, and in place of what the daemon publishes. */
  trustedProxies?: string[];
  clientIpHeader?: string;
  ipv6Prefix?: number;
  headers?: Record<string, string>;
}

export interface RequestContext {
  /** Destroyed once the client has left. */
  connection: { readonly destroyed: boolean };
  /** The framework's route pattern, if it has routed the request yet. */
  route?: string;
}

export interface CheckResult extends Answer, Pick<Begun, 'decision' | 'run'> {
  end: RequestEnd;
}

/**
 * Resolves to undefined for a request that is skipped. `rawRequest` is an object that is the same for every middleware
 * that sees the request.
 */
export type RequestCheck<Request> = (
  request: Request,
  rawRequest: object,
  http: HttpRequest,
  context: RequestContext,
) => Promise<CheckResult | undefined>;

/** Frameworks read `next(undefined)` as success, so a rejection without a reason must become an Error. */
export function asError(reason: unknown): Error {
  return reason instanceof Error ? reason : new Error('A rateLimit option failed', { cause: reason });
}

const IDENTITY_KEYS = ['trustedProxies', 'clientIpHeader', 'ipv6Prefix', 'headers'] as const;
const HOOKS = ['attributes', 'skip', 'onDecision', 'onRefused'];

function readFixedCost(raw: unknown): Cost {
  if (!isMapping(raw)) return readWhole(raw, 0, MAX_AMOUNT);
  const amounts = Object.entries(raw).map(([unit, amount]) => [
    unit,
    under([unit], () => readWhole(amount, 0, MAX_AMOUNT)),
  ]);
  return readCost(Object.fromEntries(amounts));
}

function readOptions<Request>(options: MiddlewareOptions<Request>, extraHooks: string[]) {
  return readOption([], options, () => {
    const hooks = [...HOOKS, ...extraHooks];
    const given = readFields(options, [...hooks, ...IDENTITY_KEYS, 'cost', 'rateLimitHeaders']);
    // The config file forgives `trusted_proxies`; code reads the options by their exact names.
    const misspelt = Object.keys(given).find((name) => !(name in options));
    if (misspelt) throw new ConfigError(`write the option as "${misspelt}"`);
    const notCallable = hooks.find((name) => name in given && typeof given[name] !== 'function');
    if (notCallable) throw new ConfigError('give a function', [notCallable]);

    const identityKeys = IDENTITY_KEYS.filter((key) => key in given);
    const identity = parseIdentity(Object.fromEntries(identityKeys.map((key) => [key, given[key]])));
    const { cost, rateLimitHeaders = 'ietf' } = options;
    return {
      identity: Object.fromEntries(identityKeys.map((key) => [key, identity[key]])) as Partial<Identity>,
      cost: cost === undefined || typeof cost === 'function' ? cost : under(['cost'], () => readFixedCost(cost)),
      style: under(['rateLimitHeaders'], () => readChoice(rateLimitHeaders, HEADER_STYLES)),
    };
  });
}

/** Picks the claims that a later middleware on a request charges. */
function unchargedOf(limiter: Limiter, charges: RequestCharges, earlierCost: Cost): (claims: Claim[]) => Claim[] {
  return (claims) => {
    const left = charges.uncharged(claims);
    if (left.length > 0 || claims.length === 0 || charges.cost === earlierCost) return left;
    limiter.warn(
      'HEADGATE_CHECKED_TWICE',
      'An earlier rateLimit had charged every rule of a request, so the `cost` of the second had no effect. Give the ' +
        'cost to the first, or have the first `skip` the requests that the second is for.',
    );
    return left;
  };
}

/** `extraHooks` names the function options that only this framework's middleware has. */
export function createRequestCheck<Request>(
  limiter: Limiter,
  options: MiddlewareOptions<Request>,
  extraHooks: string[] = [],
): RequestCheck<Request> {
  if (typeof limiter?.begin !== 'function') {
    throw new HeadgateError('HEADGATE_CONFIG', 'rateLimit needs a limiter first: pass `await createLimiter(...)`.');
  }
  const { identity, cost, style } = readOptions(options, extraHooks);
  const identify = identifier(limiter, identity);
  // A later middleware keeps the attributes of the earlier ones, except where its own options speak.
  const ownNames = Object.keys(identity).flatMap<string | symbol>((key) =>
    key === 'headers' ? Object.keys(identity.headers ?? {}) : ['ip', FORWARDER],
  );
  const ownIdentity = (http: HttpRequest): Attributes => {
    if (ownNames.length === 0) return {};
    const found = identify(http);
    return Object.fromEntries(ownNames.map((name) => [name, found[name]]));
  };

  const warnOfFailure = (error: unknown): void =>
    limiter.warn('HEADGATE_MIDDLEWARE', `onDecision failed: ${messageOf(error)}`);

  return async function check(request, rawRequest, http, { connection, route }) {
    const scrape = isDaemonScrape(limiter, http);
    if ((scrape && (await scrape)) || (options.skip && (await options.skip(request)))) return undefined;
    const charges = RequestCharges.of(limiter, request as object, rawRequest);
    if (!charges.meets(check)) return undefined;

    const earlier = charges.attributes;
    const attributes = earlier ? { ...earlier, ...ownIdentity(http) } : identify(http);
    if (options.attributes) {
      const extra = (await options.attributes(request)) ?? {};
      assertAttributes(extra);
      Object.assign(attributes, extra);
    }
    const earlierCost = charges.cost;
    charges.attributes = attributes;
    charges.cost = typeof cost === 'function' ? await cost(request) : (cost ?? earlierCost);
    const begun = await limiter.begin(attributes, {
      cost: charges.cost,
      connection,
      route,
      [SELECT_CLAIMS]: earlier && unchargedOf(limiter, charges, earlierCost),
    });
    const { decision, run } = begun;
    const end = new RequestEnd(limiter, begun);
    try {
      const logged: unknown = options.onDecision?.(request, decision);
      if (logged instanceof Promise) logged.catch(warnOfFailure);
    } catch (error) {
      end.cancel();
      throw error;
    }
    const { headers, refusal } = answerTo(limiter, decision, style, headerOf(http.headers, 'accept'));
    return { decision, end, run, headers: charges.add(decision, end, headers), refusal };
  };
}
