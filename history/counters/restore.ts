import { groupBy } from '../../config/collections.ts';
import type { Rule } from '../../config/rule.ts';
import { counterIdOf, hashOf } from '../../store/counters/counter-key.ts';
import type { RuleCounters } from '../../store/counters/rule-counters.ts';
import { listJournals, relist } from '../../store/persistence/journal.ts';
import { earlierFormsOf, unclaimedOf } from '../../store/persistence/ledgers.ts';
import { beginRestore, type LedgerRestore } from '../../store/persistence/saved-counters.ts';
import { digestKeyOf, hashInKey } from '../../store/persistence/secrets/clear-keys.ts';
import type { Context } from '../context.ts';
import type { Database } from '../sql/database.ts';
import { exclusively, readState, type State, writeState } from '../sql/state.ts';
import { readCounterIds, readCounters, readSavedKeys, type StoredCounter } from './rows.ts';

/** A Redis that has just started lacks the script, so every call that is in flight is sent again with all its text. */
const CALLS_AT_ONCE = 50;

interface Pass {
  ledger: RuleCounters;
  restores: LedgerRestore[];
  /** Set when these counters are under secret keys in clear: the rule that counts them by digest. */
  movedTo: Rule | undefined;
}

/** Leaves out the clear keys whose spending is saved under their digest already, or as unclaimed. */
async function notMoved(database: Database, page: StoredCounter[], from: Rule, to: Rule): Promise<StoredCounter[]> {
  const keys = page.map(({ key }) => digestKeyOf(to, `${key}`, from) ?? (hashInKey(`${key}`) as string));
  const moved = await readSavedKeys(database, [counterIdOf(to), counterIdOf(unclaimedOf(to))], keys);
  return page.filter((_, i) => !moved.has(keys[i] as string));
}

/** One pass over the rows serves every partition, however many there were when they were saved. */
async function restoreRows(
  { store, database, throwIfStopped }: Context,
  { ledger, restores, movedTo }: Pass,
  exhausted: boolean,
) {
  const nowMs = await store.now();
  let count = 0;
  const merge = async (page: StoredCounter[]): Promise<unknown> => {
    const candidates = movedTo ? await notMoved(database, page, ledger.rule, movedTo) : page;
    const live = candidates.filter(({ expiresAtMs, shard }) => expiresAtMs >= nowMs && shard < ledger.shards.length);
    const byPartition = groupBy(live, ({ key, shard }) => ledger.partitionOf(hashOf(key.toString()), shard));
    const merging = restores.map((restore) => {
      const wanted = byPartition
        .get(restore.partition)
        ?.filter(({ key, serial }) => restore.wants(key, serial, exhausted));
      count += wanted?.length ?? 0;
      return restore.merge(wanted ?? [], exhausted);
    });
    return Promise.all(merging);
  };

  // SQL reads the next page while Redis merges the last.
  const pages = readCounters(database, ledger.id, exhausted);
  for (let page = await pages.next(); !page.done; ) {
    throwIfStopped();
    [page] = await Promise.all([pages.next(), merge(page.value)]);
  }
  return count;
}

/** Records that the database lacks counters of these partitions until it has copied them all. */
function markIncomplete(database: Database, partitions: number[]): Promise<void> {
  return exclusively(database, async (transaction) => {
    const state = (await readState(transaction, 'counters')) as State['counters'];
    const serials = Object.fromEntries(partitions.map((partition) => [partition, state.serials[partition] ?? 0]));
    await writeState(transaction, 'counters', { ...state, incomplete: { ...serials, ...state.incomplete } });
  });
}

/**
 * Restores the saved counters that these partitions lack, the exhausted ones first, and marks them `ready`. If a
 * partition was last saved in another database, all its counters are added to the journal, so that the next save copies
 * them to this one. When that is so for every partition, resolves to the lowest serial that those copies can get.
 */
export async function restorePartitions(
  context: Context,
  partitions: number[],
  { ledgers, ready }: { ledgers: RuleCounters[]; ready: string },
  state: State['counters'],
): Promise<number | undefined> {
  const { store, database, log, throwIfStopped } = context;
  const startedAt = performance.now();
  const begun = await Promise.all(partitions.map((partition) => beginRestore(store, partition, state)));
  const saved = await readCounterIds(database);
  // A rule comes before its earlier forms, so the first move of each is to the rule in force.
  const moves = ledgers.flatMap(({ rule }) => earlierFormsOf(rule).map((from) => [counterIdOf(from), rule] as const));
  const passes = ledgers.map((ledger): Pass => {
    const restores = begun.flatMap(({ restoreOf }) => restoreOf(ledger) ?? []);
    return { ledger, restores, movedTo: moves.find(([id]) => id === ledger.id)?.[1] };
  });

  let counters = 0;
  for (const exhausted of [true, false]) {
    for (const pass of passes) {
      if (pass.restores.length > 0 && saved.has(pass.ledger.id))
        counters += await restoreRows(context, pass, exhausted);
    }
  }
  const unfinished = passes.flatMap(({ restores }) => restores);
  while (unfinished.length > 0) await Promise.all(unfinished.splice(0, CALLS_AT_ONCE).map((each) => each.finish()));

  const foreign = begun.filter((each) => each.foreign);
  if (foreign.length > 0) {
    log.info('Counters were last saved in another database; saving all of them here');
    await markIncomplete(
      database,
      foreign.map(({ partition }) => partition),
    );
  }
  for (const { partition } of foreign) {
    for (const journal of await listJournals(store, partition, ledgers)) {
      for await (const _ of relist(store, partition, journal)) throwIfStopped();
    }
  }
  await Promise.all(begun.map(({ finish }) => finish(ready, ledgers)));
  if (counters > 0)
    log.info({ counters, ms: Math.round(performance.now() - startedAt) }, 'Restored saved counters to Redis');
  return foreign.length === store.partitions.length ? Math.min(...foreign.map(({ serial }) => serial)) + 1 : undefined;
}
