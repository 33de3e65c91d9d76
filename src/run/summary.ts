import { groupLines } from '../sanitize/groups.js';
import { suppressionLines } from '../sanitize/report.js';
import { counted, inBytes } from '../text.js';
import type { BackendReport, RunReport, RuntimeReport } from './reports.js';

function describeFallbacks({ fallbacks }: BackendReport): string[] {
  return fallbacks.map(
    ({ count, explanation }) => `the ring waited ${counted(count, 'time')} because ${explanation}`,
  );
}

/** The first finding stops the program before it can submit the graph that would be counted. */
export const ranAheadOf = (
  { name, graphsAhead }: BackendReport,
  { findings }: RunReport,
): boolean =>
  graphsAhead > 0 ||
  findings.some(
    ({ earlier, later }) => earlier.on.replace(/#\d+$/, '') === name && later.on === 'host',
  );

function describeBackend(backend: BackendReport, report: RunReport, checking: boolean): string {
  const { name, acceptsHostBuffers, graphs, graphsOnHost, graphsAhead, guards } = backend;
  if (graphs === 0) return `${name}: ran no graph`;
  const unused = acceptsHostBuffers
    ? 'accepts host buffers, but computed on none'
    : 'does not compute on host buffers';
  const memory =
    graphsOnHost > 0
      ? `computes on host buffers (${graphsOnHost} of ${counted(graphs, 'graph')})`
      : unused;
  const times = graphsAhead > 0 ? ` (${counted(graphsAhead, 'time')})` : '';
  const lead = ranAheadOf(backend, report)
    ? `the host ran ahead of it${times}`
    : 'the host never ran ahead of it';
  const guarded = guards.map(({ buffer, guard }) => `${guard} on ${buffer}`).join(', ');
  const watch = `guards: ${guarded || 'it used no host memory'}`;
  return `${name}: ${[memory, lead, ...describeFallbacks(backend), ...(checking ? [watch] : [])].join('; ')}`;
}

const mostKernelsNamed = 5;

function describeSkipped({ kernels, skippedKernels, operatorsRun }: RuntimeReport): string {
  const skipped = `${counted(kernels, 'kernel')} skipped`;
  if (operatorsRun === 0) return `${skipped}, so no value that a kernel computes means anything`;
  const ran = `${counted(operatorsRun, 'operator')} of PyTorch's ran on the CPU`;
  if (kernels === 0) return `${ran}; no kernel was skipped`;
  const named = skippedKernels.slice(0, mostKernelsNamed);
  const others = skippedKernels.length - named.length;
  const names = [
    ...named.map(({ name, count }) => `${name} (${count})`),
    ...(others > 0 ? [counted(others, 'other')] : []),
  ];
  return `${ran}; ${skipped}, whose results mean nothing: ${names.join(', ')}`;
}

function describeRuntime(runtime: RuntimeReport, checking: boolean): string {
  const {
    name,
    kernels,
    kernelsThatMayHidePointers: opaque,
    hostFunctionsRunForIdleHost: idle,
    operatorsOnlyDeclared: declared,
    uploadsInRing,
  } = runtime;
  const parts = [
    runtime.virtual ? describeSkipped(runtime) : `${counted(kernels, 'kernel')} launched`,
    declared > 0 && `${counted(declared, 'operator')} of PyTorch's had only operands declared`,
    checking && opaque > 0 && `${opaque} had arguments that may hide pointers`,
    idle > 0 &&
      `${counted(idle, 'host function')} ran because the host was idle, which counts as a wait`,
    uploadsInRing > 0 && `the ring staged ${counted(uploadsInRing, 'upload')}`,
    runtime.mappedBytesStaged > 0 &&
      `${inBytes(runtime.mappedBytesStaged)} of file mappings went through pinned slots`,
    runtime.overflows > 0 &&
      `${counted(runtime.overflows, 'allocation')} overflowed to managed memory, at most ${inBytes(runtime.overflowBytes)} at once`,
    ...runtime.fallbacks.map(
      ({ count, explanation }) => `${counted(count, 'time')} ${explanation}`,
    ),
  ];
  return `${runtime.virtual ? 'virtual ' : ''}${name}: ${parts.filter(Boolean).join('; ')}`;
}

/** Where `--host-compute` had no effect on a ggml program, and why. */
export function hostComputeLines({ backends }: RunReport): string[] {
  if (backends.length === 0) return ['--host-compute changed nothing: ggml used no GPU'];
  return backends.flatMap(({ name, hostComputeUnchanged, graphsOnHost }) => {
    const unused = graphsOnHost === 0 && 'the program gave it no graph that uses pinned memory';
    const reason = hostComputeUnchanged ?? unused;
    return reason ? `--host-compute changed nothing on ${name}: ${reason}` : [];
  });
}

/** The lines that close a run: findings with their counts, suppressions, devices, and the totals. */
export function summarize(report: RunReport, checking: boolean): string[] {
  const { findings, groups = [], stats, backends, runtimes = [] } = report;
  const work = `${counted(stats.submits, 'submit')}, ${counted(stats.waits, 'wait')}`;
  const ring = stats.ringBytes > 0 ? `, a ring of ${stats.ringBytes} bytes` : '';
  const guards = `trap ${stats.trapBytes}, compare ${stats.compareBytes}, none ${stats.unguardedBytes}`;
  const unseen = stats.unseenDownloadBytes
    ? `; an early read would have gone unseen in ${counted(stats.unseenDownloadBytes, 'downloaded byte')}`
    : '';
  const grouped = groups.length < findings.length ? ` (${counted(groups.length, 'group')})` : '';
  const found = `${counted(findings.length + (report.lostFindings ?? 0), 'finding')}${grouped}`;
  const hurried = stats.waitsBesideBusyThread
    ? [
        `${counted(stats.waitsBesideBusyThread, 'wait')} ended while another thread was busy, which can hide that thread's race; see thread_patience_ms`,
      ]
    : [];
  return [
    // A harness may have kept the processes' own reports to itself.
    ...groupLines(report),
    ...(checking ? suppressionLines(report) : []),
    ...backends.map((backend) => describeBackend(backend, report, checking)),
    ...runtimes.map((runtime) => describeRuntime(runtime, checking)),
    ...(checking ? hurried : []),
    checking
      ? `${found} in ${work}${ring}; peak bytes by guard: ${guards}${unseen}`
      : `checking was off; ${work}${ring}`,
  ];
}
