import { HOUR_MS, MINUTE_MS } from '../config/duration.ts';
import type { Settings } from '../config/settings.ts';
import { appendToBacklog } from '../store/persistence/backlog.ts';
import type { Context } from './context.ts';
import { dropExpiredCounters } from './counters/rows.ts';
import { CounterSync } from './counters/sync.ts';
import { Job } from './job.ts';
import { restoreLearned, saveLearned } from './learned.ts';
import { dropLightKeys, dropOldHistory } from './retention.ts';
import { migrate } from './sql/migrate.ts';
import { readCreationTime, writeState } from './sql/state.ts';
import { saveBacklog } from './usage/save.ts';
import { takeSnapshot } from './usage/snapshot.ts';

export interface Health {
  /** Snapshots that wait for SQL. */
  backlog: number;
  /** Snapshots that a full backlog has dropped since this daemon started. */
  dropped: number;
  /** The age of the oldest change that may be unsaved. */
  lagMs: number;
}

/** Timer jitter: a tick that comes slightly early must not delay a job by a whole tick. */
const TICK_SLACK = 0.25;

/** The background jobs of the daemon that writes history. Each job fails and retries alone; only the snapshot needs no SQL. */
export class WriterJobs {
  readonly #context: Context;
  readonly #persist: Settings['persist'];
  readonly #counters: CounterSync;
  readonly #jobs: Record<'snapshot' | 'usage' | 'counters' | 'retention', Job>;
  /** When each kind of work that has succeeded last began, by `performance.now()`. */
  readonly #done = new Map<string, number>();
  #term: number | undefined;
  #termBeganAt = 0;
  #migrated: Promise<void> | undefined;
  #learnedRestored: { term: number | undefined; trustedFromMs: number } | undefined;
  #keysTrimmedAtMs = 0;
  #backlog = 0;
  #dropped = 0;

  constructor(context: Context, persist: Settings['persist']) {
    const { log } = context;
    this.#context = context;
    this.#persist = persist;
    this.#counters = new CounterSync(context);
    this.#jobs = {
      snapshot: new Job('Reading usage for history', log),
      usage: new Job('Saving history', log),
      counters: new Job('Saving and restoring counters', log),
      retention: new Job('Dropping old history', log),
    };
  }

  health(term: number): Health {
    const savedAt = Math.min(...['usage', 'counters'].map((name) => this.#done.get(name) ?? 0));
    const lagMs = term !== this.#term ? 0 : performance.now() - Math.max(savedAt, this.#termBeganAt);
    return { backlog: this.#backlog, dropped: this.#dropped, lagMs };
  }

  /** Starts whatever is due. Call it at least once a second during a term. */
  async tick(term: number): Promise<void> {
    if (term !== this.#term) {
      this.#term = term;
      this.#termBeganAt = performance.now();
      this.#counters.invalidate();
      for (const job of Object.values(this.#jobs)) job.skipBackoff();
    }
    await Promise.all([this.#keepCounters(), this.#keepUsage()]);
    void this.#jobs.retention.attempt(() => this.#applyRetention());
  }

  /** Saves all that has happened up to now, without waiting for its time or for a retry. */
  async flush(): Promise<void> {
    const makeDue = async (name: 'snapshot' | 'usage' | 'counters'): Promise<void> => {
      await this.#jobs[name].idle;
      this.#jobs[name].skipBackoff();
      this.#done.delete(name);
    };
    await makeDue('snapshot');
    await this.#takeSnapshot();
    await Promise.all([
      makeDue('counters').then(() => this.#keepCounters()),
      makeDue('usage').then(() => this.#saveUsage()),
    ]);
  }

  /** Runs `work` on tables that are up to date. A failure may mean another database, so they are then checked again. */
  async withTables(work: () => Promise<void>): Promise<void> {
    try {
      this.#migrated ??= this.#prepareTables();
      await this.#migrated;
      await work();
    } catch (error) {
      this.#migrated = undefined;
      throw error;
    }
  }

  async #prepareTables(): Promise<void> {
    const { database } = this.#context;
    await migrate(database);
    await writeState(database, 'bornMs', (await readCreationTime(database)) ?? this.#term ?? 0);
  }

  #isDue(name: string, everyMs: number): boolean {
    const slackMs = Math.min(everyMs, 1000) * TICK_SLACK;
    return performance.now() - (this.#done.get(name) ?? Number.NEGATIVE_INFINITY) >= everyMs - slackMs;
  }

  async #timed(name: string, work: () => Promise<void>): Promise<void> {
    const beganAt = performance.now();
    await work();
    this.#done.set(name, beganAt);
  }

  #keepCounters(): Promise<void> {
    return this.#jobs.counters.attempt(() => {
      const due = this.#isDue('counters', this.#persist.everyMs);
      const sync = (): Promise<void> => this.withTables(() => this.#counters.sync(due));
      return due ? this.#timed('counters', sync) : sync();
    });
  }

  async #keepUsage(): Promise<void> {
    if (this.#isDue('snapshot', this.#persist.everyMs)) await this.#takeSnapshot();
    if (this.#backlog > 0 || this.#learnedRestored?.term !== this.#term) await this.#saveUsage();
  }

  #takeSnapshot(): Promise<void> {
    const { store } = this.#context;
    return this.#jobs.snapshot.attempt(() =>
      this.#timed('snapshot', async () => {
        const { length, dropped } = await appendToBacklog(store, JSON.stringify(await takeSnapshot(store)));
        this.#backlog = length;
        this.#dropped += dropped;
      }),
    );
  }

  #saveUsage(): Promise<void> {
    const save = async (): Promise<void> => {
      const term = this.#term;
      if (!this.#learnedRestored || this.#learnedRestored.term !== term) {
        this.#learnedRestored = { term, trustedFromMs: await restoreLearned(this.#context) };
      }
      await saveLearned(this.#context, this.#learnedRestored.trustedFromMs);
      await saveBacklog(this.#context, this.#persist.everyMs, (left) => {
        this.#backlog = left;
      });
    };
    return this.#jobs.usage.attempt(() => this.#timed('usage', () => this.withTables(save)));
  }

  async #applyRetention(): Promise<void> {
    const { store, database, throwIfStopped } = this.#context;
    // A backlog means that SQL is failing or behind.
    if (!this.#isDue('retention', MINUTE_MS) || this.#backlog > 0) return;
    await this.#timed('retention', () =>
      this.withTables(async () => {
        const nowMs = await store.now();
        await dropLightKeys(database, this.#keysTrimmedAtMs - MINUTE_MS);
        this.#keysTrimmedAtMs = nowMs;
        await dropOldHistory(this.#context, nowMs, this.#persist.keepMs);
        if (!this.#isDue('sweep', HOUR_MS)) return;
        await this.#timed('sweep', async () => {
          for await (const _ of dropExpiredCounters(database, nowMs)) throwIfStopped();
        });
      }),
    );
  }
}
