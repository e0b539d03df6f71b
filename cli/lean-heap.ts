import { setFlagsFromString } from 'node:v8';

const LOOK_EVERY_MS = 1000;
const BUSY_SHARE = 0.05;

// V8 is tuned for speed: at rest it would keep about 30 MB of empty heap, and wake threads to compile and collect for
// code that runs twice a second. Under load the resting flags would make every request dearer.
const RESTING = '--optimize-for-size --no-turbofan --no-parallel-scavenge';
const WORKING = '--no-optimize-for-size --turbofan --parallel-scavenge';

/** Has V8 favour size from now on. Once the result is called, it favours speed whenever the event loop is busy. */
export function keepHeapLean(): () => void {
  // Later versions of V8 stay slower after the resting flags are taken back.
  if (!process.versions.node.startsWith('20.')) return () => {};
  let current: string | undefined;
  function use(flags: string): void {
    if (flags !== current) setFlagsFromString(flags);
    current = flags;
  }
  use(RESTING);
  return () => {
    let last = performance.eventLoopUtilization();
    setInterval(() => {
      use(performance.eventLoopUtilization(last).utilization < BUSY_SHARE ? RESTING : WORKING);
      last = performance.eventLoopUtilization();
    }, LOOK_EVERY_MS).unref();
  };
}
