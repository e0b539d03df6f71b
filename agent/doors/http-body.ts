import type { IncomingMessage } from 'node:http';
import { badRequest, HttpError } from './http-reply.ts';

export const MAX_BODY_BYTES = 256 * 1024;

const utf8 = new TextDecoder('utf-8', { fatal: true });

function parse(bytes: Buffer): unknown {
  try {
    return JSON.parse(utf8.decode(bytes));
  } catch {
    // The parser's own message quotes the body, which may hold a caller's secret.
    throw badRequest('The body is not JSON in UTF-8. Send, for example, {"attributes": {"user": "42"}, "cost": 1}.');
  }
}

const tooLarge = (): HttpError =>
  new HttpError(413, 'HEADGATE_TOO_LARGE', `The body is over ${MAX_BODY_BYTES} bytes. Send fewer checks at once.`);

/**
 * An oversized body is refused as soon as that is known. The rest of it is read and dropped, for no longer than the
 * request timeout: closing at once would reset the connection before the caller had read why.
 */
export function readJson(request: IncomingMessage): Promise<unknown> {
  return new Promise((resolve, reject) => {
    if (Number(request.headers['content-length']) > MAX_BODY_BYTES) throw tooLarge();
    const chunks: Buffer[] = [];
    let bytes = 0;
    const onData = (chunk: Buffer): void => {
      bytes += chunk.length;
      if (bytes <= MAX_BODY_BYTES) return void chunks.push(chunk);
      request.off('data', onData).off('end', onEnd);
      reject(tooLarge());
    };
    const onEnd = (): void => {
      try {
        resolve(parse(chunks.length === 1 ? (chunks[0] as Buffer) : Buffer.concat(chunks)));
      } catch (error) {
        reject(error);
      }
    };
    request.on('data', onData).on('end', onEnd);
  });
}
