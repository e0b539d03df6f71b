// The proxy's HTTP server: its limits, WebSocket handshakes, pipelining and draining.
import { createServer, type IncomingMessage, type Server, ServerResponse } from 'node:http';
import { Server as NetServer, type Socket } from 'node:net';
import { setTimeout as sleep } from 'node:timers/promises';
import { HeadgateError } from '../../config/errors.ts';
import { MAX_PIPELINED } from '../api/pacing.ts';
import { HttpError, internalError, problemReply, send } from '../api/reply.ts';
import { closeWith, httpErrorOf, KEEP_ALIVE_MS, MAX_HEADER_BYTES } from '../api/server.ts';
import { Connection } from './connections.ts';
import type { Handler } from './handler.ts';
import type { ProxyObserver } from './observer.ts';
import { ProxiedRequest } from './request.ts';

const HEADERS_TIMEOUT_MS = 30_000;
/** An ordinary page fits, and so leaves in one write. It is the default from Node 22 on. */
const WRITE_BUFFER_BYTES = 64 * 1024;
const MAX_DRAIN_MS = 10_000;
const DRAIN_POLL_MS = 20;

export interface ProxyServer {
  server: Server;
  /** Stops accepting, and resolves once the requests under way are answered. Event streams and WebSockets are cut. */
  drain(): Promise<void>;
}

export function createProxyServer(handle: Handler, observer: ProxyObserver): ProxyServer {
  const connections = new Map<Socket, Connection>();
  let draining = false;

  /** While draining, each answer says `Connection: close`, so that no client sends on a connection that is closing. */
  class DrainingResponse<Request extends IncomingMessage> extends ServerResponse<Request> {
    override writeHead(...head: [status: number, ...rest: unknown[]]): this {
      if (draining) this.shouldKeepAlive = false;
      return super.writeHead(...(head as [number]));
    }
  }

  const server: Server = createServer({
    IncomingMessage: ProxiedRequest as typeof IncomingMessage,
    ServerResponse: DrainingResponse,
    maxHeaderSize: MAX_HEADER_BYTES,
    headersTimeout: HEADERS_TIMEOUT_MS,
    // An upload may take any time, as long as it keeps moving.
    requestTimeout: 0,
    connectionsCheckingInterval: 1000,
    // `server.timeout` closes idle connections too, and without two new timers for each request.
    keepAliveTimeout: 0,
    // TCP keep-alive finds the clients of silent streams that have vanished.
    keepAlive: true,
    keepAliveInitialDelay: KEEP_ALIVE_MS,
    requireHostHeader: false,
    highWaterMark: WRITE_BUFFER_BYTES,
  });
  // Node would drop the headers past a count without a word.
  server.maxHeadersCount = 0;
  server.timeout = KEEP_ALIVE_MS;

  function serve(request: IncomingMessage, response: ServerResponse, isUpgrade: boolean): void {
    const connection = connections.get(request.socket);
    if (!connection) return;
    if (++connection.pending > MAX_PIPELINED) return void connection.socket.destroy();
    response.on('finish', () => {
      connection.pending--;
      connection.response = undefined;
    });

    const fail = (error: unknown): void => {
      if (connection.socket.destroyed) return;
      if (error instanceof HeadgateError) observer.count('invalid');
      else observer.internalError(error);
      if (response.headersSent) return void response.destroy();
      // Where a malformed request ends, and the next one starts, is in doubt.
      response.shouldKeepAlive = false;
      send(response, problemReply(error instanceof HeadgateError ? error : internalError()));
    };
    const start = (): void => {
      connection.response = response;
      handle(request, response, connection, isUpgrade).catch(fail);
    };
    // A pipelined request has no socket until the one before it is answered, and must not overtake that one.
    if (response.socket) start();
    else response.once('socket', () => process.nextTick(start));
  }

  server.on('connection', (socket: Socket) => {
    connections.set(socket, new Connection(socket));
    socket.on('close', () => connections.delete(socket));
  });
  server.on('request', (request, response) => serve(request, response, false));
  server.on('clientError', (error: NodeJS.ErrnoException, socket: Socket) => {
    const response = connections.get(socket)?.response;
    // An error page must not land in the middle of a response.
    if (response?.headersSent || !socket.writable) return void socket.destroy();
    if (!response) observer.count('invalid');
    closeWith(socket, httpErrorOf(error, HEADERS_TIMEOUT_MS));
  });
  server.on('connect', (_request, socket) => {
    socket.on('error', () => {});
    closeWith(socket, new HttpError(405, 'HEADGATE_WRONG_METHOD', 'This is a reverse proxy: it opens no tunnels.'));
  });
  // Node hands over the bare socket. A response on it lets a refusal, or an app's own, take the usual path.
  server.on('upgrade', (request: IncomingMessage, socket: Socket, head: Buffer) => {
    socket.on('error', () => {}).unshift(head);
    if (connections.get(socket)?.pending !== 0) return void socket.destroy();
    const response = new ServerResponse(request);
    response.shouldKeepAlive = false;
    response.assignSocket(socket);
    response.on('finish', () => socket.destroySoon());
    socket.on('drain', () => response.emit('drain'));
    socket.on('end', () => {
      if (!connections.get(socket)?.endless) socket.destroy();
    });
    serve(request, response, true);
  });

  async function drain(): Promise<void> {
    draining = true;
    // Node's own close() takes a connection for idle while the end of its response is still being sent.
    NetServer.prototype.close.call(server);
    const isBusy = ({ pending, endless }: Connection): boolean => pending > 0 && !endless;
    const deadline = performance.now() + MAX_DRAIN_MS;
    do {
      await sleep(DRAIN_POLL_MS);
      for (const connection of connections.values()) if (!isBusy(connection)) connection.socket.destroy();
    } while (connections.size > 0 && performance.now() < deadline);
    for (const socket of connections.keys()) socket.destroy();
    server.close();
  }

  return { server, drain };
}
