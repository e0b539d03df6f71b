// `npm start` and `npm run demo`: install what is missing, build, and become the daemon or the demo.
import { existsSync } from 'node:fs';
import { join } from 'node:path';
import { installDependencies } from './setup/dependencies.mjs';
import { installPrograms } from './setup/install-programs.mjs';
import { REDIS } from './setup/programs.mjs';
import { root, run } from './setup/run.mjs';

const CLI = 'dist/cli/main.js';
const [command, ...options] = process.argv.slice(2).filter((argument) => argument !== '--yes');

function nextSteps({ listen, token }, formatAddress) {
  const url = 'port' in listen && !token && `http://${formatAddress(listen)}`;
  return [
    '',
    'Starting Headgate; Ctrl-C stops it. In another terminal, try:',
    `  node ${CLI} check user=alice    decide a request`,
    `  node ${CLI} status              live limits, and why`,
    '  npm run demo                              watch it protect a service through an overload',
    ...(url ? [`  curl ${url}/v1/check --json '{"attributes": {"user": "alice"}}'`] : []),
    ...(url ? [`The live page is at ${url}/.`] : []),
    'The rules are in headgate.yaml.',
    '',
  ].join('\n');
}

/** Undefined when the file has a mistake, which the daemon then reports. */
async function ownSettings() {
  if (!existsSync('headgate.yaml')) run(process.execPath, CLI, 'init');
  const { loadSettings } = await import('../dist/config/load.js');
  try {
    return loadSettings('headgate.yaml', process.env);
  } catch {
    return undefined;
  }
}

process.chdir(root);
installDependencies();
run(process.execPath, 'scripts/build.mjs');
const settings = command === 'run' && options.length === 0 ? await ownSettings() : undefined;
if (command === 'demo' || settings?.privateRedis) await installPrograms([REDIS]);
if (settings) console.log(nextSteps(settings, (await import('../dist/config/address.js')).formatAddress));

// The command runs in this process, so that signals and the exit code need no relay.
process.argv = [process.execPath, join(root, CLI), command, ...options];
await import(`../${CLI}`);
