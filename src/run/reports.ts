import { existsSync, readdirSync, readFileSync } from 'node:fs';
import { basename, join } from 'node:path';
import { addon } from '../addon.js';
import { entryOf } from '../maps.js';
import { mostOf, sumOf } from '../numbers.js';
import { whyNeverAttached } from '../platform/index.js';
import { groupsOf, withGroup } from '../sanitize/groups.js';
import type { Options } from '../sanitize/options.js';
import type { Finding, GuardKind, Report } from '../sanitize/report.js';
import type { Unsaved } from './ledger.js';

export interface Fallback {
  reason: string;
  count: number;
  explanation: string;
}

/** All asynchronous backends of one device. */
export interface BackendReport {
  name: string;
  acceptsHostBuffers: boolean;
  graphs: number;
  /** The graphs with an operand or a result in host memory, weights aside. */
  graphsOnHost: number;
  /** The graphs that were submitted while the one before was pending. */
  graphsAhead: number;
  /** The graphs that the ring submitted from a slot, leaving the host free to run ahead. */
  graphsInRing: number;
  /** How often the ring made the host wait instead, for each reason. */
  fallbacks: Fallback[];
  /** Why `--host-compute` left the device alone, if it was given and did. */
  hostComputeUnchanged?: string;
  /** The host memory that the backend's work used. The list is empty with checking off. */
  guards: { buffer: string; guard: GuardKind }[];
}

/** One CUDA or HIP runtime. */
export interface RuntimeReport {
  name: string;
  /** A virtual runtime skips every kernel. */
  virtual: boolean;
  kernels: number;
  /** The kernels that a virtual runtime has skipped, the most frequent first. */
  skippedKernels: { name: string; count: number }[];
  /** PyTorch's operators that ran with its CPU kernels, and those that were left to the GPU's. */
  operatorsRun: number;
  operatorsOnlyDeclared: number;
  /** The kernels with an argument that hostfence cannot look into, such as a struct. */
  kernelsThatMayHidePointers: number;
  /** Those that the virtual runtime ran because the host seemed to be waiting for them. */
  hostFunctionsRunForIdleHost: number;
  uploadsInRing: number;
  /** Bytes of file mappings that went through pinned slots, and that a virtual runtime was handed as they were. */
  mappedBytesStaged: number;
  mappedBytesUnstaged: number;
  /** The device allocations that went to managed memory, and the peak of their bytes. */
  overflows: number;
  overflowBytes: number;
  /** How often the ring did not stage an upload, for each reason. */
  fallbacks: Fallback[];
}

export interface RunReport extends Report {
  backends: BackendReport[];
  /** Absent if no process has used a runtime that hostfence followed. */
  runtimes?: RuntimeReport[];
}

/** What one process of a run leaves behind. */
export interface ProcessReport extends Report {
  /** A process that has not used ggml reports no backends. */
  backends?: BackendReport[];
  program: string;
  pid: number;
  /** The GGUF file on the process's command line. */
  model?: string;
  /** The file that the process wrote its trace to. */
  trace?: string;
  /** Why hostfence could not attach to the process's ggml. */
  notAttached?: string;
  runtimes?: RuntimeReport[];
  /** Why the runtime's layer ended the process. */
  stopped?: string;
}

/** Gives the reports in the order in which their processes started. */
export function readProcessReports(folder: string): ProcessReport[] {
  if (!existsSync(folder)) return []; // The program has emptied the temporary folder.
  const names = readdirSync(folder).filter((name) => name.endsWith('.json'));
  return names.sort().map((name) => JSON.parse(readFileSync(join(folder, name), 'utf8')));
}

/** Items with one key become the first of them, with the sum of their counts. */
function tallied<T extends { count: number }>(
  items: readonly T[],
  keyOf: (item: T) => string,
): T[] {
  const merged = new Map<string, T>();
  for (const item of items)
    entryOf(merged, keyOf(item), () => ({ ...item, count: 0 })).count += item.count;
  return [...merged.values()];
}

function keyOf({ kind, buffer, earlier, later }: Finding): string {
  const sides = [earlier, later].map(({ on, label, stack }) => [on, label, stack]);
  return JSON.stringify([kind, buffer, sides]);
}

/** A program linked with an older hostfence reports no sentences, and a sum outdates the headline. */
function worded(finding: Finding): Finding {
  const { offset, size, count, sentences } = finding;
  if (sentences && count === 1) return finding;
  const json = addon().wordFinding({ ...finding, begin: offset, end: offset + size });
  return { ...finding, sentences: JSON.parse(json) };
}

/** A built-in rule has line 0, and is listed only by the processes in which it had a hit. */
function mergeSuppressions(
  reports: readonly ProcessReport[],
  rules: Report['suppressions'] = [],
): Report['suppressions'] {
  const merged = new Map(rules.map((rule) => [`${rule.line} ${rule.rule}`, rule]));
  for (const { rule, line, hits: own } of reports.flatMap(
    ({ suppressions = [] }) => suppressions,
  )) {
    const key = `${line} ${rule}`;
    if (!merged.has(key) && line !== 0) continue;
    const hits = own + (merged.get(key)?.hits ?? 0);
    merged.set(key, { rule, line, hits, sentence: addon().wordSuppression(rule, line, hits) });
  }
  return merged.size > 0 ? [...merged.values()] : undefined;
}

function mergeBackends(backends: readonly BackendReport[]): BackendReport[] {
  return [...new Set(backends.map(({ name }) => name))].sort().map((name) => {
    const same = backends.filter((backend) => backend.name === name);
    const sum = (count: 'graphs' | 'graphsOnHost' | 'graphsAhead' | 'graphsInRing'): number =>
      sumOf(same, (backend) => backend[count]);
    const fallbacks = same.flatMap((backend) => backend.fallbacks);
    const guards = same.flatMap((backend) => backend.guards);
    return {
      name,
      acceptsHostBuffers: same.some(({ acceptsHostBuffers }) => acceptsHostBuffers),
      graphs: sum('graphs'),
      graphsOnHost: sum('graphsOnHost'),
      graphsAhead: sum('graphsAhead'),
      graphsInRing: sum('graphsInRing'),
      fallbacks: tallied(fallbacks, ({ reason }) => reason),
      hostComputeUnchanged: same[0]?.hostComputeUnchanged,
      guards: [...new Map(guards.map((entry) => [JSON.stringify(entry), entry])).values()],
    };
  });
}

function mergeRuntimes(runtimes: readonly RuntimeReport[]): RunReport['runtimes'] {
  const merged = new Map<string, RuntimeReport>();
  for (const next of runtimes) {
    const key = `${next.name} ${next.virtual}`;
    const both = [merged.get(key) ?? [], next].flat();
    merged.set(key, {
      ...next,
      kernels: sumOf(both, (each) => each.kernels),
      skippedKernels: tallied(
        both.flatMap((each) => each.skippedKernels),
        ({ name }) => name,
      ).sort((a, b) => b.count - a.count),
      operatorsRun: sumOf(both, (each) => each.operatorsRun),
      operatorsOnlyDeclared: sumOf(both, (each) => each.operatorsOnlyDeclared),
      kernelsThatMayHidePointers: sumOf(both, (each) => each.kernelsThatMayHidePointers),
      hostFunctionsRunForIdleHost: sumOf(both, (each) => each.hostFunctionsRunForIdleHost),
      uploadsInRing: sumOf(both, (each) => each.uploadsInRing),
      mappedBytesStaged: sumOf(both, (each) => each.mappedBytesStaged),
      mappedBytesUnstaged: sumOf(both, (each) => each.mappedBytesUnstaged),
      overflows: sumOf(both, (each) => each.overflows),
      overflowBytes: mostOf(both, (each) => each.overflowBytes),
      fallbacks: tallied(
        both.flatMap((each) => each.fallbacks),
        ({ reason }) => reason,
      ),
    });
  }
  return merged.size > 0 ? [...merged.values()] : undefined;
}

function mergeDropped(reports: readonly ProcessReport[], unsaved: number): Report['dropped'] {
  const lost = { call: 'a call', cause: 'its details were lost', count: unsaved, stack: [] };
  const all = [...reports.flatMap(({ dropped = [] }) => dropped), ...(unsaved > 0 ? [lost] : [])];
  return all.length > 0 ? tallied(all, ({ call }) => call) : undefined;
}

/** Gives the Python test that had the finding, or else the program with its model. */
function culpritOf({ program, model }: ProcessReport, { later }: Finding): string {
  const test = /^(test\w*) at .*\.py:\d+$/.exec(later.stack.at(-1) ?? '')?.[1];
  return test ?? (model ? `${program} on ${basename(model)}` : program);
}

/** Counts add up, and peaks are those of the largest process. `rules` are the run's suppressions. */
export function mergeReports(
  reports: readonly ProcessReport[],
  rules?: Report['suppressions'],
  unsaved: Unsaved = { findings: 0, droppedCalls: 0 },
): RunReport {
  const hits = new Map<string, string[]>();
  const all = reports.flatMap((report) =>
    report.findings.map(withGroup).map((finding) => {
      entryOf(hits, finding.group, () => []).push(culpritOf(report, finding));
      return finding;
    }),
  );
  const findings = tallied(all, keyOf).map(worded);
  type Stat = keyof Report['stats'];
  const sum = (stat: Stat): number => sumOf(reports, ({ stats }) => stats[stat] ?? 0);
  const peak = (stat: Stat): number => mostOf(reports, ({ stats }) => stats[stat] ?? 0);
  const lost = unsaved.findings + sumOf(reports, ({ lostFindings = 0 }) => lostFindings);
  return {
    version: 1,
    findings,
    groups: groupsOf(findings, (group) => hits.get(group) ?? []),
    stats: {
      submits: sum('submits'),
      waits: sum('waits'),
      ringBytes: peak('ringBytes'),
      trapBytes: peak('trapBytes'),
      compareBytes: peak('compareBytes'),
      unguardedBytes: peak('unguardedBytes'),
      unseenDownloadBytes: sum('unseenDownloadBytes') || undefined,
      waitsBesideBusyThread: sum('waitsBesideBusyThread') || undefined,
    },
    lostFindings: lost || undefined,
    dropped: mergeDropped(reports, unsaved.droppedCalls),
    suppressions: mergeSuppressions(reports, rules),
    backends: mergeBackends(reports.flatMap(({ backends = [] }) => backends)),
    runtimes: mergeRuntimes(reports.flatMap(({ runtimes = [] }) => runtimes)),
  };
}

/** Why a run must not pass as clean, if it must not. */
export function whyNothingWasChecked(
  reports: readonly ProcessReport[],
  { virtualIgpu, virtualCuda, virtualHip, checkRuntime, hostCompute, inputs = 'direct' }: Options,
  checking: boolean,
): string | undefined {
  const followsRuntime = virtualCuda || virtualHip || checkRuntime;
  const askedForNothing =
    !checking && !virtualIgpu && !followsRuntime && !hostCompute && inputs === 'direct';
  if (askedForNothing || reports.some(({ stats }) => stats.submits > 0)) return undefined;
  if (reports.some(({ notAttached }) => notAttached)) return 'could not attach';
  if (followsRuntime && !reports.some(({ backends }) => backends)) {
    if (reports.some(({ runtimes }) => runtimes))
      return `the program gave its runtime no work${virtualCuda || virtualHip ? '' : '; with no GPU, use --virtual-cuda or --virtual-hip'}`;
    return checkRuntime
      ? 'the program made no call to a shared CUDA or HIP runtime; build a CUDA program with `nvcc -cudart shared`'
      : `the program did not use ${virtualCuda ? 'CUDA 12 or 13' : 'HIP 6 or 7'}`;
  }
  if (reports.length === 0) return whyNeverAttached;
  if (!checking) return undefined;
  if (reports.every(({ backends }) => !backends)) return 'the program declared no work on a stream';
  const advice = virtualIgpu ? 'is any of its work offloaded?' : 'with no GPU, add --virtual-igpu';
  return `ggml ran no asynchronous work; ${advice}`;
}
