// `npm start` and `npm run demo`: install what is missing, build, and become the daemon or the demo.
import { existsSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { installDependencies } from './setup/dependencies.mjs';
import { installPrograms } from './setup/install-programs.mjs';
import { REDIS } from './setup/programs.mjs';
import { root, run } from './setup/run.mjs';

const CLI = 'dist/cli/main.js';
const FILE = 'headgate.yaml';
const [command, ...options] = process.argv.slice(2).filter((argument) => argument !== '--yes');

async function prepareDaemon() {
  const { STARTER_CONFIG } = await import('../dist/config/starter.js');
  const { loadSettings } = await import('../dist/config/load.js');
  if (!existsSync(FILE)) writeFileSync(FILE, STARTER_CONFIG);
  let settings;
  try {
    settings = loadSettings(FILE, process.env);
  } catch {
    // The daemon reports the mistake.
    return;
  }
  if (settings.privateRedis) await installPrograms([REDIS]);
  console.log(
    `Starting Headgate with the rules in ${FILE}. Ctrl-C stops it; \`npm run demo\` shows it under overload.`,
  );
}

process.chdir(root);
installDependencies();
run(process.execPath, 'scripts/build.mjs');
if (command === 'demo') await installPrograms([REDIS]);
else if (!options.some((option) => /^(--config|-c|--help|-h)/.test(option))) await prepareDaemon();

// The command runs in this process, so that signals and the exit code need no relay.
process.argv = [process.execPath, join(root, CLI), command, ...options];
await import(`../${CLI}`);
