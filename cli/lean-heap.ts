import { setFlagsFromString } from 'node:v8';

const LOOK_EVERY_MS = 1000;
const BUSY_SHARE = 0.2;

/**
 * V8 keeps about 30 MB of empty heap after modules have loaded, unless told to favour size, which makes a request a
 * sixth dearer. So it favours size from now on, except while the event loop is busy. The result starts that watch.
 */
export function keepHeapLean(): () => void {
  let lean = false;
  function setLean(wanted: boolean): void {
    if (wanted !== lean) setFlagsFromString(wanted ? '--optimize-for-size' : '--no-optimize-for-size');
    lean = wanted;
  }
  setLean(true);
  return () => {
    let last = performance.eventLoopUtilization();
    setInterval(() => {
      setLean(performance.eventLoopUtilization(last).utilization < BUSY_SHARE);
      last = performance.eventLoopUtilization();
    }, LOOK_EVERY_MS).unref();
  };
}
