import { randomUUID } from 'node:crypto';
import { ALGORITHMS, type Rule } from '../../config/rule.ts';
import { counterIdOf } from '../../store/counters/counter-key.ts';
import { isSaved, RuleCounters } from '../../store/counters/rule-counters.ts';
import { earlierFormsOf, variantsOf, withAuxiliaries } from '../../store/persistence/ledgers.ts';
import { type Pins, pinOf } from '../../store/persistence/pins.ts';
import { forgetResets, timeAfterResets } from '../../store/persistence/resets.ts';
import { type Marker, readMarker } from '../../store/persistence/saved-counters.ts';
import { moveClearCounters } from '../../store/persistence/secrets/move.ts';
import { type PublishedPolicy, readPolicy } from '../../store/rules/policy.ts';
import type { Context } from '../context.ts';
import { eraseDeletedRows, redactHeavyKeys } from '../secrets.ts';
import { exclusively, readState, type State, writeState } from '../sql/state.ts';
import { keepPins } from './pins.ts';
import { restorePartitions } from './restore.ts';
import { dropCounters, readCounterIds } from './rows.ts';
import { savePartition } from './save.ts';

/**
 * Restores counters and pins from SQL to Redis, and saves them back. Its fields are only caches, since
 * each Redis script checks that its step is still valid.
 */
export class CounterSync {
  readonly #context: Context;
  #published: PublishedPolicy | undefined;
  #rules: Rule[] = [];
  #ledgers: RuleCounters[] = [];
  #state: State['counters'] | undefined;
  #pins: Pins | undefined;

  constructor(context: Context) {
    this.#context = context;
  }

  /** Drops the cached SQL state. Call it when another daemon may have saved. */
  invalidate(): void {
    this.#state = undefined;
    this.#pins = undefined;
  }

  /** Restores what Redis has lost. Then saves what changed: everywhere if `due`, else only where a command waits. */
  async sync(due: boolean): Promise<void> {
    try {
      await this.#sync(due);
    } catch (error) {
      this.invalidate();
      throw error;
    }
  }

  async #sync(due: boolean): Promise<void> {
    const { store } = this.#context;
    const version = await this.#readRules();
    if (version === undefined) return;
    const markers = await this.#readMarkers();
    const waitingBeforeMs = markers.some(({ unsavedResets }) => unsavedResets)
      ? await timeAfterResets(store)
      : undefined;

    const pins = this.#pins;
    const everyRule = due || !pins || waitingBeforeMs !== undefined;
    const pinned = everyRule ? this.#rules : this.#rules.filter((rule) => pinOf(pins, rule));
    if (pinned.length > 0) this.#pins = await keepPins(this.#context, pinned, pins);

    this.#state ??= await this.#readState();
    const unrestored = store.partitions.filter((partition) => !this.#isRestored(markers, partition, version));
    let staleBefore: number | undefined;
    if (unrestored.length > 0) {
      const rules = { ledgers: this.#ledgers, ready: version };
      staleBefore = await restorePartitions(this.#context, unrestored, rules, await this.#readState());
      this.#state = await this.#readState();
    }

    const saveAll = due || unrestored.length > 0;
    const secret = saveAll ? this.#rules.filter(({ secrets }) => secrets) : [];
    const moved =
      secret.length > 0 && (await moveClearCounters(store, secret, this.#context.throwIfStopped)) === 'done';
    for (const partition of store.partitions) {
      const waiting = waitingBeforeMs !== undefined && markers[partition]?.unsavedResets;
      if (!saveAll && !waiting) continue;
      await savePartition(this.#context, partition, this.#ledgers, (state) => {
        this.#state = state;
      });
      if (waiting) await forgetResets(store, partition, waitingBeforeMs);
    }
    if (!saveAll || (secret.length === 0 && !this.#state.incomplete)) return;

    // An emptied Redis has nothing left to move or to save either, and then the old rows are all there is.
    const after = await this.#readMarkers();
    if (!store.partitions.every((partition) => this.#isRestored(after, partition, version))) return;
    if (this.#state.incomplete) await this.#finishCopy(staleBefore);
    if (secret.length > 0) await this.#dropClearKeys(secret, moved);
  }

  /** Resolves to the version in force. */
  async #readRules(): Promise<string | undefined> {
    const { store } = this.#context;
    const published = await readPolicy(store, this.#published);
    if (published && published.version !== this.#published?.version) {
      this.#rules = published.policy.rules;
      const variants = this.#rules.flatMap(variantsOf).filter(isSaved);
      this.#ledgers = variants.map((rule) => new RuleCounters(rule, store.partitions.length, true));
      this.#published = published;
    }
    // 0.1 restores no overrides, bans or digests. The suffix keeps its "restored" mark from being taken for ours.
    return published && `${published.version}+`;
  }

  #readMarkers(): Promise<Marker[]> {
    const { store } = this.#context;
    return Promise.all(store.partitions.map((partition) => readMarker(store, partition)));
  }

  #isRestored(markers: Marker[], partition: number, version: string): boolean {
    const [marker, state] = [markers[partition], this.#state];
    const ours = marker?.databaseId === state?.databaseId && marker?.ready === version;
    return ours && marker.serial >= (state?.serials[partition] ?? 0);
  }

  #readState(): Promise<State['counters']> {
    return exclusively(this.#context.database, async (transaction) => {
      const known = await readState(transaction, 'counters');
      const state = known ?? { databaseId: randomUUID(), serials: {} };
      if (!known) await writeState(transaction, 'counters', state);
      return state;
    });
  }

  /** Ends a copy of all counters from Redis. A row that the copy did not rewrite is of a counter that was since reset. */
  async #finishCopy(staleBefore: number | undefined): Promise<void> {
    const { database } = this.#context;
    this.#state = await exclusively(database, async (transaction) => {
      const { databaseId = '', serials = {} } = (await readState(transaction, 'counters')) ?? {};
      await writeState(transaction, 'counters', { databaseId, serials });
      return { databaseId, serials };
    });
    if (staleBefore !== undefined)
      await this.#drop(
        this.#ledgers.map(({ id }) => id),
        staleBefore,
      );
  }

  /** With `moved`, what was spent under clear keys is saved under their digests. */
  async #dropClearKeys(rules: Rule[], moved: boolean): Promise<void> {
    const redacted = await redactHeavyKeys(this.#context, rules);
    const clear = rules.flatMap(withAuxiliaries).flatMap(earlierFormsOf);
    const ids = clear.flatMap((rule) => ALGORITHMS.map((each) => counterIdOf(rule, each)));
    const dropped = moved && (await this.#drop(ids));
    if (!redacted && !dropped) return;
    await eraseDeletedRows(this.#context.database);
    this.#context.log.info('Replaced saved secrets with their digests');
  }

  /** Resolves to whether any of these ledgers had rows. */
  async #drop(ids: string[], beforeSerial?: number): Promise<boolean> {
    const { database, throwIfStopped } = this.#context;
    const saved = await readCounterIds(database);
    const present = ids.filter((id) => saved.has(id));
    for (const id of present) for await (const _ of dropCounters(database, id, beforeSerial)) throwIfStopped();
    return present.length > 0;
  }
}
