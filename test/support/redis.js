// Real Redis servers on loopback. Set REDIS_SERVER to try another version, or Valkey.
export { startCluster } from './redis-cluster.js';
export { startSentinel } from './redis-sentinel.js';
export { startRedis } from './redis-server.js';
