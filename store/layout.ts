// Binary records that both Lua and TypeScript read. A layout names each field once, and both sides find it by that name.

/** For each type: its code for Lua's `struct` library, and its size. `text` is up to 255 bytes after their count. */
const TYPES = {
  u8: ['B', 1],
  u16: ['H', 2],
  u24: ['I3', 3],
  u32: ['I4', 4],
  u40: ['I5', 5],
  u48: ['I6', 6],
  f64: ['d', 8],
  bytes8: ['c8', 8],
  bytes11: ['c11', 11],
  text: ['Bc0', 1],
} as const;

type Type = keyof typeof TYPES;

export type Values<Fields extends Record<string, Type>> = {
  [Name in keyof Fields]: Fields[Name] extends 'text' | `bytes${number}` ? string : number;
};

export class Layout<const Fields extends Record<string, Type>> {
  readonly names: (keyof Fields & string)[];
  /** For Lua's `struct.pack` and `struct.unpack`. */
  readonly format: string;
  /** The size when every text is empty. */
  readonly bytes: number = 0;
  /** Each field's offset. Texts come last, because what follows one has no fixed offset. */
  readonly at: Record<keyof Fields, number>;
  readonly #fields: Fields;

  /** `order` is for Lua alone: `encode` and `decode` are little-endian. */
  constructor(fields: Fields, order: '<' | '>' = '<') {
    this.#fields = fields;
    this.names = Object.keys(fields);
    this.format = order;
    const offsets: [string, number][] = [];
    for (const [name, type] of Object.entries(fields)) {
      offsets.push([name, this.bytes]);
      this.format += TYPES[type][0];
      this.bytes += TYPES[type][1];
    }
    this.at = Object.fromEntries(offsets) as Record<keyof Fields, number>;
  }

  /** The fields from number `wanted` on, or from the first text if that comes sooner: where they start, and their format. */
  tailFrom(wanted: number): { first: number; offset: number; format: string } {
    const types = Object.values(this.#fields);
    const first = types.findIndex((type, i) => i === wanted || type === 'text');
    const codes = types.slice(first).map((type) => TYPES[type][0]);
    return { first, offset: this.at[this.names[first] as string] as number, format: this.format[0] + codes.join('') };
  }

  /** A field that is not given is 0 or empty. */
  encode(values: Partial<Values<Fields>>): Buffer {
    const parts = Object.entries(this.#fields).map(([name, type]) => {
      const [value, part] = [values[name], Buffer.alloc(TYPES[type][1])];
      if (typeof value === 'string') return Buffer.concat([Buffer.of(Buffer.byteLength(value)), Buffer.from(value)]);
      if (type === 'f64') part.writeDoubleLE(value ?? 0);
      else if (value) part.writeUIntLE(value, 0, part.length);
      return part;
    });
    return Buffer.concat(parts);
  }

  /** For a layout with no `text`. */
  decode(bytes: Buffer): Values<Fields> {
    const entries = Object.entries(this.#fields).map(([name, type]) => {
      const [at, size] = [this.at[name] as number, TYPES[type][1]];
      if (type.startsWith('bytes')) return [name, bytes.toString('latin1', at, at + size)];
      return [name, type === 'f64' ? bytes.readDoubleLE(at) : bytes.readUIntLE(at, size)];
    });
    return Object.fromEntries(entries);
  }
}
