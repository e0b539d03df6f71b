import { trustingDigests } from '../../config/secrets.ts';
import type { Decision } from '../../limiter/decision.ts';
import { parseAttributes, parseCost } from '../arguments.ts';
import { figure, LISTED, print, printJson, span } from '../text.ts';
import { warnOfUnread, withLimiter } from '../with-limiter.ts';

function describe({ allowed, rule, limit, remaining, retryAfterMs, degraded, reason, quota }: Decision): string {
  const outcome = allowed ? 'allowed' : 'refused';
  if (degraded) return `${outcome} by the outage policy: Redis did not answer`;
  if (reason === 'denied') return `refused: this request ${LISTED.deny}`;
  if (reason === 'banned') return `refused by ${rule}: banned; retry in ${span(retryAfterMs)}`;
  if (limit === Number.POSITIVE_INFINITY && rule !== null) return `${outcome} by ${rule}: unlimited`;
  if (rule === null) return 'allowed: no rule is enforced on this request';
  const left = `${outcome} by ${rule}: ${figure(remaining)} left, of a limit of ${figure(limit)}`;
  if (allowed) return quota ? `${left}; ${quota.rule} has ${figure(quota.remaining)} left` : left;
  return reason === 'never-fits' ? `${left}; this cost can never fit` : `${left}; retry in ${span(retryAfterMs)}`;
}

export function check(file: string, pairs: string[], options: { cost: string; json?: boolean }): Promise<void> {
  const attributes = parseAttributes(pairs);
  const cost = parseCost(options.cost);
  return withLimiter(file, async (limiter, { identity }) => {
    warnOfUnread(limiter, Object.keys(attributes));
    const decision = await limiter.check(trustingDigests(attributes, identity), { cost });
    if (options.json) printJson(decision);
    else print(describe(decision));
    if (!decision.allowed) process.exitCode = 1;
  });
}
