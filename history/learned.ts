// Saves and restores the published rules and the controller's state, and saves the log of limit changes.
import { CONTROL_PERIOD_MS } from '../config/settings.ts';
import type { Store } from '../store/client/store.ts';
import { readChanges } from '../store/control/changes.ts';
import { readControlRecords, restoreControlRecord } from '../store/control/records.ts';
import { followPolicy, readPolicy } from '../store/rules/policy.ts';
import { merge, trim } from '../store/rules/version-list.ts';
import { changeRules, readVersions, restoreVersions } from '../store/rules/versions.ts';
import type { Context } from './context.ts';
import { estimateOf } from './estimate.ts';
import { saveIncidents } from './incidents.ts';
import type { Database } from './sql/database.ts';
import { fitName } from './sql/schema.ts';
import { exclusively, readState, writeState } from './sql/state.ts';
import { upsert } from './sql/upsert.ts';
import { readLiveNodes } from './usage/snapshot.ts';

/** How long the controller may take to adopt a restored record. */
const ADOPTION_MS = 3 * CONTROL_PERIOD_MS;

/**
 * Restores the saved rules if Redis has none, and offers the saved records to the controller. Resolves to the time
 * after which Redis's records are at least as good as the saved ones.
 */
export async function restoreLearned({ store, database }: Context): Promise<number> {
  const [policy, learned] = [await readState(database, 'policy'), await readState(database, 'learned')];
  await restoreVersions(store, (await readState(database, 'rules')) ?? []);
  // Release 0.1 saved the rules in force and no versions.
  if (policy && !(await readPolicy(store))) {
    await changeRules(store, { publish: () => ({ policy: policy.policy, by: policy.node, cause: 'legacy' }) });
  }
  const records = learned?.records ?? [];
  await Promise.all(records.map((record) => restoreControlRecord(store, record)));
  return records.length > 0 ? (await store.now()) + ADOPTION_MS : 0;
}

async function saveChanges(store: Store, transaction: Database): Promise<void> {
  for (let afterId = await readState(transaction, 'lastChange'); ; ) {
    const changes = await readChanges(store, afterId);
    afterId = changes.at(-1)?.id;
    if (afterId === undefined) return;
    const rows = changes.map(({ id, atMs, rule, from, to, reason }) => {
      return { at_ms: Math.floor(atMs), id, rule: fitName(rule), from_limit: from, to_limit: to, reason };
    });
    await upsert(transaction, 'headgate_changes', rows, {});
    await writeState(transaction, 'lastChange', afterId);
  }
}

/** Skips a record made before `trustedFromMs`, when the controller may not yet have adopted the restored one. */
export function saveLearned({ store, database, throwIfStopped }: Context, trustedFromMs: number): Promise<void> {
  return exclusively(database, async (transaction) => {
    const nowMs = await store.now();
    const [published, live, nodes] = await Promise.all([
      followPolicy(store),
      readControlRecords(store),
      readLiveNodes(store, nowMs),
    ]);
    throwIfStopped();
    // A time further ahead than it was set means that Redis's clock has stepped back since.
    const fromMs = trustedFromMs > nowMs + ADOPTION_MS ? 0 : trustedFromMs;
    if (published) {
      // Compared whole, because 0.1 saved the same publication with its secret values in clear.
      if (JSON.stringify(await readState(transaction, 'policy')) !== JSON.stringify(published)) {
        await writeState(transaction, 'policy', published);
        await writeState(
          transaction,
          'rules',
          trim(merge((await readState(transaction, 'rules')) ?? [], await readVersions(store))),
        );
      }
      const saved = await readState(transaction, 'learned');
      const records = published.policy.rules.flatMap(({ name, adaptive }) => {
        const record = live.get(name);
        if (!adaptive) return [];
        return record && record.atMs >= fromMs ? record : (saved?.records.find(({ rule }) => rule === name) ?? []);
      });
      const estimates = records.flatMap((record) => {
        // Capacity is for a number of nodes, so with none left, as in a shutdown, the saved estimate stays.
        const fresh =
          nodes.length > 0 && record === live.get(record.rule) ? estimateOf(record, nodes.length) : undefined;
        return fresh ?? saved?.estimates?.find(({ rule }) => rule === record.rule) ?? [];
      });
      await writeState(transaction, 'learned', { records, estimates });
    }
    await saveChanges(store, transaction);
    await saveIncidents(store, transaction, nowMs);
  });
}
