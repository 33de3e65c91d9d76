import { dirname } from 'node:path/posix';
import { leastOf } from '../../numbers.js';
import type { HostMemory } from '../reading.js';
import { numberIn, SystemFiles } from './system-files.js';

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
 * Pages that the GPU driver has kept from earlier frees, which do not count as available. Only new
 * kernels tell every user. Older ones tell root, through debugfs.
 */
export function bytesKeptByDriver(files = new SystemFiles()): number | null {
  const pages = /^total\s*:\s*(\d+) of/m.exec(
    files.text('sys/kernel/debug/ttm/page_pool') ?? '',
  )?.[1];
  return numberIn(files.fields('proc/meminfo').get('GPUReclaim'), 1024) ?? numberIn(pages, 4096);
}

/** What a search for the largest allocation keeps back, beyond what any allocation does. */
export const searchMarginBytes: number = 0;
