import { HeadgateError } from '../config/errors.ts';
import type { Once } from '../store/ask.ts';
import { keyOfValue } from '../store/counter-key.ts';

export interface CheckOptions {
  /** A whole number. 0 looks without spending or being counted. Default: 1. */
  cost?: number;
  /** A check that is sent again with the same id is charged once and gets the first answer. */
  id?: string;
  /** How long Redis remembers `id`. Default: ten minutes. */
  keepIdMs?: number;
}

export interface WaitOptions {
  cost?: number;
  /** How long to wait before answering with a refusal. Default: 10,000. */
  timeoutMs?: number;
  signal?: AbortSignal;
}

const DAY_MS = 86_400_000;

function badOption(problem: string): HeadgateError {
  return new HeadgateError('HEADGATE_BAD_OPTION', problem);
}

export function assertOptions(options: unknown): void {
  if (typeof options !== 'object' || options === null)
    throw badOption('Options must be an object such as { cost: 2 }.');
}

export function millisecondsOf(name: string, value: unknown, byDefault: number): number {
  if (value === undefined) return byDefault;
  if (typeof value === 'number' && value >= 0 && value <= DAY_MS) return Math.ceil(value);
  throw badOption(`${name} must be a number of milliseconds from 0 to ${DAY_MS}.`);
}

export function onceOf({ id, keepIdMs }: CheckOptions): Once | undefined {
  if (id === undefined) return undefined;
  if (typeof id !== 'string' || id === '' || id.length > 1024) throw badOption('id must be 1 to 1024 characters.');
  return { id: keyOfValue(id), keepMs: Math.max(1, millisecondsOf('keepIdMs', keepIdMs, 600_000)) };
}

export function signalOf({ signal }: WaitOptions): AbortSignal | undefined {
  if (signal !== undefined && !(signal instanceof AbortSignal)) throw badOption('signal must be an AbortSignal.');
  signal?.throwIfAborted();
  return signal;
}
