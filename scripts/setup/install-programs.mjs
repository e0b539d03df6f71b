import { createInterface } from 'node:readline/promises';
import { isOnPath } from './programs.mjs';
import { fail, run } from './run.mjs';

const namesOf = (programs) => programs.map(({ name }) => name).join(', ');

/** How this machine installs `missing`; undefined when it has neither apt nor Homebrew. */
function planFor(missing) {
  const packagesOf = (manager) => [...new Set(missing.flatMap((program) => program[manager] ?? []))];
  if (process.platform === 'linux' && isOnPath('apt-get')) {
    const sudo = process.getuid() === 0 ? [] : ['sudo'];
    const packages = packagesOf('apt');
    return {
      shown: [...sudo, 'apt-get install', ...packages].join(' '),
      command: [...sudo, 'sh', 'scripts/setup/apt-install.sh', ...packages],
    };
  }
  const command = ['brew', 'install', ...packagesOf('brew')];
  return isOnPath('brew') && command.length > 2 ? { shown: command.join(' '), command } : undefined;
}

async function confirm(question) {
  const terminal = createInterface({ input: process.stdin, output: process.stdout });
  // Ctrl-C and Ctrl-D reject.
  const answer = await terminal.question(question).catch(() => 'no');
  terminal.close();
  return /^y(es)?$/i.test(answer.trim());
}

function failForMissing(missing) {
  const hints = missing.flatMap(({ otherwise }) => (otherwise ? `  ${otherwise}` : []));
  fail([`Still missing: ${namesOf(missing)}. Install and put on PATH, then run this again.`, ...hints].join('\n'));
}

/** Installs those of `programs` that are missing, but only with consent: a yes on a terminal, `--yes`, or CI=true. */
export async function installPrograms(programs) {
  const missing = programs.filter(({ found }) => !found());
  if (missing.length === 0) return;
  const plan = planFor(missing);
  if (!plan) failForMissing(missing);
  console.log(`Missing: ${namesOf(missing)}.\nThis installs what is missing:\n  ${plan.shown}`);
  // npm keeps `npm test --yes` for itself, and passes it on in the environment.
  const agreed = process.argv.includes('--yes') || [process.env.CI, process.env.npm_config_yes].includes('true');
  if (!agreed && !(process.stdin.isTTY && (await confirm('Install now, with no service left running? [y/N] ')))) {
    fail(`Nothing was installed. Run that command yourself, or add "-- --yes" to this one.`);
  }
  run(...plan.command);
  const left = missing.filter(({ found }) => !found());
  if (left.length > 0) failForMissing(left);
}
