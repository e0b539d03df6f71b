// Every Redis key is `<namespace>:{<tag>}:<name>`. Counters live in partitions: one on a single Redis, sixteen on a
// cluster. Everything else lives beside partition 0.

/** Hash tags whose slots lie in the middle of each sixteenth of the slot range, so that masters share them evenly. */
const TAGS = ['u0', 'qp', 'dj', 'wz', 'd2', 'pv', 'uh', 'iy', 'ly', 'h9', 'uv', 'q6', '9s', 'qn', 'dt', 'ha'];

export const CLUSTER_PARTITIONS = TAGS.length;

export function partitionKey(namespace: string, partition: number, name: string): string {
  return `${namespace}:{${TAGS[partition]}}:${name}`;
}

export function controlKey(namespace: string, name: string): string {
  return partitionKey(namespace, 0, name);
}
