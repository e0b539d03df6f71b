// A bare keep-alive HTTP client for loopback. `node:http` costs several times the CPU, which on a small machine would
// come out of the service being measured.
import { once } from 'node:events';
import { connect, type Socket } from 'node:net';

/** The status that stands for no answer: the connection broke, or all of them were busy. */
const NO_ANSWER = 0;

/** A fixed number of connections to one port, each with one request at a time, as a proxy would hold. */
export class Connections {
  readonly port: number;
  readonly #idle: Socket[] = [];
  readonly #all: Socket[] = [];
  readonly #waiting = new Map<Socket, (status: number) => void>();

  private constructor(port: number) {
    this.port = port;
  }

  static async open(port: number, count: number): Promise<Connections> {
    const connections = new Connections(port);
    for (let index = 0; index < count; index++) await connections.#add(port);
    return connections;
  }

  /** Resolves to the status. Answers must state their `Content-Length`. */
  get(path: string, client = '127.0.0.1'): Promise<number> {
    const socket = this.#idle.shift();
    if (!socket?.writable) return Promise.resolve(NO_ANSWER);
    socket.write(`GET ${path} HTTP/1.1\r\nHost: demo\r\nX-Forwarded-For: ${client}\r\n\r\n`);
    return new Promise((resolve) => this.#waiting.set(socket, resolve));
  }

  close(): void {
    for (const socket of this.#all) socket.destroy();
  }

  async #add(port: number): Promise<void> {
    const socket = connect({ port, host: '127.0.0.1', noDelay: true }).setEncoding('latin1');
    let received = '';
    socket.on('data', (text) => {
      received += text;
      const headEnd = received.indexOf('\r\n\r\n');
      const length = Number(/content-length: (\d+)/i.exec(received)?.[1] ?? 0);
      if (headEnd < 0 || received.length < headEnd + 4 + length) return;
      this.#settle(socket, Number(received.split(' ', 2)[1]));
      this.#idle.push(socket);
      received = '';
    });
    socket.on('error', () => {}).on('close', () => this.#settle(socket, NO_ANSWER));
    this.#all.push(socket);
    await once(socket, 'connect');
    this.#idle.push(socket);
  }

  #settle(socket: Socket, status: number): void {
    this.#waiting.get(socket)?.(status);
    this.#waiting.delete(socket);
  }
}
