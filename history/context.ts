import type { Logger } from 'pino';
import type { Store } from '../store/client/store.ts';
import type { Database } from './sql/database.ts';

/** The dependencies of history's background jobs. */
export interface Context {
  store: Store;
  database: Database;
  log: Logger;
  /** Throws when this daemon is no longer the writer, or must stop. Long jobs call it between steps, only to end early. */
  throwIfStopped(): void;
}
