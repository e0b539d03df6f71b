#!/usr/bin/env node
import { CommanderError } from 'commander';
import { HeadgateError, messageOf } from '../config/errors.ts';
import { plain } from '../config/terminal-text.ts';
import { createProgram } from './program.ts';

const FAILED = 1;
const BAD_USAGE = 2;

function exitCodeOf(error: unknown): number {
  if (error instanceof CommanderError) return error.exitCode === 0 ? 0 : BAD_USAGE;
  const code = error instanceof HeadgateError ? error.code : undefined;
  const lines = messageOf(error).split('\n').map(plain).join('\n');
  console.error(`error: ${lines}${code ? ` (${code})` : ''}`);
  return code === 'HEADGATE_CONFIG' || code === 'HEADGATE_USAGE' ? BAD_USAGE : FAILED;
}

// `headgate status | head` closes the pipe early.
process.stdout.on('error', (error: NodeJS.ErrnoException) => process.exit(error.code === 'EPIPE' ? 0 : FAILED));

try {
  await createProgram().parseAsync();
} catch (error) {
  process.exitCode = exitCodeOf(error);
}
