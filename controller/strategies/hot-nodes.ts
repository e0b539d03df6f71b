// One level for a signal that many nodes report. The mean of all would hide a slow node, and the highest reading would
// follow chance: nodes differ from tick to tick by the requests that they happened to get. So a node sets the level
// only when its lead over the mean is too large for chance, or has lasted.
import type { Reading } from '../../store/nodes/samples.ts';
import type { Survey } from './fleet.ts';
import { fieldOf, recall } from './memory.ts';
import { clamp } from './strategy.ts';

/** Leads are shares of the signal's scale. */
export interface HotNodes {
  /** The smoothed leads of the few nodes that are followed. */
  leads: [node: string, lead: number][];
  /** The variance of a lead from one reading to the next. */
  noise: number;
}

export interface Level {
  /** Absent when no node has one. */
  reading?: Reading;
  /** Set when a node that should count does not, so that the level may be too low. */
  gap?: string;
  /** To be remembered if the reading is used. */
  hot: HotNodes;
}

/** A node that is starting does not count, but it leaves a gap while it leads the others by this share of the scale. */
const HOTTER = 0.15;
const FOLLOWED = 8;
const LEAD_GAIN = 0.25;
const NOISE_GAIN = 0.15;
const FIRST_NOISE = 0.06 ** 2;
const MIN_NOISE = 0.036 ** 2;
/** In standard deviations of one reading: a smoothed lead counts from the first of these, and fully from the second. */
const DOUBTFUL_LEAD = 1;
const SURE_LEAD = 1.8;
/** A lead counts at once when it is this many more than the largest that chance gives among so many nodes. */
const JUMP = 3;

const mean = (values: number[]): number => values.reduce((sum, value) => sum + value, 0) / values.length;

export function recallHotNodes(memory: unknown): HotNodes {
  const leads = fieldOf(memory, 'leads');
  const isLead = (entry: unknown) => Array.isArray(entry) && typeof entry[1] === 'number' && Math.abs(entry[1]) < 1e6;
  const noise = clamp(recall(memory, 'noise', FIRST_NOISE), MIN_NOISE, 1);
  return { leads: Array.isArray(leads) ? leads.filter(isLead) : [], noise };
}

/**
 * `scale` is the size of a level that matters, such as the target. `guarded` nodes can hold out for a few readings, so
 * with them only a lead that has lasted counts.
 */
export function levelOf(survey: Survey, before: HotNodes, scale: number, guarded = false): Level {
  const { readings, hottest, average, highest, highestStarting } = survey;
  if (!average) return { gap: survey.gap, hot: before };
  const gap = survey.gap ?? (highestStarting > highest + HOTTER * scale ? 'a node is still starting' : undefined);
  const unit = Math.max(scale, average.value, Number.MIN_VALUE);
  const known = new Map(before.leads.filter(([node]) => readings.has(node)));
  // A node that is not followed leads by no more than those that are.
  const unknownLead = known.size < FOLLOWED ? 0 : Math.min(...known.values());
  const newcomers = hottest.slice(0, FOLLOWED).filter((node) => !known.has(node));
  const deviation = Math.sqrt(before.noise);
  const chance = (JUMP + Math.sqrt(2 * Math.log(readings.size))) * deviation;

  const nodes = [...known.keys(), ...newcomers.slice(0, Math.max(1, FOLLOWED - known.size))].map((node) => {
    const reading = readings.get(node) as Reading;
    const expected = known.get(node) ?? unknownLead;
    const miss = (reading.value - average.value) / unit - expected;
    const jumped = !guarded && Math.abs(miss) > chance;
    const lead = expected + (jumped ? 1 : LEAD_GAIN) * miss;
    // Were a node chosen by the very reading that is then used, the level would be too high on average.
    const shown = jumped ? lead : known.get(node);
    return { node, reading, miss, lead, shown };
  });
  nodes.sort((a, b) => b.lead - a.lead);
  const largest = (JUMP * deviation) ** 2;
  const misses = nodes.filter(({ node }) => known.has(node)).map(({ miss }) => Math.min(miss ** 2, largest));
  const noise = before.noise + (misses.length > 0 ? NOISE_GAIN * (mean(misses) - before.noise) : 0);
  const leads = nodes.slice(0, FOLLOWED).map(({ node, lead }): [string, number] => [node, Number(lead.toFixed(3))]);

  const most = Math.max(0, ...nodes.map(({ shown = 0 }) => shown));
  const weight = clamp((most / deviation - DOUBTFUL_LEAD) / (SURE_LEAD - DOUBTFUL_LEAD), 0, 1);
  const leaders = nodes.filter(({ shown = 0 }) => shown >= most - deviation).map(({ reading }) => reading);
  const blend = (field: keyof Reading): number =>
    average[field] + (weight > 0 ? weight * mean(leaders.map((reading) => reading[field] - average[field])) : 0);
  return { reading: { value: Math.max(0, blend('value')), atMs: blend('atMs') }, gap, hot: { leads, noise } };
}
