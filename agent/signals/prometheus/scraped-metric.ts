// Turns successive pages into one signal: a gauge's value, a counter's rate, or a quantile.
import type { Measured } from '../board.ts';
import { highest, parseFamily, parseValue, type Series } from './exposition.ts';
import { type Buckets, quantileOf } from './quantile.ts';

export interface MetricChoice {
  metric: string;
  labels: Record<string, string>;
  quantile?: number;
}

// A quantile of a handful of observations is noise, so they gather until there are enough or they are getting old.
const ENOUGH_OBSERVATIONS = 20;
const LONGEST_GATHER_MS = 1900;

const sum = (series: Series[]): number => series.reduce((total, { value }) => total + value, 0);
const keyOf = ({ labels }: Series): string => JSON.stringify([...labels].sort());

/** Each series' growth; undefined when one fell or vanished, since its process then restarted at an unknown time. */
function growth(before: Series[], after: Series[]): Series[] | undefined {
  const unmatched = new Map(before.map((series) => [keyOf(series), series.value]));
  const grown = after.map((series) => {
    const key = keyOf(series);
    const value = series.value - (unmatched.get(key) ?? 0);
    unmatched.delete(key);
    return { ...series, value };
  });
  return unmatched.size > 0 || grown.some(({ value }) => value < 0) ? undefined : grown;
}

function bucketsOf(series: Series[], metric: string): Buckets {
  const buckets: Buckets = new Map();
  for (const { labels, value } of series) {
    const bound = parseValue(labels.get('le') ?? '');
    if (bound === undefined || Number.isNaN(bound)) throw new Error(`a bucket of ${metric} has no numeric "le" label`);
    buckets.set(bound, (buckets.get(bound) ?? 0) + value);
  }
  if (buckets.size > 0 && !buckets.has(Infinity)) throw new Error(`${metric} has no "+Inf" bucket`);
  return buckets;
}

type Kind = 'gauge' | 'counter' | 'histogram' | 'summary';

function select(page: string, choice: MetricChoice): { kind: Kind; series: Series[] } {
  const { labels, quantile } = choice;
  const metric = quantile === undefined ? choice.metric : choice.metric.replace(/_bucket$/, '');
  const { type, series } = parseFamily(page, metric);
  const named = (suffix: string): Series[] => series.filter(({ name }) => name === metric + suffix);
  const isHistogram = type === 'histogram' || (type === undefined && named('_bucket').length > 0);
  const isSummary = type === 'summary' || (type === undefined && series.some((one) => one.labels.has('quantile')));
  const plain = named('').length > 0 ? named('') : named('_total');
  const all = isHistogram ? named('_bucket') : plain;
  if (type === undefined && all.length === 0) throw new Error(`the page has no metric ${metric}`);
  if ((isHistogram || isSummary) !== (quantile !== undefined)) {
    throw new Error(
      quantile === undefined
        ? `${metric} is a histogram or summary; set "quantile", such as 0.99`
        : `${metric} is not a histogram or summary; remove "quantile"`,
    );
  }
  const wanted = Object.entries(labels);
  const chosen = all.filter((one) => wanted.every(([label, value]) => (one.labels.get(label) ?? '') === value));
  if (chosen.length === 0 && all.length > 0) throw new Error(`no series of ${metric} has the chosen labels`);
  if (isHistogram) return { kind: 'histogram', series: chosen };
  if (isSummary) return { kind: 'summary', series: chosen };
  const counts = type === 'counter' || (type !== 'gauge' && /_(total|count|sum|bucket)$/.test(all[0]?.name ?? ''));
  return { kind: counts ? 'counter' : 'gauge', series: chosen };
}

/** Quantiles cannot be added up, so the worst series stands for all. A summary with no observations holds NaN. */
function summaryValue(series: Series[], { metric, quantile }: MetricChoice): number | undefined {
  const asked = series.filter(({ labels }) => Number(labels.get('quantile')) === quantile);
  if (asked.length === 0 && series.length > 0) throw new Error(`the summary ${metric} has no quantile ${quantile}`);
  return highest(asked.map(({ value }) => value));
}

/** Returns a function to call with each page. It gives undefined when the page holds nothing new to report. */
export function followMetric(choice: MetricChoice): (page: string, atMs: number) => Measured | undefined {
  let start: { series: Series[]; atMs: number } | undefined;

  function measure(page: string, atMs: number): number | undefined {
    const { kind, series } = select(page, choice);
    if (kind === 'summary') return summaryValue(series, choice);
    if (!Number.isFinite(sum(series))) throw new Error(`${choice.metric} is ${sum(series)}, not a finite number`);
    if (kind === 'gauge') {
      if (series.length === 0) throw new Error(`${choice.metric} has no value yet`);
      return sum(series);
    }
    const from = start;
    start = { series, atMs };
    const grown = from && growth(from.series, series);
    if (!grown) return undefined;
    if (kind === 'counter') return (sum(grown) * 1000) / (atMs - from.atMs);
    const buckets = bucketsOf(grown, choice.metric);
    const observations = buckets.get(Infinity) ?? 0;
    if (observations === 0) return undefined;
    if (observations >= ENOUGH_OBSERVATIONS || atMs - from.atMs >= LONGEST_GATHER_MS) {
      return quantileOf(buckets, choice.quantile ?? Number.NaN);
    }
    start = from;
    return undefined;
  }

  return (page, atMs) => {
    const value = measure(page, atMs);
    return value === undefined ? undefined : { value, atMs };
  };
}
