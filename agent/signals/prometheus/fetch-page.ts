// `node:http` and not `fetch`, whose client would add tens of megabytes to an idle daemon.
import { get as getHttp, type IncomingMessage } from 'node:http';
import { get as getHttps } from 'node:https';
import { formatDuration } from '../../../config/duration.ts';
import { messageOf } from '../../../config/errors.ts';

const MAX_PAGE_BYTES = 8 * 1024 * 1024;

const HEADERS = { accept: 'text/plain;version=0.0.4, application/json;q=0.5, */*;q=0.1', 'user-agent': 'headgate' };

async function bodyOf(response: IncomingMessage): Promise<string> {
  const chunks: Buffer[] = [];
  let bytes = 0;
  for await (const chunk of response) {
    bytes += chunk.length;
    if (bytes > MAX_PAGE_BYTES) throw new Error('the page is over 8 MiB; serve this metric on a smaller one');
    chunks.push(chunk);
  }
  return new TextDecoder().decode(Buffer.concat(chunks));
}

/** Follows no redirect. Rejects once `timeoutMs` has passed, however slowly the body drips, or when `stop` aborts. */
export function fetchPage(
  url: string,
  timeoutMs: number,
  stop: AbortSignal,
): Promise<{ status: number; body: string }> {
  let timer: NodeJS.Timeout | undefined;
  return new Promise<{ status: number; body: string }>((resolve, reject) => {
    const fail = (error: unknown): void => {
      // A host with several addresses fails with an AggregateError, which has a code and no message.
      reject(new Error(messageOf(error) || (error as NodeJS.ErrnoException).code));
      request.destroy();
    };
    const get = url.startsWith('https:') ? getHttps : getHttp;
    const request = get(url, { headers: HEADERS, signal: stop }, (response) => {
      bodyOf(response).then((body) => resolve({ status: response.statusCode ?? 0, body }), fail);
    }).on('error', fail);
    timer = setTimeout(() => fail(`no full answer within ${formatDuration(timeoutMs)}`), timeoutMs);
  }).finally(() => clearTimeout(timer));
}
