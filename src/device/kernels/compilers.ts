import { basename } from 'node:path';
import which from 'which';
import { builtFile } from '../../addon.js';
import { CompileError } from '../../errors.js';
import { hiprtcBeside, programFileOf, toolchain } from '../../platform/index.js';
import type { DeviceInfo } from '../info.js';
import { nvccTargetFlags } from './nvcc.js';

export type Target = Pick<DeviceInfo, 'kind' | 'architecture' | 'library'>;

/** A command that compiles one file. It always runs in a process of its own. */
export interface Compiler {
  name: string;
  program: string;
  /** The file that changes when the compiler does. */
  identity: string;
  arguments(source: string, output: string): string[];
}

// Without fused multiply-adds, devices differ only where their math libraries do.
const clangFlags = ['-std=c++17', '-O3', '-ffp-contract=off', '-fno-strict-aliasing'];

function findProgram(variable: string, candidates: string[]): string {
  const named = process.env[variable];
  const names = named ? [named] : candidates;
  const found = names.map((name) => which.sync(name, { nothrow: true })).find(Boolean);
  if (found) return found;
  throw new CompileError(
    `kernels need ${names[0]}, which is not found; set ${variable} to its path`,
  );
}

export function compilerFor({ kind, architecture, library }: Target): Compiler {
  if (kind === 'hip') {
    const identity = hiprtcBeside(library);
    const flags = [...clangFlags, `--offload-arch=${architecture}`];
    const program = builtFile(programFileOf('hostfence_hiprtc'));
    return {
      name: 'hiprtc',
      program,
      identity,
      arguments: (source, output) => [identity, source, output, ...flags],
    };
  }
  const isCuda = kind === 'cuda';
  const program = isCuda
    ? findProgram('CUDACXX', toolchain.nvcc)
    : findProgram('CXX', toolchain.cxx);
  const flags = isCuda
    ? ['-std=c++17', '--fmad=false', ...nvccTargetFlags(program, architecture), '-x', 'cu']
    : [...clangFlags, ...toolchain.moduleFlags, '-x', 'c++'];
  return {
    name: basename(program),
    program,
    identity: program,
    arguments: (source, output) => [...flags, '-o', output, source],
  };
}
