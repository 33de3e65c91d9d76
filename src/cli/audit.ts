import { existsSync, readdirSync } from 'node:fs';
import { join, resolve } from 'node:path';
import type { Command } from 'commander';
import { audit } from '../audit/audit.js';
import { modes } from '../audit/cases.js';
import { Interruption } from '../audit/trial.js';
import { DeviceError } from '../errors.js';
import { exitCodes } from '../exit-codes.js';
import { onFile } from '../files.js';
import { endAs, programFileOf } from '../platform/index.js';
import { inRunFolder } from '../run/folder.js';
import { mergeReports } from '../run/reports.js';
import { comparedWith, hasNewFindings, readBaseline } from '../sanitize/baseline.js';
import { resolveOptions } from '../sanitize/options.js';
import { gapsIn } from '../sanitize/report.js';
import { TraceChecker } from '../sanitize/trace/check.js';
import { traceAt } from '../sanitize/trace/lines.js';
import { auditText, describeOmission } from './audit-text.js';
import { tell } from './output.js';
import {
  addRendererFlags,
  type ReportFlags,
  requireDistinct,
  startReports,
  suppressionsFlag,
  writeReports,
} from './report-flags.js';

const essential = programFileOf('llama-perplexity');

/** People name a build's folder, or an install's, as often as the one with the programs. */
function programsIn(folder: string): string {
  onFile('read', folder, () => readdirSync(folder));
  const found = ['.', 'bin', 'build/bin', 'bin/Release', 'build/bin/Release']
    .map((part) => resolve(folder, part))
    .find((path) => existsSync(join(path, essential)));
  if (found) return found;
  throw new DeviceError(
    `nothing was checked: ${folder} has no ${essential}; build that target, with -DBUILD_SHARED_LIBS=ON`,
  );
}

async function auditFolder(
  folder: string,
  flags: ReportFlags & { suppressions?: string },
): Promise<void> {
  const { suppressions } = resolveOptions({ suppressions: flags.suppressions });
  requireDistinct({ report: flags.report, sarif: flags.sarif, html: flags.html }, [
    suppressions,
    flags.baseline ?? '',
  ]);
  const baseline = flags.baseline === undefined ? undefined : readBaseline(flags.baseline);
  const rules = new TraceChecker(suppressions).result().report.suppressions;
  await startReports(flags, mergeReports([]));
  const programs = programsIn(folder);

  await inRunFolder(async ({ path: files }) => {
    const found = await audit({
      programs,
      files,
      suppressions: suppressions && resolve(suppressions),
      rules,
      wantsTraces: flags.html !== undefined,
      onMode: (mode) => tell(`[${modes.indexOf(mode) + 1}/${modes.length}] ${mode.name}`),
    });
    const report = comparedWith(baseline, found);
    const problems = report.failed.map((each) => `could not check ${describeOmission(each)}`);
    const isIncomplete = problems.length > 0 || report.cases === 0 || report.dropped !== undefined;
    if (hasNewFindings(report)) process.exitCode = exitCodes.finding;
    else if (isIncomplete) process.exitCode = exitCodes.nothingChecked;

    (flags.json ? console.error : console.log)(auditText(report));
    for (const line of [...gapsIn(report), ...problems]) tell(line);
    const traces = [...new Set(report.findings.flatMap(({ trace }) => trace ?? []))].map(traceAt);
    await writeReports(flags, { report, traces, problems, isTemporary: () => true });
  }).catch((error: unknown) => {
    if (!(error instanceof Interruption)) throw error;
    endAs(null, error.signal);
  });
}

export function addCommand(program: Command): void {
  const command = program
    .command('audit')
    .description(
      'find the races of a llama.cpp build, and say what hardware they affect; it needs no GPU',
    )
    .argument('<folder>', "the folder of llama.cpp's programs, such as build/bin");
  addRendererFlags(
    command,
    'print the JSON report on standard output, and the text on standard error',
  )
    .option('--report <file>', 'write the JSON report, which can serve as a baseline')
    .option(...suppressionsFlag)
    .action(auditFolder);
}
