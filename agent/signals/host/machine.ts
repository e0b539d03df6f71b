// The whole machine, with no regard to control groups.
import { cpus, loadavg, totalmem } from 'node:os';
import { mem } from 'systeminformation/mem';

export interface Machine {
  platform: NodeJS.Platform;
  cores: number;
  memoryBytes: number;
  /** Memory that cannot be reclaimed, as a share of all. */
  memoryShare(): Promise<number>;
  load1(): number;
}

export function thisMachine(): Machine {
  return {
    platform: process.platform,
    cores: cpus().length,
    memoryBytes: totalmem(),
    async memoryShare() {
      const { total, available } = await mem();
      return 1 - available / total;
    },
    // systeminformation gives only the highest of the 1, 5 and 15 minute averages.
    load1: () => loadavg()[0] ?? Number.NaN,
  };
}
