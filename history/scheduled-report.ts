import type { Settings } from '../config/settings.ts';
import type { Context } from './context.ts';
import { Job } from './job.ts';
import type { LeaderJobs } from './leader-jobs.ts';

/** A report that has come due is owed until it is written, because its next time may be a week away. */
export function scheduledReport(
  { database, log }: Context,
  jobs: LeaderJobs,
  report: NonNullable<Settings['report']>,
): { comeDue(): void; writeIfOwed(): Promise<void> } {
  const job = new Job('Writing the scheduled report', log);
  let owed = false;

  async function write(): Promise<void> {
    const { writeReportFile } = await import('./report/file.ts');
    const file = await writeReportFile(database, report, Date.now());
    owed = false;
    log.info({ file }, 'Wrote a report');
  }

  return {
    comeDue() {
      owed = true;
    },
    async writeIfOwed() {
      if (owed) await job.attempt(() => jobs.withTables(write));
    },
  };
}
