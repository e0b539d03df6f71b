// Writes lua/embedded.ts, so that the built package reads no file to run a script.
import { readdirSync, readFileSync, writeFileSync } from 'node:fs';

const folder = new URL('../lua/', import.meta.url);

// Redis keeps and hashes every byte of a script, so comment lines stay behind.
const withoutComments = (source) => source.replace(/^\s*--.*\n/gm, '');

const LITERAL = /-?[\d.e-]+|'[^'\n]*'/g;
const CONSTANTS = new RegExp(`^local ([A-Z_, ]+) = ((?:(?:${LITERAL.source})(?:, )?)+)\n`, 'gm');

// Redis makes a script's closures anew on every call, and allocates for each variable that one captures.
function withConstantsInlined(source) {
  const values = new Map();
  const rest = source.replace(CONSTANTS, (_, names, literals) => {
    for (const [i, name] of names.split(', ').entries()) values.set(name, `(${literals.match(LITERAL)[i]})`);
    return '';
  });
  return rest.replace(/'[^'\n]*'|(?<![.\w])[A-Z_]+\b(?! =[^=])/g, (word) => values.get(word) ?? word);
}

export function embedLua() {
  const files = readdirSync(folder, { recursive: true })
    .filter((path) => path.endsWith('.lua'))
    .sort()
    .map((path) => [
      path.slice(0, -'.lua'.length),
      withConstantsInlined(withoutComments(readFileSync(new URL(path, folder), 'utf8'))),
    ]);
  const table = JSON.stringify(Object.fromEntries(files), null, 2);
  writeFileSync(new URL('embedded.ts', folder), `export const luaFiles = ${table};\n`);
}
