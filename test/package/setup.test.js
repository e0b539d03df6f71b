// The set-up step of `npm start` and `npm test`, on a PATH that holds only stand-ins for the package manager.
import { spawnSync } from 'node:child_process';
import { existsSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, it } from 'vitest';
import { tempDir } from '../support/process.js';

const setup = new URL('../../scripts/setup/', import.meta.url);

function installRedis({ has = ['apt-get', 'brew'], args = [], env = {}, works = true }) {
  const bin = tempDir();
  const log = join(bin, 'log');
  const installer = `#!/bin/sh\necho "$@" >> ${log}\n${works ? `: > ${bin}/redis-server` : ''}`;
  for (const name of [...has, 'sh', 'sudo']) writeFileSync(join(bin, name), installer, { mode: 0o755 });
  const script = join(bin, 'script.mjs');
  writeFileSync(
    script,
    `import { installPrograms } from '${setup}install-programs.mjs';
     import { REDIS } from '${setup}programs.mjs';
     await installPrograms([REDIS]);`,
  );
  const { status, stdout, stderr } = spawnSync(process.execPath, [script, ...args], { env: { PATH: bin, ...env } });
  return { status, output: `${stdout}${stderr}`, ran: existsSync(log) ? readFileSync(log, 'utf8') : '' };
}

it('says and does nothing when the program is there', () => {
  expect(installRedis({ has: ['apt-get', 'redis-server'] })).toEqual({ status: 0, output: '', ran: '' });
});

it('names the missing program, and installs nothing, when it cannot ask', () => {
  const { status, output, ran } = installRedis({});
  expect([status, ran]).toEqual([1, '']);
  expect(output).toMatch(/Missing: redis-server.*install redis.*--yes/s);
});

it.each([{ args: ['--yes'] }, { env: { CI: 'true' } }, { env: { npm_config_yes: 'true' } }])(
  'installs with %j',
  (consent) => {
    expect(installRedis(consent)).toMatchObject({ status: 0, ran: expect.stringMatching(/install(\.sh)? redis/) });
  },
);

it('uses Homebrew where there is no apt', () => {
  expect(installRedis({ has: ['brew'], args: ['--yes'] })).toMatchObject({ status: 0, ran: 'install redis\n' });
});

it.each([{ has: [] }, { works: false }])('fails, naming the program, with %j', (machine) => {
  const { status, output } = installRedis({ ...machine, args: ['--yes'] });
  expect([status, output]).toEqual([1, expect.stringContaining('Still missing: redis-server')]);
});
