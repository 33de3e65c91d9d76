import { dirname } from 'node:path/posix';
import { numberIn, SystemFiles } from './system-files.js';

export interface HostMemory {
  /** Without any carve-out. */
  ramBytes: number | null;
  availableBytes: number | null;
  /** The smallest limit of this process's control group and those above it. */
  cgroupLimitBytes: number | null;
  cgroupFreeBytes: number | null;
}

/** The least of those that are known. */
export function leastOf(...values: (number | null)[]): number | null {
  const known = values.filter((value) => value !== null);
  return known.length > 0 ? Math.min(...known) : null;
}

const cgroupVersions = [
  {
    line: /^0::(.*)$/m,
    mount: 'sys/fs/cgroup',
    limits: ['memory.max', 'memory.high'],
    usage: 'memory.current',
    stat: '',
  },
  {
    line: /^\d+:(?:\w+,)*memory(?:,\w+)*:(.*)$/m,
    mount: 'sys/fs/cgroup/memory',
    limits: ['memory.limit_in_bytes'],
    usage: 'memory.usage_in_bytes',
    stat: 'total_',
  },
];

function readCgroups(files: SystemFiles): { limit: number; free: number | null }[] {
  const own = files.text('proc/self/cgroup') ?? '';
  return cgroupVersions.flatMap(({ line, mount, limits, usage, stat }) => {
    const paths = [line.exec(own)?.[1]?.trim() ?? '/'];
    for (const path of paths) if (dirname(path) !== path) paths.push(dirname(path));
    return paths.flatMap((path) => {
      // No limit is spelt `max`, or as a number past 2^53.
      const limit = leastOf(...limits.map((name) => files.number(`${mount}/${path}/${name}`)));
      if (limit === null) return [];
      const used = files.number(`${mount}/${path}/${usage}`);
      // Usage counts the page cache, which gives way.
      const counts = files.fields(`${mount}/${path}/memory.stat`);
      const cacheOf = (name: string): number => numberIn(counts.get(stat + name)) ?? 0;
      const cache = cacheOf('active_file') + cacheOf('inactive_file');
      return { limit, free: used === null ? null : Math.max(0, limit - Math.max(0, used - cache)) };
    });
  });
}

export function readHost(files = new SystemFiles()): HostMemory {
  const meminfo = files.fields('proc/meminfo');
  const cgroups = readCgroups(files);
  return {
    ramBytes: numberIn(meminfo.get('MemTotal'), 1024),
    availableBytes: numberIn(meminfo.get('MemAvailable'), 1024),
    cgroupLimitBytes: leastOf(...cgroups.map(({ limit }) => limit)),
    cgroupFreeBytes: leastOf(...cgroups.map(({ free }) => free)),
  };
}

/**
 * What can still be taken from the host. It keeps back a twentieth, up to 1 GiB: the rest of the
 * program needs some, and the price of being wrong is the OOM killer.
 */
export function roomOn({
  ramBytes,
  availableBytes,
  cgroupLimitBytes,
  cgroupFreeBytes,
}: HostMemory): number | null {
  if (availableBytes === null) return null;
  const reserve = Math.min(
    2 ** 30,
    Math.ceil((leastOf(ramBytes, cgroupLimitBytes) ?? availableBytes) / 20),
  );
  return Math.max(0, Math.min(availableBytes, cgroupFreeBytes ?? Infinity) - reserve);
}
