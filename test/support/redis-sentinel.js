import { randomBytes } from 'node:crypto';
import { freePort, waitFor } from './process.js';
import { follows, startRedis } from './redis-server.js';

const NAME = 'main';

/** Three Sentinels that are told of each other and of the replicas, which saves seconds of discovery. */
async function startSentinels([master, ...replicas], downAfterMs) {
  const peers = await Promise.all(
    [1, 2, 3].map(async () => ({ port: await freePort(), id: randomBytes(20).toString('hex') })),
  );
  const linesFor = (self) => [
    `sentinel myid ${self.id}`,
    `sentinel monitor ${NAME} 127.0.0.1 ${master.port} 2`,
    `sentinel down-after-milliseconds ${NAME} ${downAfterMs}`,
    `sentinel failover-timeout ${NAME} 2000`,
    ...replicas.map(({ port }) => `sentinel known-replica ${NAME} 127.0.0.1 ${port}`),
    ...peers
      .filter((peer) => peer !== self)
      .map(({ port, id }) => `sentinel known-sentinel ${NAME} 127.0.0.1 ${port} ${id}`),
  ];
  return Promise.all(peers.map((peer) => startRedis({ port: peer.port, sentinel: linesFor(peer) })));
}

/** A master and its replicas (`nodes`) under three `sentinels`. Each is what `startRedis` gives. */
export async function startSentinel({ replicas = 1, downAfterMs = 1000, args = [] } = {}) {
  const nodes = await Promise.all(Array.from({ length: 1 + replicas }, () => startRedis({ args })));
  await Promise.all(nodes.slice(1).map((node) => node.client.replicaof('127.0.0.1', nodes[0].port)));
  const followed = async (leader) => {
    const others = nodes.filter((node) => node !== leader && node.running());
    return (await Promise.all(others.map((node) => follows(node, leader)))).every(Boolean);
  };
  await waitFor(() => followed(nodes[0]), { what: 'the replicas to catch up' });
  const sentinels = await startSentinels(nodes, downAfterMs);
  const live = () => sentinels.filter((sentinel) => sentinel.running());

  async function agreedMaster() {
    const named = await Promise.all(
      live().map(({ client }) => client.call('SENTINEL', 'GET-MASTER-ADDR-BY-NAME', NAME)),
    );
    return nodes.find((node) => node.running() && named.every(([, port]) => Number(port) === node.port));
  }
  const patiently = (probe, what) => waitFor(probe, { what, timeoutMs: 45_000, everyMs: 50 });
  const master = () => patiently(agreedMaster, 'the Sentinels to agree');

  // Sentinel itself demotes a former master only after some ten seconds.
  const settled = () =>
    patiently(async () => {
      const leader = await master();
      if ((await leader.client.role())[0] !== 'master') return false;
      for (const node of nodes) {
        if (node !== leader && node.running()) await node.client.replicaof('127.0.0.1', leader.port);
      }
      return (await followed(leader)) && leader;
    }, 'the replicas to follow the master');

  return {
    setting: { sentinels: sentinels.map((sentinel) => sentinel.address), name: NAME },
    nodes,
    sentinels,
    master,
    /** Makes every running node follow the master, and returns the master. No node may be paused. */
    settled,

    /** Promotes a replica and returns it: by command, or by killing the master. The old master is left as it is. */
    async failover({ kill = false } = {}) {
      const old = await settled();
      if (kill) await old.kill();
      else await patiently(() => live()[0].client.call('SENTINEL', 'FAILOVER', NAME), 'Sentinel to start a failover');
      return patiently(async () => {
        const leader = await agreedMaster();
        return leader !== old && leader;
      }, 'a promotion');
    },

    stop: () => Promise.all([...sentinels, ...nodes].map((node) => node.stop())),
  };
}
