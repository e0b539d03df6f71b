// Counts of requests by key and by route, in bounded memory.
import { groupBy } from '../../config/collections.ts';
import type { Client } from './reports.ts';

export interface Counts {
  requests: number;
  /** Under a shadow rule, what would have been refused. */
  refused: number;
}

export interface KeyRow extends Counts {
  /** Null for refusals that no rule made. */
  rule: string | null;
  client: Client;
}

export interface RouteRow extends Counts {
  route: string;
}

/** The traffic of one span of time. */
export interface Bucket {
  fromMs: number;
  keys: KeyRow[];
  routes: RouteRow[];
}

/** Takes from each list in turn, so that a long one crowds out no other. */
export function roundRobin<Item>(lists: Item[][], most: number): Item[] {
  const taken = new Set<Item>();
  for (let i = 0, left = lists; left.length > 0 && taken.size < most; i++) {
    left = left.filter((list) => i < list.length);
    for (const list of left) if (taken.size < most) taken.add(list[i] as Item);
  }
  return [...taken];
}

export const heaviest = <Row extends Counts>(rows: Row[]): Row[] => rows.toSorted((a, b) => b.requests - a.requests);

export const mostRefused = <Row extends Counts>(rows: Row[]): Row[] =>
  rows.filter(({ refused }) => refused > 0).sort((a, b) => b.refused - a.refused);

/** A tally grows to this many times its size before it is pruned, which gives a newcomer time to prove heavy. */
const SLACK = 8;

/** Adds up rows, and keeps the heaviest and the most refused of each group. */
export class Tally<Row extends Counts> {
  #rows = new Map<string, Row>();
  readonly #size: number;
  readonly #idOf: (row: Row) => string;
  readonly #groupOf: (row: Row) => unknown;

  constructor(size: number, idOf: (row: Row) => string, groupOf: (row: Row) => unknown = () => '') {
    this.#size = size;
    this.#idOf = idOf;
    this.#groupOf = groupOf;
  }

  add(row: Row): void {
    const id = this.#idOf(row);
    const known = this.#rows.get(id);
    if (known) {
      known.requests += row.requests;
      known.refused += row.refused;
    } else if (this.#rows.set(id, { ...row }).size > SLACK * this.#size) {
      this.#rows = new Map(this.rows().map((kept) => [this.#idOf(kept), kept]));
    }
  }

  /** Multiplies every count, so that older traffic weighs less. */
  fade(factor: number): void {
    for (const row of this.#rows.values()) {
      row.requests *= factor;
      row.refused *= factor;
    }
  }

  rows(): Row[] {
    if (this.#rows.size <= this.#size) return [...this.#rows.values()];
    const groups = [...groupBy(this.#rows.values(), this.#groupOf).values()];
    return roundRobin([...groups.map(mostRefused), ...groups.map(heaviest)], this.#size);
  }
}

const MAX_KEYS = 400;
const MAX_ROUTES = 100;

export const keyTally = (): Tally<KeyRow> =>
  new Tally<KeyRow>(
    MAX_KEYS,
    ({ rule, client }) => `${rule}\n${JSON.stringify(client)}`,
    ({ rule }) => rule,
  );

export const routeTally = (size = MAX_ROUTES): Tally<RouteRow> => new Tally<RouteRow>(size, ({ route }) => route);
