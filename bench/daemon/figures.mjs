/** `median 1.0, max 2.0 (n = 20)`. */
export function spread(values, digits = 1) {
  const sorted = values.toSorted((a, b) => a - b);
  const [median, max] = [sorted[sorted.length >> 1], sorted.at(-1)].map((value) => value.toFixed(digits));
  return `median ${median}, max ${max} (n = ${values.length})`;
}
