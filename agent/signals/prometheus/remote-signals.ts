import { setMaxListeners } from 'node:events';
import { messageOf } from '../../../config/errors.ts';
import { CONTROL_PERIOD_MS, type Settings } from '../../../config/settings.ts';
import type { Board, Measured } from '../board.ts';
import { fetchPage } from './fetch-page.ts';
import { followQuery, queryUrl, refusalIn } from './query.ts';
import { followMetric } from './scraped-metric.ts';

/** One URL, fetched once for all the signals that read it. */
interface Source {
  url: string;
  everyMs: number;
  timeoutMs: number;
  dueMs: number;
  readers: Map<string, (body: string, atMs: number) => Measured | undefined>;
}

function sourcesOf(settings: Settings['signals']): Source[] {
  const sources = new Map<string, Source>();
  for (const [name, signal] of Object.entries(settings)) {
    const { everyMs, timeoutMs } = signal;
    const url = 'scrape' in signal ? signal.scrape : queryUrl(signal.prometheus, signal.query, timeoutMs);
    const key = `${everyMs} ${timeoutMs} ${url}`;
    const source = sources.get(key) ?? { url, everyMs, timeoutMs, dueMs: -Infinity, readers: new Map() };
    source.readers.set(name, 'scrape' in signal ? followMetric(signal) : followQuery());
    sources.set(key, source);
  }
  return [...sources.values()];
}

function fixForStatus(status: number, body: string): string {
  if (status >= 300 && status < 400) return '; use the URL that it redirects to';
  if (status === 401) return '; put the user and password in the URL';
  const refusal = refusalIn(body);
  return refusal === undefined ? '' : `: ${refusal}`;
}

/** Signals read over HTTP. `poll` starts the fetches that are due and does not wait for them. */
export function createRemoteSignals(
  board: Board,
  settings: Settings['signals'],
  nowMs: () => number,
): { poll(): void; close(): void } {
  const sources = sourcesOf(settings);
  const stop = new AbortController();
  setMaxListeners(0, stop.signal);

  async function refresh(source: Source): Promise<void> {
    const { url, timeoutMs, readers } = source;
    const fail = (name: string, cause: unknown): void => {
      // Credentials and the query string stay out of the message.
      const { origin, pathname } = new URL(url);
      board.fail(name, `${origin}${pathname}: ${messageOf(cause)}`);
    };
    const startedMs = nowMs();
    source.dueMs = Infinity;
    try {
      const { status, body } = await fetchPage(url, timeoutMs, stop.signal);
      if (status !== 200) throw new Error(`HTTP ${status}${fixForStatus(status, body)}`);
      const atMs = nowMs();
      for (const [name, read] of readers) {
        try {
          board.post(name, read(body, atMs));
        } catch (error) {
          fail(name, error);
        }
      }
    } catch (error) {
      for (const name of readers.keys()) fail(name, error);
    }
    // Polls come once a control period, so the nearest one is taken.
    source.dueMs = startedMs + source.everyMs - CONTROL_PERIOD_MS / 2;
  }

  return {
    poll() {
      for (const source of sources) if (nowMs() >= source.dueMs) void refresh(source);
    },
    close: () => stop.abort(),
  };
}
