// The stretches of time whose decisions a fault may have cost.
import { PERSIST_MS } from './rules.js';

/** One interval, and the time that a save takes. */
const UNSAVED_MS = PERSIST_MS + 1500;
/** The longest wait between attempts on SQL, which is also longer than an election. */
const CATCH_UP_MS = 8000 + UNSAVED_MS;

export const within = ({ sentMs, doneMs }, spans) =>
  spans.some(({ fromMs, toMs }) => fromMs <= doneMs && sentMs <= toMs);

const delaysSaving = ({ name, harm }) => /SQL|daemon/.test(name) || harm === 'link' || harm === 'data';

/** When Redis loses data, whatever had not reached SQL goes with it. Faults just before can have held that up. */
export function lostSpans(faults) {
  const delays = faults.filter(delaysSaving).toSorted((a, b) => b.toMs - a.toMs);
  return faults
    .filter(({ harm }) => harm === 'data')
    .map(({ fromMs, toMs }) => {
      let since = fromMs;
      for (const delay of delays) {
        const tailMs = delay.name.includes('SQL') ? CATCH_UP_MS : 2 * UNSAVED_MS;
        if (delay.toMs + tailMs >= since) since = Math.min(since, delay.fromMs);
      }
      return { fromMs: since - UNSAVED_MS, toMs };
    });
}
