import { existsSync, readdirSync } from 'node:fs';
import { basename, dirname, join } from 'node:path';
import which from 'which';
import { builtFile } from '../../addon.js';
import { CompileError } from '../../errors.js';
import type { DeviceInfo } from '../context.js';
import { nvccTargetFlags } from './nvcc.js';

export interface Target {
  kind: DeviceInfo['kind'];
  architecture: string;
  /** The path of the runtime's library. */
  library: string;
}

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

/** From ROCm 7 on, the runtime's own library no longer has the compiler. */
function hiprtcBeside(runtime: string): string {
  const folder = dirname(runtime);
  const twin = join(folder, basename(runtime).replace('amdhip64', 'hiprtc'));
  if (existsSync(twin)) return twin;
  const other = readdirSync(folder).find((name) => name.startsWith('libhiprtc.so'));
  return other ? join(folder, other) : runtime;
}

export function compilerFor({ kind, architecture, library }: Target): Compiler {
  if (kind === 'hip') {
    const identity = hiprtcBeside(library);
    const flags = [...clangFlags, `--offload-arch=${architecture}`];
    const program = builtFile('hostfence_hiprtc');
    return {
      name: 'hiprtc',
      program,
      identity,
      arguments: (source, output) => [identity, source, output, ...flags],
    };
  }
  const isCuda = kind === 'cuda';
  const program = isCuda
    ? findProgram('CUDACXX', ['nvcc', '/usr/local/cuda/bin/nvcc'])
    : findProgram('CXX', ['c++']);
  const flags = isCuda
    ? ['-std=c++17', '--fmad=false', ...nvccTargetFlags(program, architecture), '-x', 'cu']
    : [...clangFlags, '-shared', '-fPIC', '-Wl,-z,defs', '-x', 'c++'];
  return {
    name: basename(program),
    program,
    identity: program,
    arguments: (source, output) => [...flags, '-o', output, source],
  };
}
