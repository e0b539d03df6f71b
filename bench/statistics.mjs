export const quantile = (values, share) => values.toSorted((a, b) => a - b)[Math.floor((values.length - 1) * share)];

export const median = (values) => quantile(values, 0.5);

/** `median 1.0, max 2.0 (n = 20)`. */
export function spread(values, digits = 1) {
  return `median ${median(values).toFixed(digits)}, max ${quantile(values, 1).toFixed(digits)} (n = ${values.length})`;
}
