// Loaded into a soaked process with --import and --expose-gc. On SIGUSR2 it prints what the process holds.
import { readdirSync } from 'node:fs';

process.on('SIGUSR2', () => {
  globalThis.gc();
  const { heapUsed, external, rss } = process.memoryUsage();
  const handles = readdirSync('/dev/fd').length + process.getActiveResourcesInfo().length;
  console.log(`probe ${JSON.stringify({ heapMb: (heapUsed + external) / 2 ** 20, rssMb: rss / 2 ** 20, handles })}`);
});
