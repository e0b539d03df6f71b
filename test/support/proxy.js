import { once } from 'node:events';
import { connect, createServer } from 'node:net';
import { freePort } from './process.js';

/** A TCP proxy to a loopback port (or a server with a `port`) that fails on demand. `heal` ends every fault. */
export async function startProxy(target) {
  const links = new Set();
  let mode = 'open';
  let lostReply;
  let lostRequest;

  const cut = () => {
    for (const link of links) link.destroy();
  };

  function accept(client) {
    if (mode === 'partition') return client.resetAndDestroy();
    const server = connect({ port: target.port ?? target, host: '127.0.0.1', noDelay: true });
    const link = {
      held: [],
      destroy() {
        client.destroy();
        server.destroy();
      },
    };
    links.add(link);
    const pass = (step) => (mode === 'freeze' ? link.held.push(step) : step());
    client.on('data', (bytes) => {
      if (link.forgotten) return;
      if (lostRequest?.test(bytes.toString('latin1'))) {
        lostRequest = undefined;
        return link.destroy();
      }
      if (lostReply?.request.test(bytes.toString('latin1'))) {
        link.onReply = lostReply.resolve;
        lostReply = undefined;
      }
      pass(() => server.write(bytes));
    });
    server.on('data', (bytes) => {
      // A connection that missed a reply must never see a later one, which it would take for the missing one.
      link.missedReply ||= mode === 'drop-replies';
      if (link.onReply) {
        link.destroy();
        link.onReply();
      } else if (mode === 'hold-replies') link.held.push(() => client.write(bytes));
      else if (!link.missedReply) pass(() => client.write(bytes));
    });
    client.on('error', () => {}).on('close', () => pass(() => server.end()));
    server.on('error', () => {}).on('close', () => pass(() => client.end(() => links.delete(link))));
  }

  const port = await freePort();
  const listener = createServer({ noDelay: true }, accept).listen(port, '127.0.0.1');
  await once(listener, 'listening');
  const url = `redis://127.0.0.1:${port}`;

  return {
    port,
    url,
    setting: { url },
    /** Breaks the open connections; new ones work. */
    cut,
    /** Breaks the open connections and refuses new ones. */
    partition() {
      mode = 'partition';
      cut();
    },
    /** Holds all bytes in both directions. `heal` delivers them late, even those of a client that has given up. */
    freeze() {
      mode = 'freeze';
    },
    /** The open connections carry no more requests, with no sign to either end. New ones work. */
    forget() {
      for (const link of links) link.forgotten = true;
    },
    /** Requests reach the server and replies vanish. `heal` breaks the connections that missed one. */
    dropReplies() {
      mode = 'drop-replies';
    },
    /** Requests reach the server, and replies wait for `deliver`. */
    holdReplies() {
      mode = 'hold-replies';
    },
    deliver() {
      for (const link of links) for (const step of link.held.splice(0)) step();
    },
    /** Passes on the next request that matches, then breaks its connection in place of the reply, and resolves. */
    loseNextReply: (request = /^/) =>
      new Promise((resolve) => {
        lostReply = { request, resolve };
      }),
    /** Breaks the connection of the next request that matches, in place of passing it on. */
    loseNextRequest(request) {
      lostRequest = request;
    },
    heal() {
      mode = 'open';
      lostReply = undefined;
      this.deliver();
      for (const link of links) if (link.missedReply) link.destroy();
    },
    async stop() {
      listener.close();
      cut();
      await once(listener, 'close');
    },
  };
}
