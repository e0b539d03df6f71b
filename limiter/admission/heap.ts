/** A binary heap whose items know their place, so that any of them can be moved or removed. */
export class Heap<Item extends { heapIndex: number }> {
  readonly #items: Item[] = [];
  readonly #precedes: (a: Item, b: Item) => boolean;

  constructor(precedes: (a: Item, b: Item) => boolean) {
    this.#precedes = precedes;
  }

  get first(): Item | undefined {
    return this.#items[0];
  }

  add(item: Item): void {
    item.heapIndex = this.#items.push(item) - 1;
    this.update(item);
  }

  remove(item: Item): void {
    const last = this.#items.pop() as Item;
    if (last === item) return;
    this.#items[item.heapIndex] = last;
    last.heapIndex = item.heapIndex;
    this.update(last);
  }

  /** Call it after an item's rank has changed. */
  update(item: Item): void {
    const items = this.#items;
    while (item.heapIndex > 0 && this.#precedes(item, items[(item.heapIndex - 1) >> 1] as Item)) {
      this.#swap(item, items[(item.heapIndex - 1) >> 1] as Item);
    }
    for (;;) {
      const left = items[2 * item.heapIndex + 1];
      const right = items[2 * item.heapIndex + 2];
      const child = left && right && this.#precedes(right, left) ? right : left;
      if (!child || !this.#precedes(child, item)) return;
      this.#swap(item, child);
    }
  }

  #swap(a: Item, b: Item): void {
    const { heapIndex } = a;
    a.heapIndex = b.heapIndex;
    b.heapIndex = heapIndex;
    this.#items[a.heapIndex] = a;
    this.#items[b.heapIndex] = b;
  }
}
