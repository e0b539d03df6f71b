// What an idle leader costs with the configuration that `init` writes, and how fast `status` answers. Linux only.
import { readdirSync, readFileSync } from 'node:fs';
import { setTimeout as sleep } from 'node:timers/promises';
import { parseArgs } from 'node:util';
import { parse } from 'yaml';
import { STARTER_CONFIG } from '../../dist/config/starter.js';
import { startDaemon } from '../../test/support/daemon.js';
import { spread } from '../statistics.mjs';

const { values: flags } = parseArgs({
  options: { settle: { type: 'string', default: '30' }, seconds: { type: 'string', default: '60' } },
});

const cpuMs = (pid) =>
  readdirSync(`/proc/${pid}/task`)
    .map((thread) => Number.parseInt(readFileSync(`/proc/${pid}/task/${thread}/schedstat`, 'utf8'), 10) / 1e6)
    .reduce((sum, ms) => sum + ms);
const residentMb = (pid) => (readFileSync(`/proc/${pid}/status`, 'utf8').match(/VmRSS:\s*(\d+)/)[1] * 1024) / 1e6;

const daemon = await startDaemon({ ...parse(STARTER_CONFIG), listen: '127.0.0.1:0' });
const pids = { daemon: daemon.pid, 'private Redis': daemon.logs().find((line) => line.redisPid).redisPid };
await sleep(flags.settle * 1000);
const before = Object.values(pids).map(cpuMs);
await sleep(flags.seconds * 1000);
for (const [i, [name, pid]] of Object.entries(pids).entries()) {
  const percent = (cpuMs(pid) - before[i]) / (flags.seconds * 10);
  console.log(`${name}: ${percent.toFixed(2)}% of a core, ${residentMb(pid).toFixed(0)} MB resident`);
}

const statusMs = [];
for (let run = 0; run < 9; run++) {
  const startedAt = performance.now();
  const { code, stderr } = await daemon.cli('status');
  if (code !== 0) throw new Error(stderr);
  statusMs.push(performance.now() - startedAt);
}
console.log(`headgate status, ms: ${spread(statusMs, 0)}`);
await daemon.stop();
