// Every function here skips NaN, and gives NaN when nothing is left.
import { sum } from '../../config/numbers.ts';

export function weightedMean(values: Float64Array, weights: Float64Array): number {
  return sum(values.map((value, i) => value * (weights[i] ?? 0))) / sum(weights);
}

/** The smallest value that has `share` of the weight at or below it. */
export function quantile(values: ArrayLike<number>, share: number, weights?: ArrayLike<number>): number {
  const points = Array.from(values, (value, i) => ({ value, weight: weights?.[i] ?? 1 }))
    .filter(({ value }) => !Number.isNaN(value))
    .sort((a, b) => a.value - b.value);
  let left = share * sum(points.map(({ weight }) => weight));
  for (const { value, weight } of points) {
    left -= weight;
    if (left <= 0) return value;
  }
  return points.at(-1)?.value ?? Number.NaN;
}

export const highest = (values: ArrayLike<number>): number => quantile(values, 1);

export const median = (values: ArrayLike<number>): number => quantile(values, 0.5);
