import { execFile } from 'node:child_process';
import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { promisify } from 'node:util';
import { tempDir } from '../../test/support/process.js';

export const LIMIT = 1e9;
export const RULE = { name: 'client', per: ['ip'], algorithm: 'fixed-window', limit: LIMIT, window: '1m' };

/** Requests a second that wrk gets from a port, as `clients` addresses in turn. Throws if any request fails. */
export async function measure(port, { check, clients, connections, seconds }) {
  const format = check
    ? `wrk.format('POST', '/v1/check', { ['Content-Type'] = 'application/json' }, '{"attributes":{"ip":"' .. ip .. '"},"cost":1}')`
    : `wrk.format('GET', '/', { ['X-Forwarded-For'] = ip })`;
  const script = join(tempDir(), 'clients.lua');
  writeFileSync(
    script,
    `local requests, sent = {}, 0
    function init()
      for n = 1, ${clients} do
        local ip = string.format('10.%d.%d.%d', math.floor(n / 65536), math.floor(n / 256) % 256, n % 256)
        requests[n] = ${format}
      end
    end
    function request()
      sent = sent % #requests + 1
      return requests[sent]
    end`,
  );
  const args = [
    '-t1',
    `-c${connections}`,
    `-d${seconds}s`,
    '--timeout',
    '10s',
    '-s',
    script,
    `http://127.0.0.1:${port}`,
  ];
  const { stdout } = await promisify(execFile)('wrk', args);
  if (/Non-2xx|Socket errors/.test(stdout)) throw new Error(`Some requests failed:\n${stdout}`);
  return Number(/Requests\/sec:\s+([\d.]+)/.exec(stdout)[1]);
}
