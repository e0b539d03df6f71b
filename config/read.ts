// Readers of single values. Each takes text from a file or a value from code, and returns it or throws a ConfigError.
import { ConfigError, fold, under } from './config-error.ts';
import { suggest } from './suggest.ts';

export function isMapping(raw: unknown): raw is Record<string, unknown> {
  if (typeof raw !== 'object' || raw === null) return false;
  const prototype = Object.getPrototypeOf(raw);
  return prototype === null || Object.getPrototypeOf(prototype) === null;
}

/** The error for a value of the wrong shape. The value of an unset variable is already an error. */
function notA(shape: string, raw: unknown): ConfigError {
  if (raw instanceof ConfigError) return raw;
  if (raw === undefined) return new ConfigError(`missing; add it, with ${shape}`);
  if (raw === null || raw === '') return new ConfigError(`has no value; give ${shape}, or remove the key`);
  if (Array.isArray(raw)) return new ConfigError(`is a list; give ${shape}`);
  return new ConfigError(isMapping(raw) ? `has keys under it; give ${shape}` : `give ${shape}`);
}

/** The text exactly as given. `shape` says what is wanted, for the error. */
export function readExact(raw: unknown, shape = 'some text'): string {
  if (typeof raw === 'string' && raw !== '') return raw;
  if (typeof raw === 'number' || typeof raw === 'boolean') return String(raw);
  throw notA(shape, raw);
}

export function readText(raw: unknown, shape?: string): string {
  const text = readExact(typeof raw === 'string' ? raw.trim() : raw, shape);
  if (/^[“”‘’„].*[“”‘’]$/s.test(text)) throw new ConfigError('is in curly quotes; use straight ones (")');
  if (text.includes('\0')) throw new ConfigError('holds a NUL character; remove it');
  return text;
}

export function readLike(raw: unknown, pattern: RegExp, shape: string): string {
  const text = readText(raw, shape);
  if (!pattern.test(text)) throw new ConfigError(`use ${shape}`);
  return text;
}

export function readName(raw: unknown): string {
  const shape = 'a name of up to 64 ASCII letters, digits, "_", "." and "-" that starts with a letter or digit';
  return readLike(raw, /^[A-Za-z0-9][\w.-]{0,63}$/, shape);
}

const SUPPLIED_ATTRIBUTES = ['ip', 'method', 'path', 'host'];

export function readAttribute(raw: unknown): string {
  const shape = 'an attribute name of up to 64 letters, digits, "_", "." and "-"; write several as [user, ip]';
  const name = readLike(raw, /^[\p{L}\p{M}\p{N}_.-]{1,64}$/u, shape);
  const lower = name.toLowerCase();
  if (lower !== name && SUPPLIED_ATTRIBUTES.includes(lower)) {
    throw new ConfigError(
      `attribute names are case-sensitive, and Headgate supplies "${lower}"; write it in lower case`,
    );
  }
  return name;
}

export function readChoice<const T extends string>(raw: unknown, choices: readonly T[]): T {
  const text = readText(raw, `one of ${choices.join(', ')}`);
  const choice = choices.find((name) => fold(name) === fold(text));
  if (choice === undefined) throw new ConfigError(`not known; ${suggest(text, choices)}`);
  return choice;
}

/** True or false for a word that means one; undefined for anything else. */
export function switchOf(raw: unknown): boolean | undefined {
  if (typeof raw === 'object') return undefined;
  const word = String(raw).trim();
  if (/^(true|yes|y|on|1)$/i.test(word)) return true;
  return /^(false|no|n|off|0)$/i.test(word) ? false : undefined;
}

export function readBoolean(raw: unknown): boolean {
  const on = switchOf(raw);
  if (on === undefined) throw notA('true or false', raw);
  return on;
}

const DECIMAL = /^[-+]?(\d+(\.\d*)?|\.\d+)(e[-+]?\d+)?$/i;
const GROUPED = /^[1-9]\d{0,2}([,_'’\s]\d{3})+$/;

export function readWhole(raw: unknown, min: number, max: number): number {
  const shape = `a whole number from ${min} to ${max.toLocaleString('en-US')}`;
  const text = readText(raw, shape);
  if (/^[1-9]\d{0,2}\.\d{3}$/.test(text) && typeof raw === 'string') {
    throw new ConfigError(`the point could mark thousands or a fraction; write ${shape}, with digits only`);
  }
  const digits = GROUPED.test(text) ? text.replace(/\D/g, '') : text;
  const value = DECIMAL.test(digits) ? Number(digits) : Number.NaN;
  if (!Number.isInteger(value) || value < min || value > max) throw new ConfigError(`use ${shape}`);
  // Adding 0 turns -0 into 0.
  return value + 0;
}

/** A number such as 0.8, or a percentage such as 80%. */
export function readNumber(raw: unknown, fits: (value: number) => boolean, shape: string): number {
  const text = readText(raw, shape);
  const percent = text.endsWith('%');
  const digits = (percent ? text.slice(0, -1).trimEnd() : text).replace(/(?<=\d)_(?=\d)/g, '');
  if (/^\d+,\d+$/.test(digits)) {
    throw new ConfigError('the comma could mark thousands or a fraction; write 1500 or 1.5');
  }
  const number = DECIMAL.test(digits) ? Number(digits) : Number.NaN;
  // Rounding makes 99.9% the same number as 0.999.
  const value = percent ? Number((number / 100).toPrecision(15)) : number;
  if (!Number.isFinite(value) || !fits(value)) throw new ConfigError(`use ${shape}`);
  return value + 0;
}

/** A list; one item may stand alone, and nothing at all is an empty list. */
export function itemsOf(raw: unknown, max: number): unknown[] {
  if (isMapping(raw) && Object.values(raw).every(isMapping)) {
    if (Object.keys(raw).length === 0) throw new ConfigError('is empty; fill it in, or leave it out');
    throw new ConfigError('has keys under it; give a list, starting each item with "- "');
  }
  const items = Array.isArray(raw) ? raw : raw === null || raw === undefined ? [] : [raw];
  if (items.length > max) throw new ConfigError(`has ${items.length} entries; keep to ${max}`);
  return Array.from(items);
}

export function readList<T>(raw: unknown, max: number, read: (item: unknown) => T): T[] {
  return itemsOf(raw, max).map((item, index) => under(Array.isArray(raw) ? [index] : [], () => read(item)));
}

export function entriesOf(raw: unknown, max: number): [string, unknown][] {
  if (raw === null || raw === undefined) return [];
  if (!isMapping(raw)) throw notA('keys and values, with a space after each colon, as in { key: value }', raw);
  const entries = Object.entries(raw).filter(([, value]) => value !== undefined);
  if (entries.length > max) throw new ConfigError(`has ${entries.length} entries; keep to ${max}`);
  return entries;
}

/** Reads a key that the user chose, so that an error points at the key and not at its value. */
export function readKey(key: string, read: (key: string) => string): string {
  try {
    return read(key);
  } catch (error) {
    throw error instanceof ConfigError ? new ConfigError(error.problem, [key], true) : error;
  }
}

function fixForKey(key: string, names: readonly string[]): string {
  if (/^\d+%?$/.test(key)) return 'a comma ends a value inside { }, so write numbers as 1500 or 1.5';
  return /[:=]/.test(key) ? 'write "key: value", with a colon and a space' : suggest(key, names);
}

/** A mapping with fixed keys, given in any letter case. Any other key is an error. */
export function readFields<const K extends string>(raw: unknown, names: readonly K[]): { [key in K]?: unknown } {
  const fields: { [key in K]?: unknown } = {};
  for (const [key, value] of entriesOf(raw, Infinity)) {
    const name = names.find((known) => known === key) ?? names.find((known) => fold(known) === fold(key));
    if (name === undefined) throw new ConfigError(`unknown key; ${fixForKey(key, names)}`, [key], true);
    if (name in fields) throw new ConfigError(`"${name}" is set twice; keep one`, [key], true);
    fields[name] = value;
  }
  return fields;
}
