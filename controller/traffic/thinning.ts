// Bounds the leader's work. A process reports a few samples of every rule, so a large fleet with many rules sends far
// more than the rankings need.
import { groupBy } from '../../config/collections.ts';
import { sum } from '../../config/numbers.ts';
import type { Sample } from '../../store/traffic/reports.ts';

export const MAX_SAMPLES = 6000;
const MIN_SAMPLES_A_GROUP = 16;

/**
 * Systematic sampling in proportion to count, which keeps each key's expected count. A sample that outweighs the step is
 * always kept.
 */
function thinGroup(samples: Sample[], size: number): Sample[] {
  if (samples.length <= size) return samples;
  const step = sum(samples.map(({ count }) => count)) / size;
  const kept: Sample[] = [];
  let reached = Math.random() * step;
  for (const sample of samples) {
    if (sample.count >= step) kept.push(sample);
    else reached += sample.count;
    if (reached <= step) continue;
    reached -= step;
    kept.push({ ...sample, count: step });
  }
  return kept;
}

/** Each rule's requests and its refusals have a share of their own, so that a flood hides nothing under another rule. */
export function thinned(samples: Sample[]): Sample[] {
  if (samples.length <= MAX_SAMPLES) return samples;
  const groups = [...groupBy(samples, ({ rule = '', reason = '' }) => `${rule} ${reason}`).values()];
  const size = Math.max(MIN_SAMPLES_A_GROUP, Math.floor(MAX_SAMPLES / groups.length));
  return groups.flatMap((group) => thinGroup(group, size));
}
