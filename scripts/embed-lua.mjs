// Writes lua/embedded.ts, so that the built package reads no file to run a script.
import { readdirSync, readFileSync, writeFileSync } from 'node:fs';

const folder = new URL('../lua/', import.meta.url);

// Redis keeps and hashes every byte of a script, so comment lines stay behind.
const withoutComments = (source) => source.replace(/^\s*--.*\n/gm, '');

export function embedLua() {
  const files = readdirSync(folder, { recursive: true })
    .filter((path) => path.endsWith('.lua'))
    .sort()
    .map((path) => [path.slice(0, -'.lua'.length), withoutComments(readFileSync(new URL(path, folder), 'utf8'))]);
  const table = JSON.stringify(Object.fromEntries(files), null, 2);
  writeFileSync(new URL('embedded.ts', folder), `export const luaFiles = ${table};\n`);
}
