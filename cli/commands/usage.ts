import { HeadgateError } from '../../config/errors.ts';
import { trustingDigests } from '../../config/secrets.ts';
import { table } from '../../config/terminal-text.ts';
import type { RuleUsage } from '../../limiter/usage.ts';
import { findRule, parseAttributes } from '../arguments.ts';
import { USAGE_HEAD, usageCells } from '../tables.ts';
import { burstOf, LISTED, print, printJson, span } from '../text.ts';
import { warnOfUnread, withLimiter } from '../with-limiter.ts';

function notesOf(usage: RuleUsage, shadow: boolean): string {
  const { source, bannedForMs, overrideForMs } = usage;
  const burst = burstOf(usage);
  const override = overrideForMs ? `override for another ${span(overrideForMs)}` : 'override';
  const notes = [bannedForMs && `banned for another ${span(bannedForMs)}`, source === 'override' && override];
  return [...notes, burst && `${burst} at once`, shadow && 'shadow'].filter(Boolean).join(', ');
}

export function usage(file: string, pairs: string[], options: { json?: boolean }): Promise<void> {
  const written = parseAttributes(pairs);
  return withLimiter(file, async (limiter, { rules, identity }) => {
    warnOfUnread(limiter, Object.keys(written));
    const attributes = trustingDigests(written, identity);
    const usages = await limiter.usage(attributes);
    if (!limiter.policy || usages.some(({ degraded }) => degraded)) {
      throw new HeadgateError('HEADGATE_NO_REDIS', 'Redis did not answer in time, so the usage is unknown. Try again.');
    }
    if (options.json) return printJson({ usage: usages });
    const list = limiter.listOf(attributes);
    if (usages.length === 0) return print(list ? `This request ${LISTED[list]}.` : 'No rule matches these attributes.');
    const rows = usages.map((each) => {
      const rule = findRule(rules, each.rule);
      return [...usageCells(rule, each), notesOf(each, rule.shadow)];
    });
    print(...table([[...USAGE_HEAD, ''], ...rows]));
  });
}
