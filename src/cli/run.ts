import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import type { Command } from 'commander';
import { exitCodes } from '../exit-codes.js';
import { onFile } from '../files.js';
import { endAs } from '../platform/index.js';
import { type Outcome, runAttached } from '../run/attach.js';
import { inRunFolder } from '../run/folder.js';
import { mergeReports, type RunReport, whyNothingWasChecked } from '../run/reports.js';
import { hostComputeLines, ranAheadOf, summarize } from '../run/summary.js';
import { comparedWith, hasNewFindings, readBaseline } from '../sanitize/baseline.js';
import type { Options } from '../sanitize/options.js';
import { gapsIn } from '../sanitize/report.js';
import { TraceChecker } from '../sanitize/trace/check.js';
import { traceAt } from '../sanitize/trace/lines.js';
import { type AttachFlags, addAttachFlags, readAttachFlags } from './attach-flags.js';
import { tellAfterProgram } from './output.js';
import {
  addRendererFlags,
  type ReportFlags,
  requireDistinct,
  startReports,
  writeReports,
} from './report-flags.js';

/** What kept the run from being checked in full. */
function problemsOf(outcome: Outcome): string[] {
  const unattached = outcome.reports.flatMap(({ program, notAttached }) =>
    notAttached ? `cannot attach to ${program}: ${notAttached}` : [],
  );
  const stopped = outcome.reports.flatMap(({ program, stopped: why }) =>
    why ? `${program} was stopped: ${why}` : [],
  );
  const unfinished = outcome.unfinished.map(
    ({ program, pid }) => `${program} (process ${pid}) is still running, and this report ends here`,
  );
  return [...new Set([...unattached, ...stopped, ...unfinished])];
}

function summaryOf(report: RunReport, options: Options, checking: boolean): string[] {
  if (report.stats.submits === 0 && report.findings.length === 0) return [];
  const { backends } = report;
  const usedVirtual = backends.some(({ name, graphs }) => name.startsWith('Virtual') && graphs > 0);
  const unused =
    options.virtualIgpu && !usedVirtual ? ['the program gave the virtual device no graph'] : [];
  return [...unused, ...summarize(report, checking)];
}

/** A host that waits for each graph before it prepares the next cannot have the input race. */
function whyNotAhead(report: RunReport): string | undefined {
  if (report.backends.some((backend) => ranAheadOf(backend, report))) return undefined;
  return report.backends.length > 0
    ? 'the host never ran ahead of a device; give the program a prompt of several chunks'
    : "--require-ahead counts the graphs of ggml's devices, and the program used none";
}

async function run(
  program: string,
  args: string[],
  flags: AttachFlags & ReportFlags & { requireAhead?: boolean },
): Promise<void> {
  // A known finding must not stop the program before it gets to a new one.
  const keepGoing = flags.baseline === undefined ? flags.keepGoing : true;
  const { settings, options } = readAttachFlags({ ...flags, keepGoing });
  const checking = options.sanitize ?? true;
  const outputs = { ...flags, report: options.report };
  const { report: reportFile, trace, suppressions } = options;
  requireDistinct({ report: reportFile, trace, sarif: flags.sarif, html: flags.html }, [
    suppressions,
    flags.baseline ?? '',
  ]);
  const baseline = flags.baseline === undefined ? undefined : readBaseline(flags.baseline);
  const unused = new TraceChecker(suppressions).result().report.suppressions;
  await startReports(outputs, mergeReports([]));
  // A process takes the file only if it is empty.
  if (trace) onFile('write', trace, () => writeFileSync(trace, ''));

  const verdict = await inRunFolder(async (folder) => {
    const traceFile = settings.trace ?? (flags.html && join(folder.path, 'trace.jsonl'));
    const outcome = await runAttached(folder, [program, ...args], {
      settings: { ...settings, sanitize: checking, trace: traceFile },
      runtimes: options,
      spawning: { stdio: [0, flags.json ? 2 : 1, 2] },
    });
    const report = comparedWith(baseline, mergeReports(outcome.reports, unused, outcome.unsaved));
    const found = hasNewFindings(report);
    // No output that fails from here on can take this back.
    if (found) process.exitCode = exitCodes.finding;
    const traces = [...new Set(outcome.reports.flatMap((each) => each.trace ?? []))];
    const wasStopped = outcome.reports.some(({ stopped }) => stopped);
    const reason =
      found || wasStopped ? undefined : whyNothingWasChecked(outcome.reports, options, checking);
    const weakness = flags.requireAhead && !found && !reason && whyNotAhead(report);
    const before = problemsOf(outcome);
    const after = [
      ...(reason ? [`nothing was checked: ${reason}`] : []),
      ...(weakness ? [`the check proves little: ${weakness}`] : []),
    ];
    const written = trace && traces.length > 1 ? [`traces: ${traces.join(', ')}`] : [];
    const usedGgml = outcome.reports.some(({ backends, notAttached }) => backends && !notAttached);
    const unchanged = options.hostCompute && usedGgml ? hostComputeLines(report) : [];
    const summary = summaryOf(report, options, checking);
    tellAfterProgram([
      ...before,
      ...gapsIn(report),
      ...unchanged,
      ...summary,
      ...written,
      ...after,
    ]);

    const unchecked = checking ? [] : ['checking was off'];
    const failed =
      outcome.code !== 0 && !found
        ? [`the program failed with ${outcome.signal ?? `code ${outcome.code}`}`]
        : [];
    await writeReports(outputs, {
      report,
      traces: traces.map(traceAt),
      problems: [...before, ...after, ...unchecked, ...failed],
      isTemporary: (path) => path.startsWith(folder.path),
    });
    return {
      outcome,
      found,
      isIncomplete: wasStopped || after.length > 0 || report.dropped !== undefined,
    };
  });

  if (verdict.found) return;
  if (verdict.outcome.code !== 0) endAs(verdict.outcome.code, verdict.outcome.signal);
  else if (verdict.isIncomplete) process.exitCode = exitCodes.nothingChecked;
}

export function addCommand(program: Command): void {
  const command = program
    .command('run')
    .description('check an unmodified ggml, CUDA or HIP program, or one that uses hostfence')
    .usage('[options] -- <program> [args...]')
    .argument('<program>')
    .argument('[args...]');
  addAttachFlags(command, {
    policies: 'direct (default), copy, sync or ring',
    checking: 'Checks unless SANITIZE=0.',
    applies: (key) => key !== 'protect',
  });
  addRendererFlags(
    command,
    "print the JSON report on standard output, and the program's on standard error",
  )
    .option('--require-ahead', 'exit 69 if the host never ran ahead of a device of ggml')
    .passThroughOptions()
    .action(run);
}
