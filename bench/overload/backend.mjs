// A shared backend that works on a few requests at a time and uses next to no CPU, like a database waiting on its disk.
import { once } from 'node:events';
import { createServer } from 'node:http';
import { Gauge, Histogram, Registry } from 'prom-client';
import { workMsOf } from '../../dist/cli/demo/work.js';

const SLOTS = 3;

export async function startBackend() {
  const registry = new Registry();
  const buckets = [0.01, 0.025, 0.05, 0.075, 0.1, 0.25, 0.5, 1, 2.5, 5, 10];
  const latency = new Histogram({ name: 'query_seconds', help: 'Queue and work.', buckets, registers: [registry] });
  const inFlight = new Gauge({ name: 'queries_in_flight', help: 'Waiting or running.', registers: [registry] });
  const freeAtMs = Array(SLOTS).fill(0);
  const server = createServer(
    { keepAliveTimeout: 0, headersTimeout: 0, requestTimeout: 0 },
    async (request, response) => {
      if (request.url === '/metrics') return response.end(await registry.metrics());
      const nowMs = performance.now();
      const slot = freeAtMs.indexOf(Math.min(...freeAtMs));
      freeAtMs[slot] = Math.max(nowMs, freeAtMs[slot]) + workMsOf(request.url) * (0.5 + Math.random());
      const waitMs = freeAtMs[slot] - nowMs;
      inFlight.inc();
      setTimeout(() => {
        inFlight.dec();
        latency.observe(waitMs / 1000);
        response.end('done');
      }, waitMs).unref();
    },
  );
  await once(server.listen(0, '127.0.0.1'), 'listening');
  const { port } = server.address();
  const scrape = `http://127.0.0.1:${port}/metrics`;
  return {
    port,
    signals: {
      p99: { scrape, metric: 'query_seconds', quantile: 0.99 },
      inFlight: { scrape, metric: 'queries_in_flight' },
    },
    stop: () => server.close().closeAllConnections(),
  };
}
