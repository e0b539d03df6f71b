import { linuxBusyCollector, portableBusyCollector } from './busy.ts';
import { type Cgroup, readNumber } from './cgroups.ts';
import { type Collector, type Host, trackShares } from './collector.ts';

function usedMs(host: Host, { version, dir, path }: Cgroup): number {
  if (version === 2) return readNumber(dir, 'cpu.stat', 'usage_usec') / 1e3;
  const account = host.cgroups().cpuacct.find((group) => group.path === path);
  if (!account) throw new Error(`the cgroup ${path} has a CPU quota but no cpuacct group; turn on CPU accounting`);
  return readNumber(account.dir, 'cpuacct.usage') / 1e6;
}

/** Under a quota, the share of it that was used. Otherwise how busy the node's CPUs were. */
export function cpuCollector(host: Host): Collector {
  const busy = host.machine.platform === 'linux' ? linuxBusyCollector(host) : portableBusyCollector();
  const quotaShare = trackShares();
  return () => {
    const { quotas } = host.allowance();
    if (quotas.length === 0) return busy();
    return quotaShare(
      new Map(
        quotas.map(({ group, cores }) => [
          `${cores} ${group.dir}`,
          { part: usedMs(host, group), whole: host.nowMs() * cores },
        ]),
      ),
    );
  };
}
