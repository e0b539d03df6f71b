import { existsSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { fail, root, run } from './run.mjs';

const readJson = (...path) => JSON.parse(readFileSync(join(root, ...path), 'utf8'));

function isInstalled([folder, { version, optional }]) {
  if (folder === '' || optional) return true;
  return existsSync(join(root, folder, 'package.json')) && readJson(folder, 'package.json').version === version;
}

/** Installs the npm packages unless node_modules already matches the lock file. */
export function installDependencies() {
  // An older Node cannot `require` an ES module, and fails in ways that do not say so.
  if (!process.features.require_module) {
    fail(`Headgate needs Node 20.19, 22.12 or later, and this is ${process.version}.`);
  }
  if (Object.entries(readJson('package-lock.json').packages).every(isInstalled)) return;
  console.log('Installing npm packages into node_modules...');
  run(
    'npm',
    'install',
    '--no-save',
    '--include=dev',
    '--ignore-scripts',
    '--no-audit',
    '--no-fund',
    '--loglevel=error',
  );
}
