import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import type { Options } from '../sanitize/options.js';
import type { Finding, Report } from '../sanitize/report.js';

/** What one process of a run leaves behind. */
export interface ProcessReport extends Report {
  program: string;
  /** Why hostfence could not attach to its ggml. */
  notAttached?: string;
}

/** In the order in which the processes started. */
export function readProcessReports(folder: string): ProcessReport[] {
  const names = readdirSync(folder).filter((name) => name.endsWith('.json'));
  return names.sort().map((name) => JSON.parse(readFileSync(join(folder, name), 'utf8')));
}

/** Counts add up, and peaks are those of the largest process. */
export function mergeReports(reports: readonly Report[]): Report {
  const findings = new Map<string, Finding>();
  for (const finding of reports.flatMap((report) => report.findings)) {
    const sides = [finding.earlier, finding.later].map(({ on, label, stack }) => [
      on,
      label,
      stack,
    ]);
    const key = JSON.stringify([finding.kind, finding.buffer, sides]);
    const first = findings.get(key);
    findings.set(key, { ...(first ?? finding), count: (first?.count ?? 0) + finding.count });
  }
  type Stat = keyof Report['stats'];
  const sum = (stat: Stat): number => reports.reduce((total, { stats }) => total + stats[stat], 0);
  const peak = (stat: Stat): number =>
    reports.reduce((most, { stats }) => Math.max(most, stats[stat]), 0);
  return {
    version: 1,
    findings: [...findings.values()],
    stats: {
      submits: sum('submits'),
      waits: sum('waits'),
      ringBytes: peak('ringBytes'),
      trapBytes: peak('trapBytes'),
      compareBytes: peak('compareBytes'),
      unguardedBytes: peak('unguardedBytes'),
    },
  };
}

/** Why a run must not pass as clean, if it must not. */
export function whyNothingWasChecked(
  reports: readonly ProcessReport[],
  { virtualIgpu, inputs = 'direct' }: Options,
  checking: boolean,
): string | undefined {
  const askedForNothing = !checking && !virtualIgpu && inputs === 'direct';
  if (askedForNothing || reports.some(({ stats }) => stats.submits > 0)) return undefined;
  if (reports.some(({ notAttached }) => notAttached)) return 'could not attach';
  if (reports.length === 0) {
    return "the program never used ggml's backend registry; it has no ggml, or links it statically";
  }
  if (!checking) return undefined;
  const advice = virtualIgpu ? 'is any of its work offloaded?' : 'with no GPU, add --virtual-igpu';
  return `ggml ran no asynchronous work; ${advice}`;
}
