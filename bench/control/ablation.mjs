// The controller with one mechanism taken out. The product has no switches for that, so a copy of its build is edited.
import { cpSync, mkdtempSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { fileURLToPath, pathToFileURL } from 'node:url';

const DIST = fileURLToPath(new URL('../../dist/', import.meta.url));

/** For each mechanism: its file in controller/strategies, and the constant and value that turn it off. */
export const ABLATIONS = {
  'relearning after a jump': ['kalman', 'JUMP', 'Infinity'],
  'a filter for each delay': ['filter-bank', 'DELAYS_MS', '[0]'],
  'waiting for all likely delays to agree': ['filter-bank', 'RULED_OUT', '0'],
  'draining a backlog': ['saturation', 'DRAIN_DEPTH', '0'],
  'acting on one reading of a slow signal': ['refresh', 'SLOW_MS', 'Infinity'],
  'following the hottest node': ['hot-nodes', 'DOUBTFUL_LEAD', '1e9', 'SURE_LEAD', '2e9'],
  'the proportional term for levels': ['feedback', 'GAIN', '0'],
  'giving up a cut that does not help': ['feedback', 'FLAT', '0'],
};

export async function steerWithout([file, ...constants]) {
  // Beside the original, so that its imports of other folders still hold.
  const copy = mkdtempSync(`${DIST}ablated-`);
  try {
    cpSync(`${DIST}controller`, copy, { recursive: true });
    const path = `${copy}/strategies/${file}.js`;
    let source = readFileSync(path, 'utf8');
    for (let index = 0; index < constants.length; index += 2) {
      const declaration = new RegExp(`const ${constants[index]} = [^;]+;`);
      if (!declaration.test(source)) throw new Error(`${file} has no ${constants[index]}`);
      source = source.replace(declaration, `const ${constants[index]} = ${constants[index + 1]};`);
    }
    writeFileSync(path, source);
    return (await import(pathToFileURL(`${copy}/strategies/steer.js`))).steer;
  } finally {
    rmSync(copy, { recursive: true });
  }
}
