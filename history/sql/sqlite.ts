import { mkdirSync, writeFileSync } from 'node:fs';
import { dirname } from 'node:path';
import { Worker } from 'node:worker_threads';
import { type Session, STATEMENT_TIMEOUT_MS } from './session.ts';

/** SQLite would create it readable by all; its journals take the same mode. */
function createPrivately(file: string): void {
  mkdirSync(dirname(file), { recursive: true, mode: 0o700 });
  try {
    writeFileSync(file, '', { flag: 'wx', mode: 0o600 });
  } catch (error) {
    if ((error as NodeJS.ErrnoException).code !== 'EEXIST') throw error;
  }
}

/** SQLite's calls block, for locks and for the disk, so they run on a thread of their own. */
export async function openSqlite(file: string): Promise<Session> {
  createPrivately(file);
  const worker = new Worker(new URL('./sqlite-worker.js', import.meta.url), {
    workerData: { file, timeoutMs: STATEMENT_TIMEOUT_MS },
    execArgv: [],
    resourceLimits: { maxYoungGenerationSizeMb: 2 },
  });
  const waiting: { resolve(rows: unknown[]): void; reject(error: Error): void }[] = [];
  let cause = new Error('The SQLite file was closed');
  const exited = new Promise<void>((resolve) => {
    worker.once('exit', () => {
      session.closed = true;
      for (const { reject } of waiting.splice(0)) reject(cause);
      resolve();
    });
  });
  worker.on('error', (error: Error) => {
    cause = error;
  });
  worker.on('message', (reply: unknown[] | string) => {
    const caller = waiting.shift();
    if (typeof reply !== 'string') return caller?.resolve(reply);
    session.closed = true;
    caller?.reject(new Error(reply));
  });
  const session = {
    closed: false,
    query: (sql: string, parameters: readonly unknown[]): Promise<unknown[]> =>
      new Promise((resolve, reject) => {
        if (session.closed) return reject(cause);
        waiting.push({ resolve, reject });
        worker.postMessage({ sql, parameters });
      }),
    close(): Promise<void> {
      session.closed = true;
      worker.postMessage(null);
      return exited;
    },
  };
  return session;
}
