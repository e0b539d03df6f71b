import type { RuleCounters } from '../../store/counters/rule-counters.ts';
import { type Journal, JournalReading, listJournals } from '../../store/persistence/journal.ts';
import type { Context } from '../context.ts';
import type { Database } from '../sql/database.ts';
import { exclusively, readState, type State, writeState } from '../sql/state.ts';
import { writeCounters } from './rows.ts';

// Larger transactions write each page of the table fewer times; smaller ones hold the lock for less long.
const COUNTERS_PER_TRANSACTION = 40_000;
const BYTES_PER_TRANSACTION = 8 << 20;

/** Writes from the front of `journals` until the transaction is full. */
async function copy(
  transaction: Database,
  reading: JournalReading,
  journals: Journal[],
  throwIfStopped: () => void,
): Promise<void> {
  let [count, bytes] = [0, 0];
  let writing: Promise<void> | undefined;
  for (const journal of journals) {
    while (reading.entriesRead(journal) < journal.entries) {
      const full = count >= COUNTERS_PER_TRANSACTION || bytes >= BYTES_PER_TRANSACTION;
      const before = reading.entriesRead(journal);
      // Redis reads the next page while SQL writes the last, which must end before the transaction does.
      const [{ counters, expiresAtMs }] = await Promise.all([reading.read(journal), writing]).finally(() => writing);
      throwIfStopped();
      writing = writeCounters(transaction, journal.ledger.id, counters, reading.serial, expiresAtMs);
      count += counters.length;
      for (const { state } of counters) bytes += state.length;
      // Only whole entries are acknowledged, so at least one must be finished.
      if (full && reading.entriesRead(journal) > before) return writing;
    }
  }
  return writing;
}

/**
 * Saves the counters of a partition that have changed by now; later changes wait for the next call. Saving a counter
 * twice does no harm, so journals are acknowledged only after the commit. Calls `onCommit` with each new state.
 */
export async function savePartition(
  { store, database, throwIfStopped }: Context,
  partition: number,
  ledgers: RuleCounters[],
  onCommit: (state: State['counters']) => void,
): Promise<void> {
  let journals = await listJournals(store, partition, ledgers);
  for (;;) {
    journals = journals.filter(({ entries }) => entries > 0);
    if (journals.length === 0) return;
    throwIfStopped();
    const { reading, state } = await exclusively(database, async (transaction) => {
      const before = await readState(transaction, 'counters');
      const { databaseId = '', serials = {} } = before ?? {};
      const reading = await JournalReading.begin(store, partition, databaseId, serials[partition] ?? 0);
      await copy(transaction, reading, journals, throwIfStopped);
      const state = { ...before, databaseId, serials: { ...serials, [partition]: reading.serial } };
      await writeState(transaction, 'counters', state);
      return { reading, state };
    });
    onCommit(state);
    await reading.acknowledge();
    for (const journal of journals) journal.entries -= reading.entriesRead(journal);
  }
}
