import { formatDuration } from '../../config/duration.ts';
import { limitText } from '../../reports/pages/browser/flows.js';
import { logChange } from '../../store/control/changes.ts';
import { pinLimit, readLimits, unpinLimit } from '../../store/counters/limits.ts';
import { findRule, parseAmount, parseFor } from '../arguments.ts';
import { print } from '../text.ts';
import { changeAndSave, withPolicy } from '../with-store.ts';

export function pin(file: string, name: string, written: string, options: { for: string }): Promise<void> {
  const to = parseAmount('limit', written);
  const forMs = parseFor(options.for);
  return withPolicy(file, async ({ rules }, store) => {
    const rule = findRule(rules, name);
    const from = (await readLimits(store, [rule])).get(name)?.limit ?? rule.limit;
    await changeAndSave(store, () => pinLimit(store, rule, to, forMs));
    const lasting = formatDuration(forMs);
    const reason = `Pinned by an operator for ${lasting}`;
    await logChange(store, { rule: name, atMs: await store.now(), from, to, reason });
    const [before, after] = [from, to].map((limit) => limitText({ ...rule, limit }));
    print(`Pinned ${name} at ${after} for ${lasting}; it was ${before}.`);
    if (rule.shadow) console.error(`warning: ${name} is a shadow rule, so it refuses nothing, pinned or not.`);
  });
}

export function unpin(file: string, name: string): Promise<void> {
  return withPolicy(file, async ({ rules }, store) => {
    const rule = findRule(rules, name);
    const live = (await readLimits(store, [rule])).get(name);
    await changeAndSave(store, () => unpinLimit(store, rule));
    if (live?.pinnedUntilMs === undefined) return print(`${name} was not pinned.`);
    const { limit: from, unpinned: to } = live;
    await logChange(store, { rule: name, atMs: await store.now(), from, to, reason: 'Unpinned by an operator' });
    print(`Unpinned ${name}; it allows ${limitText({ ...rule, limit: to })}.`);
  });
}
