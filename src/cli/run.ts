import { writeFileSync } from 'node:fs';
import { constants } from 'node:os';
import type { Command } from 'commander';
import { exitCodes } from '../exit-codes.js';
import { onFile } from '../files.js';
import { type Outcome, runAttached } from '../run/attach.js';
import { mergeReports, type RunReport, whyNothingWasChecked } from '../run/reports.js';
import { summarize } from '../run/summary.js';
import type { Options } from '../sanitize/options.js';
import { type AttachFlags, addAttachFlags, readAttachFlags } from './attach-flags.js';
import { tell } from './output.js';

/** Ends this process as the program ended. */
function passOn({ code, signal }: Outcome): void {
  process.exitCode = signal ? 128 + constants.signals[signal] : (code ?? 0);
  // Node handles some signals itself until a listener has come and gone.
  if (signal && signal !== 'SIGKILL') process.once(signal, () => {}).removeAllListeners(signal);
  if (signal) process.kill(process.pid, signal);
}

function conclude(outcome: Outcome, report: RunReport, options: Options, checking: boolean): void {
  const unattached = outcome.reports.flatMap(({ program, notAttached }) =>
    notAttached ? `cannot attach to ${program}: ${notAttached}` : [],
  );
  for (const line of new Set(unattached)) tell(line);
  for (const { program, pid } of outcome.unfinished) {
    tell(`${program} (process ${pid}) is still running, and this report ends here`);
  }
  if (report.stats.submits > 0) {
    const usedVirtual = report.backends.some(
      ({ name, graphs }) => name.startsWith('Virtual') && graphs > 0,
    );
    if (options.virtualIgpu && !usedVirtual) tell('the program gave the virtual device no graph');
    for (const line of summarize(report, checking)) tell(line);
  }
  const reason = whyNothingWasChecked(outcome.reports, options, checking);
  if (reason) tell(`nothing was checked: ${reason}`);

  if (report.findings.length > 0) process.exitCode = exitCodes.finding;
  else if (outcome.code !== 0) passOn(outcome);
  else if (reason) process.exitCode = exitCodes.nothingChecked;
}

async function run(program: string, args: string[], flags: AttachFlags): Promise<void> {
  const { settings, options } = readAttachFlags(flags);
  const checking = options.sanitize ?? true;
  const save = (report: RunReport): void => {
    const text = `${JSON.stringify(report, undefined, 2)}\n`;
    if (options.report) onFile('write', options.report, () => writeFileSync(options.report, text));
  };
  // A bad path should fail before the run, and an old report must not pass for this run's.
  save(mergeReports([]));

  const outcome = await runAttached(program, args, { ...settings, sanitize: checking });
  const report = mergeReports(outcome.reports);
  save(report);
  conclude(outcome, report, options, checking);
}

export function addRunCommand(program: Command): void {
  const command = program
    .command('run')
    .description('check an unmodified ggml program, such as llama.cpp, or one that links hostfence')
    .usage('[options] -- <program> [args...]')
    .argument('<program>')
    .argument('[args...]');
  addAttachFlags(command, 'direct (default), copy, sync or ring', 'Checks unless SANITIZE=0.')
    .passThroughOptions()
    .action(run);
}
