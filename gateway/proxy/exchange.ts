// One admitted request, from sending it upstream to the end of its response. It holds its slot in the admission queue
// for as long as the app is working on it: not while bytes merely trickle, and not only until its client leaves.
import type { IncomingHttpHeaders, IncomingMessage, ServerResponse } from 'node:http';
import type { Socket } from 'node:net';
import { PassThrough } from 'node:stream';
import type { Dispatcher } from 'undici';
import { HttpError, problemReply, send } from '../api/reply.ts';
import { responseHeaders } from './headers.ts';
import type { Upstream } from './upstream.ts';

/**
 * Many apps send their headers before the page is rendered. So a response counts as a stream only when its body takes
 * this many times as long as its headers did, a measure that stretches with the app's load.
 */
const STREAM_AFTER_HEADER_TIMES = 3;
const MIN_STREAM_AFTER_MS = 20;

const TIMEOUTS = ['UND_ERR_HEADERS_TIMEOUT', 'UND_ERR_CONNECT_TIMEOUT'];
const CLOSED_CONNECTION = ['UND_ERR_SOCKET', 'ECONNRESET', 'EPIPE'];

export type Failure = 'bad_gateway' | 'gateway_timeout';

const FAILURES: Record<Failure, HttpError> = {
  bad_gateway: new HttpError(502, 'HEADGATE_BAD_GATEWAY', 'The service is down, or gave no valid answer.'),
  gateway_timeout: new HttpError(504, 'HEADGATE_GATEWAY_TIMEOUT', 'The service did not answer in time.'),
};

/** What an exchange reports. Exactly one of `answered`, `failed` and `abandoned` is called, and last. */
export interface ExchangeEvents {
  /** It goes on as an upload, a stream or a WebSocket. `endless` ones would never let a shutdown finish. */
  streaming(endless: boolean): void;
  answered(status: number): void;
  failed(failure: Failure, cause: Error): void;
  /** Its client left before the upload was complete, or the app broke off its answer. */
  abandoned(): void;
}

export interface ExchangeOptions {
  upstream: Upstream;
  request: IncomingMessage;
  response: ServerResponse;
  target: string;
  headers: string[];
  /** `streamed` is still to be read from `request`. */
  body: Buffer | 'streamed' | undefined;
  isUpgrade: boolean;
  addedHeaders: Record<string, string>;
  events: ExchangeEvents;
}

type Controller = Dispatcher.DispatchController;

let atEndOfTurn: (() => void)[] = [];

/** Like `setImmediate`, but with nothing between the callbacks: a peer that they all write to then wakes only once. */
function endTurnWith(callback: () => void): void {
  if (atEndOfTurn.push(callback) > 1) return;
  setImmediate(() => {
    const callbacks = atEndOfTurn;
    atEndOfTurn = [];
    for (const each of callbacks) each();
  });
}

export class Exchange implements Dispatcher.DispatchHandler {
  readonly #options: ExchangeOptions;
  readonly #startedMs = performance.now();
  #upload: PassThrough | undefined;
  #controller: Controller | undefined;
  #streamTimer: NodeJS.Timeout | undefined;
  #state: 'waiting' | 'answering' | 'streaming' | 'over' = 'waiting';
  #retried = false;
  #corked = false;
  /** The app's whole answer has come. */
  #complete = false;

  constructor(options: ExchangeOptions) {
    this.#options = options;
  }

  start(): void {
    const { request, response, body, events } = this.#options;
    response.on('close', () => this.#onClientClose());
    // The server's idle timeout is for a client that neither sends nor reads, and not for an app that is silent.
    response.on('timeout', () => {
      if (!request.complete || response.writableLength > 0) response.destroy();
    });
    if (body === 'streamed') {
      events.streaming(false);
      // undici destroys the body when it fails, which must not close the connection that the 502 goes to.
      this.#upload = request.pipe(new PassThrough().on('error', () => {}));
    }
    this.#dispatch();
  }

  #dispatch(): void {
    const { upstream, request, target, headers, body, isUpgrade } = this.#options;
    const method = request.method as Dispatcher.HttpMethod;
    const upgrade = isUpgrade ? request.headers.upgrade : undefined;
    upstream.dispatch({ method, path: target, headers, body: this.#upload ?? (body as Buffer), upgrade }, this);
  }

  onRequestStart(controller: Controller): void {
    this.#controller = controller;
  }

  onResponseStart(controller: Controller, status: number, headers: IncomingHttpHeaders, statusText = ''): void {
    const { request, response, addedHeaders } = this.#options;
    if (status < 200) {
      if (status === 103) this.#sendEarlyHints(controller, headers);
      return;
    }
    const fields = responseHeaders(controller.rawHeaders as Buffer[], headers, addedHeaders);
    response.writeHead(status, /^[ -~]*$/.test(statusText) ? statusText : undefined, fields);
    this.#state = 'answering';
    this.#corked = true;
    request.socket.cork();
    endTurnWith(() => this.#uncork(headers));
    // These have no body even when they state a length, which undici takes for an error.
    if (status === 204 || status === 304) this.onResponseEnd(controller, {});
  }

  /** Sends what came in the same turn of the event loop as the headers, which for most responses is all there is. */
  #uncork(headers: IncomingHttpHeaders): void {
    const { request, response } = this.#options;
    this.#corked = false;
    if (this.#complete) return void response.end();
    if (this.#state !== 'answering') return;
    sendHead(response);
    request.socket.uncork();
    if (/^text\/event-stream/i.test(headers['content-type'] ?? '')) this.#becomeStream(true);
    else {
      const waitMs = Math.max(MIN_STREAM_AFTER_MS, STREAM_AFTER_HEADER_TIMES * (performance.now() - this.#startedMs));
      this.#streamTimer = setTimeout(() => this.#becomeStream(false), Math.ceil(waitMs));
    }
  }

  #sendEarlyHints(controller: Controller, headers: IncomingHttpHeaders): void {
    const { request, response } = this.#options;
    if (request.httpVersion === '1.0') return;
    const fields = responseHeaders(controller.rawHeaders as Buffer[], headers, {});
    response.socket?.write(headOf('103 Early Hints', fields), 'latin1');
  }

  #becomeStream(endless: boolean): void {
    this.#state = 'streaming';
    this.#options.events.streaming(endless);
    if (this.#options.response.destroyed) this.#onClientClose();
  }

  onResponseData(controller: Controller, chunk: Buffer): void {
    const { response } = this.#options;
    if (this.#state === 'over' || response.destroyed || response.write(chunk)) return;
    controller.pause();
    response.once('drain', () => controller.resume());
  }

  onResponseEnd(_controller: Controller, trailers: IncomingHttpHeaders): void {
    const { response, events } = this.#options;
    if (!this.#finish()) return;
    events.answered(response.statusCode);
    for (const _ in trailers) {
      response.addTrailers(trailers);
      break;
    }
    this.#complete = true;
    if (!this.#corked) response.end();
  }

  onRequestUpgrade(controller: Controller, _status: number, headers: IncomingHttpHeaders, app: Socket): void {
    const { request, addedHeaders, events } = this.#options;
    const client = request.socket;
    this.#finish();
    events.streaming(true);
    const fields = responseHeaders(controller.rawHeaders as Buffer[], headers, addedHeaders);
    fields.push('Connection', 'Upgrade', 'Upgrade', String(headers.upgrade));
    client.write(headOf('101 Switching Protocols', fields), 'latin1');
    if (client.destroyed) app.destroy();
    client.pipe(app).pipe(client);
    client.on('close', () => app.destroySoon());
    app.on('error', () => {});
    app.on('close', () => {
      client.destroySoon();
      events.answered(101);
    });
  }

  onResponseError(_controller: Controller, error: NodeJS.ErrnoException): void {
    const { response, events } = this.#options;
    if (this.#mayRetry(error)) {
      this.#retried = true;
      this.#dispatch();
      return;
    }
    const leftMidUpload = this.#upload !== undefined && response.destroyed;
    const hadAnswered = this.#state !== 'waiting';
    if (!this.#finish()) return;
    if (hadAnswered || leftMidUpload) {
      events.abandoned();
      // With no final chunk, so that the client can tell. The head goes first: a bare close looks like a dead daemon.
      if (hadAnswered) sendHead(response);
      response.socket?.destroySoon();
      return;
    }
    const failure = TIMEOUTS.includes(error.code ?? '') ? 'gateway_timeout' : 'bad_gateway';
    events.failed(failure, error);
    send(response, problemReply(FAILURES[failure]));
  }

  /** An app may close an idle connection just as a request is sent on it. A safe request is then sent once more. */
  #mayRetry(error: NodeJS.ErrnoException & { socket?: { bytesRead?: number } }): boolean {
    const { request, response, body } = this.#options;
    if (this.#state !== 'waiting' || this.#retried || body !== undefined || response.destroyed) return false;
    const isSafe = request.method === 'GET' || request.method === 'HEAD';
    return isSafe && CLOSED_CONNECTION.includes(error.code ?? '') && error.socket?.bytesRead !== 0;
  }

  /** The app works on a request whether or not its client waits, so only an upload or a stream is cut short. */
  #onClientClose(): void {
    const { request, response, events } = this.#options;
    if (this.#state === 'streaming' && this.#finish()) {
      events.answered(response.statusCode);
      this.#controller?.abort(new Error('The client left'));
    } else if (this.#upload && !request.readableEnded) this.#upload.destroy(new Error('The client left'));
    else if (this.#state === 'answering') this.#controller?.resume();
  }

  /** False when it was over already. */
  #finish(): boolean {
    if (this.#state === 'over') return false;
    this.#state = 'over';
    clearTimeout(this.#streamTimer);
    // What the app did not read is discarded, so that a client that is still sending gets to see the answer.
    if (this.#upload) this.#options.request.unpipe().resume();
    return true;
  }
}

/** Node's `flushHeaders` encodes the head as UTF-8, which garbles every byte above 127. An empty write does not. */
function sendHead(response: ServerResponse): void {
  response.write(Buffer.alloc(0));
}

function headOf(status: string, fields: string[]): string {
  let head = `HTTP/1.1 ${status}\r\n`;
  for (let i = 0; i < fields.length; i += 2) head += `${fields[i]}: ${fields[i + 1]}\r\n`;
  return `${head}\r\n`;
}
