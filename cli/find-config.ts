import { existsSync, readdirSync } from 'node:fs';
import { join, resolve } from 'node:path';
import { HeadgateError } from '../config/errors.ts';

const PROXY_DATA = '.headgate';

/** Where `headgate proxy` writes its own configuration, given a folder name for its address. */
export const proxyConfigIn = (folder: string): string => join(PROXY_DATA, folder, 'headgate.yaml');

function proxyConfigs(): string[] {
  try {
    return readdirSync(PROXY_DATA).map(proxyConfigIn).filter(existsSync);
  } catch {
    return [];
  }
}

/** Returns `file` if it exists. If not, the usual cause is the wrong folder, so the error suggests `init` last. */
export function existing(file: string): string {
  if (existsSync(file)) return file;
  const options = proxyConfigs().map((path) => `--config ${path}`);
  const fixes = [
    'Run this in the folder of your configuration, or name it with --config.',
    ...(options.length > 0 ? [`For the proxy that was started here, add ${options.join(' or ')}.`] : []),
    'If you have none yet, `headgate init` writes one.',
  ];
  throw new HeadgateError('HEADGATE_CONFIG', `Cannot find ${resolve(file)}. ${fixes.join(' ')}`);
}
