// The whole machine, through systeminformation, which knows nothing of control groups.
import { cpus, loadavg, totalmem } from 'node:os';
import { currentLoad } from 'systeminformation/cpu-current-load';
import { mem } from 'systeminformation/mem';

export interface Machine {
  cores: number;
  memoryBytes: number;
  /** For each online CPU, the milliseconds spent since the last call, or on the first call since boot. */
  cpuTimes(): Promise<{ busyMs: number; idleMs: number }[]>;
  /** Memory that cannot be reclaimed, as a share of all. */
  memoryShare(): Promise<number>;
  load1(): number;
}

export function thisMachine(): Machine {
  return {
    cores: cpus().length,
    memoryBytes: totalmem(),
    cpuTimes: async () =>
      (await currentLoad()).cpus.map((cpu) => ({
        // This includes time that a hypervisor stole, which the node could not use either.
        busyMs: cpu.rawLoad,
        idleMs: cpu.rawLoadIdle + cpu.rawLoadIowait,
      })),
    async memoryShare() {
      const { total, available } = await mem();
      return 1 - available / total;
    },
    // systeminformation gives only the highest of the 1, 5 and 15 minute averages.
    load1: () => loadavg()[0] ?? Number.NaN,
  };
}
