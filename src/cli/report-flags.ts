import { fstatSync, statSync, writeFileSync } from 'node:fs';
import { resolve } from 'node:path';
import type { Command } from 'commander';
import { UsageError } from '../errors.js';
import { fileError } from '../files.js';
import { toHtml } from '../sanitize/render/page.js';
import { toSarif } from '../sanitize/render/sarif.js';
import { gapsIn, type Report } from '../sanitize/report.js';
import type { TraceSource } from '../sanitize/trace/lines.js';
import { printableJson } from '../text.js';
import { manifest } from './manifest.js';

/** The forms of a report, which `check`, `run` and `audit` share. */
export interface ReportFlags {
  json?: boolean;
  report?: string;
  sarif?: string;
  html?: string;
  baseline?: string;
}

export interface Results {
  report: Report;
  traces: readonly TraceSource[];
  /** Why the check was not complete, if it was not. */
  problems: readonly string[];
  /** A trace that is about to be deleted, which only the page may draw on. */
  isTemporary?(trace: string): boolean;
}

export const suppressionsFlag = [
  '--suppressions <file>',
  'pass over the findings that its kind:pattern lines match',
] as const;

export function addRendererFlags(command: Command, json: string): Command {
  return command
    .option('--json', json)
    .option('--sarif <file>', 'write the findings as SARIF 2.1.0, for code scanning')
    .option('--html <file>', 'write one page with a timeline of each group of findings')
    .option('--baseline <file>', 'fail only on groups of findings that this JSON report lacks');
}

/** A device or a pipe has no identity here, because it loses nothing by being written. */
function identityOf(file: string | number): string | undefined {
  try {
    // The ids of NTFS are too large for a number.
    const exact = { bigint: true } as const;
    const status = typeof file === 'number' ? fstatSync(file, exact) : statSync(file, exact);
    return status.isFile() ? `${status.dev}:${status.ino}` : undefined;
  } catch {
    return resolve(String(file));
  }
}

/** Refuses to write over an input, which may be a descriptor, or one output over another. */
export function requireDistinct(
  outputs: Record<string, string | undefined>,
  inputs: readonly (string | number)[],
): void {
  const taken = new Map(
    inputs.filter((file) => file !== '').map((file) => [identityOf(file), 'an input']),
  );
  for (const [flag, path] of Object.entries(outputs)) {
    const identity = path && identityOf(path);
    if (!identity) continue;
    if (taken.has(identity))
      throw new UsageError(`--${flag} ${path} is also ${taken.get(identity)}`);
    taken.set(identity, `the file of --${flag}`);
  }
}

function lasting({ report, isTemporary }: Results): Report {
  const findings = report.findings.map((finding) => {
    const { trace, earlier, later } = finding;
    if (!trace || !isTemporary?.(trace)) return finding;
    return {
      ...finding,
      trace: undefined,
      earlier: { ...earlier, line: undefined },
      later: { ...later, line: undefined },
    };
  });
  return { ...report, findings };
}

export async function writeReports(flags: ReportFlags, results: Results): Promise<void> {
  const { traces } = results;
  const problems = [...gapsIn(results.report), ...results.problems];
  const report = lasting(results);
  const jsonOf = (value: object): string => `${printableJson(value)}\n`;
  const failures: unknown[] = [];
  // One output on a full disk must not leave the others saying that hostfence did not finish.
  const write = (path: string, text: string): void => {
    try {
      writeFileSync(path, text);
    } catch (error) {
      failures.push(fileError('write', path, error));
    }
  };
  if (flags.json) process.stdout.write(jsonOf(report));
  if (flags.report) write(flags.report, jsonOf(report));
  if (flags.sarif) {
    write(
      flags.sarif,
      jsonOf(toSarif(report, { version: manifest.version, root: process.cwd(), problems })),
    );
  }
  if (flags.html) write(flags.html, await toHtml(results.report, traces, problems));
  if (failures.length > 0) throw failures[0];
}

/** A bad path should fail before the work, and an old report must not pass for this one. */
export async function startReports(flags: ReportFlags, empty: Report): Promise<void> {
  const ifFile = (path: string | undefined): string | undefined =>
    path && identityOf(path) ? path : undefined;
  const files = {
    report: ifFile(flags.report),
    sarif: ifFile(flags.sarif),
    html: ifFile(flags.html),
  };
  await writeReports(files, { report: empty, traces: [], problems: ['hostfence did not finish'] });
}
