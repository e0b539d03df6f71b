import { schedule } from 'node-cron';
import type { Logger } from 'pino';
import { SECOND_MS } from '../config/duration.ts';
import type { Settings } from '../config/settings.ts';
import type { Store } from '../store/client/store.ts';
import { withTimeout } from '../store/client/timeout.ts';
import type { Leadership } from '../store/control/election.ts';
import { Interrupted, Job } from './job.ts';
import { type Database, openDatabase } from './sql/database.ts';
import { WriterElection } from './writer.ts';
import { type Health, WriterJobs } from './writer-jobs.ts';

const FIRST_RESTORE_MS = 1500;
/** The last save is given up after this long without progress. */
const STALLED_MS = 5000;
/** node-cron skips a run that starts later than this. */
const LATE_RUN_MS = 60_000;

/** Resolves to the path of the file that it wrote. */
export type WriteReport = (database: Database) => Promise<string>;

export interface HistoryOptions {
  settings: Settings;
  store: Store;
  log: Logger;
  leadership(): Leadership | undefined;
  /** Called at the times of `report.cron`. */
  writeReport?: WriteReport;
}

export interface History {
  /** The first `restore`. */
  first: Promise<void>;
  /** Resolves when a daemon that writes history has restored what Redis lacks, or has tried for a moment. */
  restore(): Promise<void>;
  /** Undefined unless this daemon writes history. */
  health(): Health | undefined;
  /** The writer first saves all that is unsaved. Calls `onProgress` every few seconds while that goes on. */
  stop(onProgress?: () => void): Promise<void>;
}

/** Saves, restores, applies retention and writes reports while this daemon is the writer. Failures are retried. */
export function startHistory({ settings, store, log, leadership, writeReport }: HistoryOptions): History {
  const database = openDatabase(settings);
  const jobLog = log.child({ database: database.location });
  const writer = new WriterElection({ store, database, log: jobLog }, settings.node, leadership);
  const election = new Job('Electing the writer of history', jobLog);
  let [stopping, closed] = [false, false];
  let steps = 0;
  function throwIfStopped(): void {
    steps++;
    if (closed || writer.term === undefined) throw new Interrupted();
  }
  const jobs = new WriterJobs({ store, database, log: jobLog, throwIfStopped }, settings.persist);

  // A report stays due, and is retried, until it is written: the next scheduled one may be a week away.
  const reportJob = new Job('Writing the scheduled report', jobLog);
  let reportDue = false;
  async function report(): Promise<void> {
    const file = await writeReport?.(database);
    reportDue = false;
    jobLog.info({ file }, 'Wrote a report');
  }

  async function tick(): Promise<void> {
    if (closed || store.redis.status !== 'ready') return;
    // The lease is renewed through the last save too, and no backoff may let it lapse.
    election.skipBackoff();
    await election.attempt(() => writer.campaign());
    const { term } = writer;
    if (stopping || term === undefined) return;
    if (reportDue && writeReport) void reportJob.attempt(() => jobs.withTables(report));
    await jobs.tick(term);
  }

  // A timer runs on the monotonic clock. node-cron follows the wall clock, and stands still while that steps back.
  const timer = setInterval(tick, SECOND_MS / Math.ceil(SECOND_MS / settings.persist.everyMs));
  store.redis.on('ready', tick);
  const cron = { missedExecutionTolerance: LATE_RUN_MS, suppressMissedWarning: true };
  const task = settings.report && schedule(settings.report.cron, () => (reportDue ||= !!writer.term), cron);
  const restore = (): Promise<void> => withTimeout(FIRST_RESTORE_MS, tick());

  async function flush(onProgress?: () => void): Promise<void> {
    const flushed = jobs.flush().then(() => true);
    for (let before = steps; !(await withTimeout(STALLED_MS, flushed)); before = steps) {
      // The private Redis carries the rest to the next start in its dump, which is far quicker to write than SQL.
      if (settings.privateRedis) return;
      if (steps === before) return jobLog.warn('The database is not answering; what is unsaved waits in Redis');
      jobLog.info('Still saving counters');
      onProgress?.();
    }
  }

  return {
    first: restore(),
    restore,
    health() {
      const { term } = writer;
      return term === undefined ? undefined : jobs.health(term);
    },
    async stop(onProgress) {
      stopping = true;
      await task?.destroy();
      if (writer.term !== undefined) await flush(onProgress);
      closed = true;
      clearInterval(timer);
      // Closing the database fails any job that is still running; that is expected.
      jobLog.level = 'silent';
      await database.sql.destroy();
      await election.idle.then(() => writer.resign()).catch(() => {});
    },
  };
}
