/** Names and messages come from users and other nodes; a control character in one must not reach the terminal. */
export function plain(text: string): string {
  return text.replace(/[\p{Cc}\p{Bidi_Control}]/gu, '\ufffd');
}

/** Lines as one text that is safe to print. */
export const plainLines = (lines: string[]): string => `${lines.map(plain).join('\n')}\n`;

export const indent = (lines: string[]): string[] => lines.map((line) => line && `  ${line}`);

const MAX_NAMED = 5;

/** The first few names, and how many more there are. */
export function someOf(names: string[], separator = ', '): string {
  const rest = names.length - MAX_NAMED;
  return names.slice(0, MAX_NAMED).join(separator) + (rest > 0 ? ` and ${rest} more` : '');
}

/** JSON itself escapes only the lowest control characters, and a terminal obeys others too. */
export function plainJson(value: unknown): string {
  const escaped = (character: string): string => `\\u${character.charCodeAt(0).toString(16).padStart(4, '0')}`;
  return `${JSON.stringify(value, null, 2).replace(/[\u007f-\u009f\p{Bidi_Control}]/gu, escaped)}\n`;
}

/** Lines with aligned columns. */
export function table(rows: string[][]): string[] {
  const widths: number[] = [];
  for (const row of rows) for (const [i, cell] of row.entries()) widths[i] = Math.max(widths[i] ?? 0, cell.length);
  const lineOf = (row: string[]): string => row.map((cell, i) => cell.padEnd(widths[i] ?? 0)).join('  ');
  return rows.map((row) => lineOf(row).trimEnd());
}
