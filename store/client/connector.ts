import { connect as connectTcp, type Socket, type TcpNetConnectOpts } from 'node:net';
import { type ConnectionOptions, connect as connectTls } from 'node:tls';
import { AbstractConnector, type RedisOptions } from 'ioredis';

// Each read is copied out at once, so all connections share this.
const readBuffer = new Uint8Array(65_536);

/** Opens the socket at once. ioredis's own connector waits for `process.nextTick`, which Jest's fake timers stop. */
export class DirectConnector extends AbstractConnector {
  readonly #options: RedisOptions;

  constructor(options: unknown) {
    super((options as RedisOptions).disconnectTimeout ?? 0);
    this.#options = options as RedisOptions;
  }

  async connect(): Promise<Socket> {
    const { path, host, port, family, tls } = this.#options;
    // Node would allocate 64 kB for each read, and pass it through a stream's queue, which takes longer than a decision.
    const onread = {
      buffer: readBuffer,
      callback: (size: number): boolean => {
        const data = Buffer.allocUnsafe(size);
        data.set(readBuffer.subarray(0, size));
        socket.emit('data', data);
        return true;
      },
    };
    const address = { ...(path ? { path } : { host, port, family }), onread } as TcpNetConnectOpts;
    const socket = tls ? connectTls({ ...address, ...(tls as ConnectionOptions) }) : connectTcp(address);
    this.connecting = true;
    this.stream = socket.once('error', (error: Error) => {
      this.firstError = error;
    });
    return this.stream;
  }
}
