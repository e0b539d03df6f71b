import { type Cgroup, readNumber } from './cgroups.ts';
import { type Collector, type Host, trackShares } from './collector.ts';

function usedMs(host: Host, { version, dir, path }: Cgroup): number {
  if (version === 2) return readNumber(dir, 'cpu.stat', 'usage_usec') / 1e3;
  const account = host.cgroups().cpuacct.find((group) => group.path === path);
  if (!account) throw new Error(`the cgroup ${path} has a CPU quota but no cpuacct group; turn on CPU accounting`);
  return readNumber(account.dir, 'cpuacct.usage') / 1e6;
}

/** Under a quota, the share of it that was used. Otherwise how busy the node's CPUs were, whoever kept them busy. */
export function cpuCollector(host: Host): Collector {
  const quotaShare = trackShares();
  let primed = false;
  return async () => {
    const { cpus, quotas } = host.allowance();
    const share = quotaShare(
      new Map(
        quotas.map(({ group, cores }) => [
          `${cores} ${group.dir}`,
          { part: usedMs(host, group), whole: host.nowMs() * cores },
        ]),
      ),
    );
    const continues = primed;
    primed = quotas.length === 0;
    if (quotas.length > 0) return share;
    const times = (await host.machine.cpuTimes()).filter((_, position) => cpus?.includes(position) ?? true);
    if (!continues) return undefined;
    const busyMs = times.reduce((sum, cpu) => sum + cpu.busyMs, 0);
    // The kernel's count of time spent waiting for I/O can step back.
    const idleMs = times.reduce((sum, cpu) => sum + Math.max(0, cpu.idleMs), 0);
    if (!(busyMs >= 0 && busyMs + idleMs > 0))
      throw new Error('the system reports no CPU time; is /proc/stat readable?');
    return busyMs / (busyMs + idleMs);
  };
}
