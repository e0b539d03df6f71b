// Merges logs, each up to a minute out of order, into one sequence by time.
import { MINUTE_MS, SECOND_MS } from '../../../config/duration.ts';

const MAX_DISORDER_MS = MINUTE_MS;

interface Timed {
  atMs: number;
}

/** Unlike the latest time, the median is not carried off by a line with a wild date, which would make the rest late. */
const medianTime = (batch: Timed[]): number =>
  new Float64Array(batch.map(({ atMs }) => atMs)).sort()[batch.length >> 1] as number;

/**
 * Reads on in whichever log is furthest behind, so it holds one minute of requests and a batch from each log.
 * Requests with the same time keep their order. One whose turn has already passed goes to `onLate`.
 * No batch may be empty.
 */
export async function* inTimeOrder<Item extends Timed>(
  logs: AsyncIterator<Item[]>[],
  onLate: (item: Item) => void,
): AsyncGenerator<Item[]> {
  const reachedMs = logs.map(() => Number.NEGATIVE_INFINITY);
  const bySecond = new Map<number, Item[]>();
  let firstOpenSecond = Number.NEGATIVE_INFINITY;

  while (firstOpenSecond < Number.POSITIVE_INFINITY) {
    const log = reachedMs.indexOf(Math.min(...reachedMs));
    const { done, value: batch } = await (logs[log] as AsyncIterator<Item[]>).next();
    for (const item of done ? [] : batch) {
      const second = Math.floor(item.atMs / SECOND_MS);
      if (second < firstOpenSecond) onLate(item);
      else bySecond.get(second)?.push(item) ?? bySecond.set(second, [item]);
    }
    reachedMs[log] = done ? Number.POSITIVE_INFINITY : Math.max(reachedMs[log] as number, medianTime(batch));
    firstOpenSecond = Math.floor((Math.min(...reachedMs) - MAX_DISORDER_MS) / SECOND_MS);

    const ready: Item[] = [];
    for (const second of [...bySecond.keys()].filter((key) => key < firstOpenSecond).sort((a, b) => a - b)) {
      for (const item of (bySecond.get(second) as Item[]).sort((a, b) => a.atMs - b.atMs)) ready.push(item);
      bySecond.delete(second);
    }
    if (ready.length > 0) yield ready;
  }
}
