// One run of one case, under one input policy.
import { createHash } from 'node:crypto';
import {
  closeSync,
  copyFileSync,
  existsSync,
  mkdtempSync,
  openSync,
  readFileSync,
  rmSync,
} from 'node:fs';
import { join } from 'node:path';
import { programFileOf } from '../platform/index.js';
import { runAttached } from '../run/attach.js';
import { inRunFolder } from '../run/folder.js';
import type { ProcessReport } from '../run/reports.js';
import type { InputPolicy } from '../sanitize/options.js';
import { argumentsOf, type Case, modelFileOf, resultFile, textFile } from './cases.js';

const mostSeconds = 120;

export interface Workshop {
  /** The folder of llama.cpp's programs. */
  programs: string;
  /** A folder that has the models and the text. */
  files: string;
  suppressions?: string;
}

export interface Trial {
  case: Case;
  inputs: InputPolicy;
  reports: ProcessReport[];
  /** It is a digest of what the program computed. */
  result: string;
  /** Why the program failed, if it did. */
  failure?: string;
  /** What the checker could not keep of the run. */
  unsaved: { findings: number; droppedCalls: number };
}

/** The user has stopped the audit. */
export class Interruption extends Error {
  constructor(readonly signal: NodeJS.Signals) {
    super(`interrupted by ${signal}`);
  }
}

/**
 * The first error in llama.cpp's log is the cause, and the later ones are its consequences. ggml
 * prints an assertion past the log's thread, so it can follow the timestamp of any other line.
 */
function complaintIn(log: string): string | undefined {
  const line = log.split('\n').find((each) => /\berror\b|GGML_ASSERT|^[\d.]+ E /.test(each));
  return line
    ?.replace(/^[\d.]+ +([DIWE] +)?/, '')
    .replace(/^\S*[\\/]/, '')
    .trim()
    .slice(0, 200);
}

export function runTrial(
  workshop: Workshop,
  given: Case,
  inputs: InputPolicy,
  trace?: string,
): Promise<Trial> {
  const { profile, mode, architecture } = given;
  return inRunFolder(async (folder) => {
    // Each trial has a folder of its own, because the programs write files under fixed names.
    const cwd = mkdtempSync(join(workshop.files, 'trial-'));
    for (const name of [textFile, modelFileOf(architecture)])
      copyFileSync(join(workshop.files, name), join(cwd, name));
    const outputs = ['output', 'log'].map((name) => openSync(join(cwd, name), 'w'));
    try {
      const { code, signal, wasInterrupted, reports, unsaved } = await runAttached(
        folder,
        [join(workshop.programs, programFileOf(mode.program)), ...argumentsOf(given)],
        {
          settings: {
            profile,
            virtual_kind: mode.isDiscrete ? 'discrete' : undefined,
            virtual_count: mode.devices,
            timing: 'late',
            inputs,
            // The reference is wanted only for its result.
            sanitize: inputs !== 'sync',
            keep_going: true,
            trace: trace ?? '',
            suppressions: workshop.suppressions,
          },
          runtimes: { virtualCuda: false, virtualHip: false, checkRuntime: false },
          spawning: {
            stdio: ['ignore', ...outputs],
            cwd,
            timeout: mostSeconds * 1000,
            killSignal: 'SIGKILL',
          },
        },
      );
      if (wasInterrupted) throw new Interruption(signal ?? 'SIGINT');
      const read = (name: string): Buffer => readFileSync(join(cwd, name));
      const ending =
        signal === 'SIGKILL'
          ? `it was killed, or ran for over ${mostSeconds} s`
          : `it ended with ${signal ?? `code ${code}`}`;
      return {
        case: given,
        inputs,
        reports,
        result: createHash('sha256')
          .update(read(existsSync(join(cwd, resultFile)) ? resultFile : 'output'))
          .digest('hex'),
        failure: code === 0 ? undefined : (complaintIn(read('log').toString()) ?? ending),
        unsaved,
      };
    } finally {
      outputs.forEach(closeSync);
      rmSync(cwd, { recursive: true, force: true, maxRetries: 3 });
    }
  });
}
