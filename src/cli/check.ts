import { createWriteStream, mkdtempSync, rmSync, statSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { pipeline } from 'node:stream/promises';
import type { Command } from 'commander';
import { FileError, UsageError } from '../errors.js';
import { exitCodes } from '../exit-codes.js';
import { fileError, onFile } from '../files.js';
import { entryOf } from '../maps.js';
import { comparedWith, hasNewFindings, readBaseline } from '../sanitize/baseline.js';
import { describeGroup, goneLines, groupsOf } from '../sanitize/groups.js';
import { resolveOptions } from '../sanitize/options.js';
import { suppressionLines } from '../sanitize/report.js';
import { mostFindings, TraceChecker } from '../sanitize/trace/check.js';
import { type TraceSource, traceAt } from '../sanitize/trace/lines.js';
import { counted, printable } from '../text.js';
import { tell } from './output.js';
import {
  addRendererFlags,
  type ReportFlags,
  requireDistinct,
  startReports,
  suppressionsFlag,
  writeReports,
} from './report-flags.js';

const standardInputDescriptor = 0;
const standardInput: TraceSource = { name: 'stdin', open: () => process.stdin };

/** The page reads a trace a second time, which a pipe does not allow. */
async function rereadable(source: TraceSource, copy: string): Promise<TraceSource> {
  const isFile =
    source !== standardInput && onFile('read', source.name, () => statSync(source.name)).isFile();
  if (isFile) return source;
  await pipeline(source.open(), createWriteStream(copy)).catch((error: unknown) => {
    throw fileError('read', source.name, error);
  });
  return { ...traceAt(copy), name: source.name };
}

interface Tally {
  traces: TraceSource[];
  events: number;
  problems: { text: string; kind: 'bad' | 'cut' | 'empty' | 'full' }[];
}

function limitReached(checker: TraceChecker): string {
  return checker.result().texts.length >= mostFindings
    ? `at ${mostFindings} distinct findings`
    : 'where it became too costly to go on; mend these findings first';
}

async function checkAll(
  checker: TraceChecker,
  paths: string[],
  copies: string | undefined,
): Promise<Tally> {
  const tally: Tally = { traces: [], events: 0, problems: [] };
  const note = (kind: Tally['problems'][number]['kind'], text: string): void => {
    tally.problems.push({ kind, text });
  };
  for (const [i, path] of paths.entries()) {
    try {
      const given = path === '-' ? standardInput : traceAt(path);
      const source = copies ? await rereadable(given, join(copies, String(i))) : given;
      tally.traces.push(source);
      const { events, hasStreamWork, cutAt, isFull } = await checker.check(source);
      tally.events += events;
      if (cutAt)
        note(
          'cut',
          `${source.name}:${cutAt}: warning: the trace is cut off in this line, and was checked up to it`,
        );
      else if (events === 0) note('empty', `nothing was checked: ${source.name} has no events`);
      else if (!hasStreamWork && !isFull)
        note('empty', `nothing was checked: ${source.name} has no work on a stream`);
      if (isFull) note('full', `checking stopped in ${source.name}, ${limitReached(checker)}`);
      if (isFull) break;
    } catch (error) {
      if (!(error instanceof FileError)) throw error;
      note('bad', error.message);
    }
  }
  return tally;
}

function exitCodeOf({ problems }: Tally, found: boolean): number {
  const had = (kind: string): boolean => problems.some((problem) => problem.kind === kind);
  if (had('bad')) return exitCodes.badInput;
  if (found) return exitCodes.finding;
  if (had('cut')) return exitCodes.badInput;
  return had('empty') ? exitCodes.nothingChecked : 0;
}

async function check(
  given: string[],
  flags: ReportFlags & { suppressions?: string },
): Promise<void> {
  if (given.length === 0 && process.stdin.isTTY)
    throw new UsageError('name a trace, or pipe one in');
  const paths = given.length > 0 ? given : ['-'];
  const { suppressions } = resolveOptions({ suppressions: flags.suppressions });
  const { report: reportFile, sarif, html } = flags;
  const inputs = paths.map((path) => (path === '-' ? standardInputDescriptor : path));
  requireDistinct({ report: reportFile, sarif, html }, [
    ...inputs,
    suppressions,
    flags.baseline ?? '',
  ]);
  const baseline = flags.baseline === undefined ? undefined : readBaseline(flags.baseline);
  const checker = new TraceChecker(suppressions);
  await startReports(flags, checker.result().report);

  const copies = html && onFile('write', tmpdir(), () => mkdtempSync(join(tmpdir(), 'hostfence-')));
  try {
    const tally = await checkAll(checker, paths, copies);
    const { report: own, texts } = checker.result();
    const traces = new Map<string, string[]>();
    for (const { group, trace } of own.findings) entryOf(traces, group, () => []).push(trace ?? '');
    const groups = groupsOf(own.findings, (group) => traces.get(group) ?? []);
    const report = comparedWith(baseline, { ...own, groups });
    const problems = tally.problems.map(({ text }) => text);
    const code = exitCodeOf(tally, hasNewFindings(report));
    // The verdict comes first, because writing the reports can fail.
    process.exitCode = code;
    for (const group of report.groups) {
      const isWorthALine = group.findings.length > 1 || baseline;
      const line = isWorthALine
        ? `  Group ${group.fingerprint}: ${printable(describeGroup(group))}\n`
        : '';
      process.stderr.write(`hostfence: ${texts[group.findings[0] as number]}${line}\n`);
    }
    // After bad input the totals would be of a part only, and could pass for a verdict.
    if (tally.events > 0 && code !== exitCodes.badInput) {
      for (const line of [...goneLines(report), ...suppressionLines(report)]) tell(line);
      tell(`${counted(texts.length, 'finding')} in ${counted(tally.events, 'event')}`);
    }
    for (const problem of problems) tell(problem);
    await writeReports(flags, { report, traces: tally.traces, problems });
  } finally {
    if (copies) rmSync(copies, { recursive: true, force: true });
  }
}

export function addCommand(program: Command): void {
  const command = program
    .command('check')
    .description('check traces that hostfence, or an engine in any language, has written')
    .argument('[traces...]', 'JSON Lines files; - or none is standard input');
  addRendererFlags(command, 'print the JSON report on standard output')
    .option('--report <file>', 'write the JSON report')
    .option(...suppressionsFlag)
    .option('--keep-going', 'accepted as in run: a trace is always checked to its end')
    .action(check);
}
