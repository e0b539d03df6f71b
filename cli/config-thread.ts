// Reads the configuration on a worker thread, so that reloading a large file holds up no decision or control tick.
import { once } from 'node:events';
import { isMainThread, parentPort, Worker, workerData } from 'node:worker_threads';
import { HeadgateError } from '../config/errors.ts';
import type { Settings } from '../config/settings.ts';

export interface LoadedConfig {
  settings: Settings;
  text: string;
}

/** `text` is the file's content, if the caller has read it already. */
export async function loadConfigOnThread(file: string, text?: string): Promise<LoadedConfig> {
  const thread = new Worker(new URL(import.meta.url), { workerData: { file, text }, execArgv: [] });
  try {
    const [loaded] = await once(thread, 'message');
    return loaded;
  } catch (error) {
    // An error loses its class between threads.
    const { code, message } = error as HeadgateError;
    throw code === 'HEADGATE_CONFIG' ? new HeadgateError(code, message) : error;
  }
}

if (!isMainThread) {
  const { loadConfigWithText } = await import('./load-config.ts');
  parentPort?.postMessage(loadConfigWithText(workerData.file, workerData.text));
}
