import { isDeepStrictEqual } from 'node:util';
import type { Rule } from '../../config/rule.ts';
import { type Pins, syncPins } from '../../store/persistence/pins.ts';
import type { Context } from '../context.ts';
import { exclusively, readState, writeState } from '../sql/state.ts';

/** Restores lost pins and saves changed ones. Takes and gives the saved pins, so that SQL is used only for a change. */
export async function keepPins({ store, database }: Context, rules: Rule[], known: Pins | undefined): Promise<Pins> {
  if (known && isDeepStrictEqual(await syncPins(store, rules, known), known)) return known;
  return exclusively(database, async (transaction) => {
    const pins = await syncPins(store, rules, (await readState(transaction, 'pins')) ?? {});
    await writeState(transaction, 'pins', pins);
    return pins;
  });
}
