import { mkdirSync, writeFileSync } from 'node:fs';
import { dirname } from 'node:path';
import { HeadgateError, messageOf } from '../../config/errors.ts';
import { STARTER_CONFIG } from '../../config/starter.ts';
import { print } from '../text.ts';

export function init(file: string): void {
  try {
    mkdirSync(dirname(file), { recursive: true });
    writeFileSync(file, STARTER_CONFIG, { flag: 'wx' });
  } catch (error) {
    const { code, syscall } = error as NodeJS.ErrnoException;
    const cause = code === 'EEXIST' && syscall === 'open' ? 'it exists already' : messageOf(error);
    throw new HeadgateError('HEADGATE_CANNOT_WRITE', `${file} was not written: ${cause}. Name another with --config.`);
  }
  print(`Wrote ${file}. Start the daemon with: headgate run${file === 'headgate.yaml' ? '' : ` --config ${file}`}`);
}
