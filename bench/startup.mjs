// What Headgate costs before and between requests: importing the library, `status`, and reading signals.
import { execFileSync } from 'node:child_process';
import { setTimeout as sleep } from 'node:timers/promises';
import { parseArgs } from 'node:util';
import { createSignals } from '../dist/agent/signals/signals.js';
import { CONTROL_PERIOD_MS } from '../dist/config/settings.js';
import { startDaemon } from '../test/support/daemon.js';

const { values } = parseArgs({ options: { runs: { type: 'string', default: '21' } } });
const runs = Number(values.runs);
const cwd = new URL('..', import.meta.url);

const node = (...args) => execFileSync(process.execPath, args, { cwd, encoding: 'utf8' });

/** Times the import inside a new process, which leaves Node's own start out of it. */
function importMs(name) {
  const code = `const start = performance.now(); await import('${name}'); console.log(performance.now() - start);`;
  return Number(node('--input-type=module', '--eval', code));
}

function wallMs(...args) {
  const start = performance.now();
  node(...args);
  return performance.now() - start;
}

/** The median of each measure, with their runs interleaved. */
function medians(...measures) {
  const rounds = Array.from({ length: runs }, () => measures.map((measure) => measure()));
  return measures.map((_, index) => rounds.map((round) => round[index]).sort((a, b) => a - b)[runs >> 1]);
}

async function signalsPercentOfCore() {
  const signals = createSignals({});
  await signals.read();
  await sleep(2 * CONTROL_PERIOD_MS);
  const before = process.cpuUsage();
  for (let run = 0; run < runs; run++) await sleep(CONTROL_PERIOD_MS).then(signals.read);
  const { user, system } = process.cpuUsage(before);
  signals.close();
  return (100 * (user + system)) / 1000 / (runs * CONTROL_PERIOD_MS);
}

const show = (what, figure) => console.log(`${what.padEnd(34)}${figure}`);

const [ioredis, library, express] = medians(
  ...['ioredis', 'headgate', 'headgate/express'].map((name) => () => importMs(name)),
);
show('import ioredis', `${ioredis.toFixed(0)} ms`);
show('import headgate', `${library.toFixed(0)} ms, ${(library - ioredis).toFixed(0)} ms more (target: under 50)`);
show('import headgate/express', `${express.toFixed(0)} ms, ${(express - ioredis).toFixed(0)} ms more`);

const daemon = await startDaemon({ rules: [{ name: 'service', limit: 1000, window: '1s', adaptive: true }] });
const [bare, status] = medians(
  () => wallMs('--eval', '0'),
  () => wallMs('dist/cli/main.js', 'status', '--config', daemon.file),
);
await daemon.stop();
show('node, doing nothing', `${bare.toFixed(0)} ms`);
show('headgate status', `${status.toFixed(0)} ms (target: under 500)`);

show('built-in signals, twice a second', `${(await signalsPercentOfCore()).toFixed(2)}% of a core`);
