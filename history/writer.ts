import { randomUUID } from 'node:crypto';
import { existsSync } from 'node:fs';
import type { Leadership } from '../store/control/election.ts';
import { hasLegacyDaemons } from '../store/nodes/legacy.ts';
import { isAheadOf, readMarker } from '../store/persistence/saved-counters.ts';
import { claimWriterLease, NO_WRITER, WRITER_LEASE_MS } from '../store/persistence/writer-lease.ts';
import type { Context } from './context.ts';
import { readVersion } from './sql/migrate.ts';
import { readCreationTime, readState, type State } from './sql/state.ts';

/** The lowest rank wins. A SQLite file in use ranks by the time of its first save, unless it can restore lost counters. */
const RANK = { sharedDatabase: 0, hasLostCounters: 1, unusedFile: 1e15, unreadableFile: 2e15 };

/**
 * Decides whether this daemon writes history. With MySQL the leader does. SQLite files are not shared, so the daemon
 * with the oldest one does, whoever leads, which keeps history in one place.
 */
export class WriterElection {
  readonly #context: Omit<Context, 'throwIfStopped'>;
  readonly #leadership: () => Leadership | undefined;
  readonly #self: { id: string; node: string };
  /** As Redis last gave it. */
  #lease = NO_WRITER;
  #heldUntil = 0;
  #followsLeader: boolean;
  /** Cached between this daemon's terms, when nothing changes the file. */
  #file: { rank: number; counters?: State['counters'] } | undefined;

  constructor(context: Omit<Context, 'throwIfStopped'>, node: string, leadership: () => Leadership | undefined) {
    this.#context = context;
    this.#leadership = leadership;
    this.#self = { id: randomUUID(), node };
    this.#followsLeader = context.database.engine === 'mysql';
  }

  /** Undefined unless this daemon writes. It ends by the local clock, so a daemon that is cut off stops by itself. */
  get term(): number | undefined {
    if (this.#followsLeader) return this.#leadership()?.term;
    const [, , , term] = this.#lease;
    return performance.now() < this.#heldUntil ? Number(term) : undefined;
  }

  get #holder(): string {
    return this.#lease[0];
  }

  /** Call it at least once a second. */
  async campaign(): Promise<void> {
    const { store, database } = this.#context;
    // A daemon of 0.1 writes whenever it leads, and knows no other lease.
    this.#followsLeader = database.engine === 'mysql' || (await hasLegacyDaemons(store));
    if (this.#followsLeader) {
      this.#file = undefined;
      // While a fleet moves to MySQL, this keeps the daemons that are still on SQLite from writing too.
      if (this.#leadership() && database.engine === 'mysql') await this.#claim(RANK.sharedDatabase);
      return;
    }
    const [before, beforeTerm] = [this.#holder, this.term];
    await this.#claim(await this.#rank());
    const [holder, writer] = this.#lease;
    if (holder !== this.#self.id && before === this.#self.id) this.#file = undefined;
    if (holder !== before && holder !== this.#self.id) this.#context.log.info({ writer }, 'Another node keeps history');
    if (this.term !== undefined && beforeTerm === undefined) this.#context.log.info('This node keeps history');
  }

  /** Lets a successor in at once. */
  async resign(): Promise<void> {
    if (this.#holder !== this.#self.id) return;
    this.#heldUntil = 0;
    await claimWriterLease(this.#context.store, { ...this.#self, rank: RANK.unusedFile }, this.#lease, 0);
  }

  async #claim(rank: number): Promise<void> {
    const askedAt = performance.now();
    this.#lease = await claimWriterLease(this.#context.store, { ...this.#self, rank }, this.#lease);
    this.#heldUntil = this.#holder === this.#self.id ? askedAt + WRITER_LEASE_MS : 0;
  }

  async #rank(): Promise<number> {
    const { store } = this.#context;
    // The holder does not wait for its file, which may be busy with a long save.
    if (this.term === undefined) this.#file ??= await this.#readFile().catch(() => undefined);
    const { rank = RANK.unreadableFile, counters } = this.#file ?? {};
    if (rank === RANK.unusedFile && this.term !== undefined) this.#file = { rank: this.term };
    for (const partition of counters ? store.partitions : []) {
      if (counters && isAheadOf(await readMarker(store, partition), counters, partition)) return RANK.hasLostCounters;
    }
    return rank;
  }

  /** A daemon that never writes history never creates or opens a file. */
  async #readFile(): Promise<{ rank: number; counters?: State['counters'] }> {
    const { database } = this.#context;
    if (!existsSync(database.location) || (await readVersion(database)) === 0) return { rank: RANK.unusedFile };
    return {
      rank: (await readCreationTime(database)) ?? RANK.unusedFile,
      counters: await readState(database, 'counters'),
    };
  }
}
