// Turns a decision into response headers and a refusal's body, in the same way for every framework, proxy and client.
import Negotiator from 'negotiator';
import { fixedWindowAt } from '../config/calendar.ts';
import type { Rule } from '../config/rule.ts';
import type { HeaderStyle } from '../config/settings.ts';
import type { Decision, Quota } from '../limiter/decision.ts';
import type { Limiter } from '../limiter/limiter.ts';

export interface Refusal {
  status: 403 | 429;
  contentType: string;
  body: string;
}

export interface Answer {
  /** For the response, whether the request goes on or not. A 429 has `Retry-After` among them. */
  headers: Record<string, string>;
  /** Only on a refusal. */
  refusal?: Refusal;
}

export const PROBLEM_JSON = 'application/problem+json';

/** Jitter for `Retry-After`, so that the clients refused in a spike do not all retry at once. */
const RETRY_JITTER_SECONDS = 5;

const toSeconds = (ms: number): number => Math.ceil(ms / 1000);

/** The rule whose quota the client is told. None for an adaptive rule, an overload or a decision made without Redis. */
function quotaRule(limiter: Limiter, decision: Decision): Rule | undefined {
  const name = decision.quota?.rule ?? decision.rule;
  if (name === null || decision.degraded || decision.reason === 'overload') return undefined;
  const rule = limiter.rule(name);
  return rule?.adaptive ? undefined : rule;
}

/** The status of a refusal. Waiting does not help a denial, so it is a 403 and has no `Retry-After`. */
export const statusOf = ({ reason }: Decision): 403 | 429 => (reason === 'denied' ? 403 : 429);

/** Whole seconds, at least 1. A cost that cannot fit is told to wait a window, since only a new limit can help it. */
export function retryAfterSeconds(limiter: Limiter, decision: Decision): number {
  const rule = quotaRule(limiter, decision);
  const waitMs = Number.isFinite(decision.retryAfterMs) ? decision.retryAfterMs : (rule?.windowMs ?? 0);
  return Math.max(1, toSeconds(waitMs)) + (rule ? 0 : Math.floor(Math.random() * RETRY_JITTER_SECONDS));
}

/** What follows the quota in `RateLimit-Policy`: its unit, unless that is requests, and its window. */
function policyParameters(rule: Rule): string {
  if (rule.algorithm === 'concurrency') return ';qu="concurrent-requests"';
  const calendar = rule.calendar && fixedWindowAt(rule, Date.now());
  const windowMs = calendar ? calendar.endMs - calendar.startMs : rule.windowMs;
  // The field has no way to state a window that is not whole seconds.
  return (rule.unit ? `;qu="${rule.unit}"` : '') + (windowMs % 1000 === 0 ? `;w=${windowMs / 1000}` : '');
}

/** The last `RateLimit-Policy` of each rule whose window has one length. Most keys have the same limit. */
const policies = new WeakMap<Rule, { limit: number; header: string }>();

function policyHeader(rule: Rule, limit: number): string {
  const last = policies.get(rule);
  if (last?.limit === limit) return last.header;
  const header = `"${rule.name}";q=${limit}${policyParameters(rule)}`;
  if (!rule.calendar) policies.set(rule, { limit, header });
  return header;
}

function quotaHeaders(
  rule: Rule,
  quota: Omit<Quota, 'rule'>,
  resetSeconds: number,
  style: HeaderStyle,
): Answer['headers'] {
  const headers: Answer['headers'] = {};
  if (quota.limit === Number.POSITIVE_INFINITY) return headers;
  // A slot is free when its request ends, which nobody can foretell.
  const resets = rule.algorithm !== 'concurrency';
  if (style === 'ietf' || style === 'both') {
    headers.ratelimit = `"${rule.name}";r=${quota.remaining}${resets ? `;t=${resetSeconds}` : ''}`;
    headers['ratelimit-policy'] = policyHeader(rule, quota.limit);
  }
  if (style === 'legacy' || style === 'both') {
    headers['x-ratelimit-limit'] = `${quota.limit}`;
    headers['x-ratelimit-remaining'] = `${quota.remaining}`;
    if (resets) headers['x-ratelimit-reset'] = `${toSeconds(Date.now()) + resetSeconds}`;
  }
  return headers;
}

const REFUSAL_TYPES = [PROBLEM_JSON, 'application/json', 'text/html'];

/** True when `Accept` ranks HTML above JSON. */
function prefersHtml(accept = ''): boolean {
  if (!accept.includes('html')) return false;
  // Negotiator gives a tie to the type listed first. Sorting lists the JSON types first.
  const sorted = accept.replaceAll(' ', '').split(',', 32).sort().join();
  return new Negotiator({ headers: { accept: sorted } }).mediaType(REFUSAL_TYPES) === 'text/html';
}

function inWords(seconds: number): string {
  if (seconds > 172_800) return `${Math.ceil(seconds / 86_400)} days`;
  if (seconds > 7200) return `${Math.ceil(seconds / 3600)} hours`;
  if (seconds > 120) return `${Math.ceil(seconds / 60)} minutes`;
  return seconds === 1 ? '1 second' : `${seconds} seconds`;
}

function causeOf(rule: Rule | undefined, { reason }: Decision): string {
  if (reason === 'banned') return 'You are blocked for a while.';
  if (!rule) return 'The service is busy.';
  if (rule.algorithm === 'concurrency') return 'You have too many requests in progress.';
  if (rule.count === 'failures') return 'There have been too many failed attempts.';
  return rule.calendar ? `You have used this ${rule.calendar.unit}'s quota.` : 'You have reached the rate limit.';
}

function explain(rule: Rule | undefined, decision: Decision, waitSeconds: number): string {
  if (rule && decision.reason === 'never-fits') return 'This request costs more than the rate limit ever allows.';
  return `${causeOf(rule, decision)} Try again in ${inWords(waitSeconds)}.`;
}

const refusalPage = (title: string, detail: string): string => `<!doctype html>
<html lang="en"><meta charset="utf-8"><meta name="viewport" content="width=device-width,initial-scale=1">
<meta name="color-scheme" content="light dark"><title>${title}</title>
<body style="font:1.1rem/1.5 system-ui,sans-serif;max-width:36rem;margin:20vh auto;padding:0 1rem">
<h1>${title}</h1><p>${detail}</p></body></html>
`;

const TITLES = {
  403: { problem: 'Forbidden', page: 'Forbidden' },
  429: { problem: 'Too Many Requests', page: 'Too many requests' },
};

function refusalOf(status: 403 | 429, detail: string, accept: string | undefined, more?: object): Refusal {
  const { problem, page } = TITLES[status];
  if (prefersHtml(accept)) return { status, contentType: 'text/html; charset=utf-8', body: refusalPage(page, detail) };
  return { status, contentType: PROBLEM_JSON, body: JSON.stringify({ title: problem, status, detail, ...more }) };
}

/** An adaptive rule's name and figures stay out of the answer: they would disclose the service's capacity. */
export function answerTo(limiter: Limiter, decision: Decision, style: HeaderStyle, accept?: string): Answer {
  const rule = quotaRule(limiter, decision);
  if (decision.allowed) {
    const quota = decision.quota ?? decision;
    return { headers: rule ? quotaHeaders(rule, quota, toSeconds(quota.resetMs), style) : {} };
  }
  if (decision.reason === 'denied') {
    return {
      headers: { 'cache-control': 'no-store' },
      refusal: refusalOf(403, 'This request is not allowed.', accept),
    };
  }

  const retryAfter = retryAfterSeconds(limiter, decision);
  const headers = rule ? quotaHeaders(rule, decision, retryAfter, style) : {};
  headers['retry-after'] = `${retryAfter}`;
  headers['cache-control'] = 'no-store';
  const detail = explain(rule, decision, retryAfter);
  return { headers, refusal: refusalOf(429, detail, accept, { rule: rule?.name, retryAfter }) };
}
