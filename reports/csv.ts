import { stringify } from 'csv-stringify/sync';

export type Cell = string | number | null | undefined;

export const iso = (atMs: number | null | undefined): Cell => (atMs ? new Date(atMs).toISOString() : null);

/** A spreadsheet runs a cell that starts like a formula, even after spaces, which `escape_formulas` lets through. */
const defuse = (text: string): string =>
  text.replace(/^(?=\s*[=+\-@＝＋－＠]|[\t\r\n])/, "'").replace(/[^\P{Cc}\t\r\n]|\p{Bidi_Control}/gu, '\ufffd');

/** A header, whose names `cellsOf` gives when called with no item, and a row for each item. */
export function csvOf<Item>(items: Item[], cellsOf: (item?: Item) => Record<string, Cell>): string {
  const rows = [Object.keys(cellsOf()), ...items.map((item) => Object.values(cellsOf(item)))];
  const cast = { string: defuse, number: (value: number) => String(Number(value.toFixed(4))) };
  return stringify(rows, { cast, record_delimiter: 'windows', quoted_match: /[;\s]/ });
}
