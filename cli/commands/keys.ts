// The commands that change one key of a rule.
import { formatDuration } from '../../config/duration.ts';
import { resetKey } from '../../limiter/redis/reset.ts';
import { limitText } from '../../reports/pages/browser/flows.js';
import { findRule, parseAmount, parseFor, usageError } from '../arguments.ts';
import { readKey, readWholeKey } from '../counter-key.ts';
import { print } from '../text.ts';
import { withLimiter } from '../with-limiter.ts';
import { changeAndSave, withPolicy } from '../with-store.ts';

type Options = { for?: string };

export function ban(file: string, name: string, pairs: string[], options: Options): Promise<void> {
  const givenMs = options.for === undefined ? undefined : parseFor(options.for);
  return withLimiter(file, async (limiter, { rules, identity }, store) => {
    const rule = findRule(rules, name);
    const { attributes, label } = readWholeKey(`ban ${name}`, rule, pairs, identity);
    const forMs = givenMs ?? rule.banMs;
    if (forMs === undefined) throw usageError(`${name} has no "ban" of its own. Say how long, as in --for 1h.`);
    await changeAndSave(store, () => limiter.ban(name, attributes, { forMs }));
    print(`Banned ${label} for ${formatDuration(forMs)}. \`headgate reset\` lifts it.`);
    if (rule.shadow) console.error(`warning: ${name} is a shadow rule, so it refuses nothing, banned or not.`);
  });
}

function parseLimit(text: string): number | null {
  if (text.toLowerCase() === 'none') return null;
  if (text.toLowerCase() === 'unlimited') return Number.POSITIVE_INFINITY;
  if (/^\d+$/.test(text)) return parseAmount('limit', text);
  // The text is not repeated, since it may be a misplaced secret.
  throw usageError('After the rule comes its limit: a whole number, "unlimited" or "none". The key comes last.');
}

export function override(file: string, name: string, text: string, pairs: string[], options: Options): Promise<void> {
  const limit = parseLimit(text);
  const forMs = options.for === undefined ? undefined : parseFor(options.for);
  if (limit === null && forMs) throw usageError('"none" removes an override for good. Leave out --for.');
  return withLimiter(file, async (limiter, { rules, identity }, store) => {
    const rule = findRule(rules, name);
    const { attributes, label } = readWholeKey(`override ${name} ${text}`, rule, pairs, identity);
    await changeAndSave(store, () => limiter.override(name, attributes, limit, { forMs }));
    if (limit === null) return print(`${label} has no override now.`);
    const lasting = forMs ? `for ${formatDuration(forMs)}` : 'until it is overridden with "none"';
    print(`Set ${label} to ${limitText({ ...rule, limit })} ${lasting}.`);
  });
}

export function reset(file: string, name: string, pairs: string[]): Promise<void> {
  return withPolicy(file, async ({ rules, identity }, store) => {
    const rule = findRule(rules, name);
    const { attributes, label, missing } = readKey(`reset ${name}`, rule, pairs, identity);
    let existed = false;
    // Even with no counter the reset is saved, since history may hold one that is not restored yet.
    await changeAndSave(store, async () => {
      if (await resetKey(store, rule, attributes, identity)) existed = true;
    });
    if (missing === undefined) {
      return print(existed ? `Reset ${label}.` : `There was no counter for ${label}, so it has its whole limit.`);
    }
    // Part of a key names the counter of the requests that lack the rest, and frees no client that sends all of it.
    print(`${existed ? 'Reset' : 'There was no counter for'} ${label} with no ${missing}.`);
    console.error(
      `warning: ${name} has a counter for each ${rule.per.join(' and ')}. Add ${missing}=VALUE for another.`,
    );
  });
}
