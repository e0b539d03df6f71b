import pino, { type Logger } from 'pino';
import { messageOf } from '../config/errors.ts';

const MAX_BUFFERED_BYTES = 1 << 20;

async function destination(): Promise<pino.DestinationStream> {
  if (process.stdout.isTTY) {
    const { default: pretty } = await import('pino-pretty');
    return pretty({ sync: true, singleLine: true, ignore: 'node,pid', translateTime: 'SYS:HH:MM:ss' });
  }
  // A stalled reader or a full disk costs log lines, not decisions.
  return pino.destination({ sync: false, maxLength: MAX_BUFFERED_BYTES }).on('error', () => {});
}

/** JSON lines on standard output, or readable ones when that is a terminal. */
export async function createLog(node: string, level: string): Promise<Logger> {
  return pino(
    {
      level,
      base: { node },
      timestamp: pino.stdTimeFunctions.isoTime,
      formatters: { level: (label) => ({ level: label }) },
      // Drivers hang the failed command on their errors, and it may hold a password.
      serializers: { err: (error) => ({ message: messageOf(error), code: error?.code, stack: error?.stack }) },
    },
    await destination(),
  );
}
