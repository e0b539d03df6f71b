/** As `Map.groupBy`, which Node 20 lacks. */
export function groupBy<Item, Key>(items: Iterable<Item>, keyOf: (item: Item) => Key): Map<Key, Item[]> {
  const groups = new Map<Key, Item[]>();
  for (const item of items) {
    const key = keyOf(item);
    if (!groups.get(key)?.push(item)) groups.set(key, [item]);
  }
  return groups;
}

/** `[a, 1, b, 2]` as `[[a, 1], [b, 2]]`. Redis sends hashes, scores and stream entries in the first form. */
export function pairsOf<Item>(flat: readonly Item[]): [Item, Item][] {
  return Array.from({ length: flat.length >> 1 }, (_, i) => [flat[2 * i], flat[2 * i + 1]] as [Item, Item]);
}
