// Choosing what nvcc builds, so that both the toolkit and the driver can deal with it.
import { spawnSync } from 'node:child_process';
import { CompileError, DeviceError } from '../../errors.js';
import { entryOf } from '../../maps.js';
import { killedAfter } from '../../platform/index.js';

const architecturesByProgram = new Map<string, number[]>();

/** The GPUs that an nvcc can build for, such as 90 for compute capability 9.0. */
function architecturesOf(program: string): number[] {
  const { stdout } = spawnSync(program, ['--list-gpu-code'], {
    encoding: 'utf8',
    ...killedAfter(30_000),
  });
  const known = Array.from((stdout ?? '').matchAll(/^sm_(\d+)\b/gm), ([, number]) =>
    Number(number),
  );
  if (known.length === 0) {
    throw new CompileError(
      `${program} --list-gpu-code names no GPU; set CUDACXX to the nvcc of CUDA 12 or later`,
    );
  }
  return known;
}

/**
 * A cubin needs no compiling by the driver, which refuses the PTX of any toolkit newer than itself.
 * An nvcc that is older than the GPU cannot build its cubin. But the driver is then the newer of the
 * two, and can compile the PTX of an earlier GPU.
 */
export function nvccTargetFlags(program: string, architecture: string): string[] {
  const wanted = Number(architecture.replace('compute_', ''));
  const known = entryOf(architecturesByProgram, program, () => architecturesOf(program));
  if (known.includes(wanted)) return [`-arch=sm_${wanted}`, '-cubin'];
  const earlier = known.filter((each) => each < wanted);
  if (earlier.length > 0) return [`-arch=compute_${Math.max(...earlier)}`, '-ptx'];
  throw new CompileError(
    `${program} builds for sm_${Math.min(...known)} and later, but this GPU is sm_${wanted}; ` +
      'set CUDACXX to the nvcc of an older CUDA',
  );
}

/** CUDA's codes for an invalid image, no binary for the GPU, invalid PTX, and PTX that is too new. */
const mismatchCodes = [200, 209, 218, 222];

/** Adds the way forward to a driver's refusal of what nvcc built. Any other error stays as it is. */
export function explainRefusedImage(error: unknown): unknown {
  const isRefusal =
    error instanceof DeviceError &&
    error.call === 'cuModuleLoadData' &&
    mismatchCodes.includes(error.code ?? 0);
  if (!isRefusal) return error;
  return new CompileError(
    `the driver cannot load what nvcc built (${error.message}); update the driver, or set CUDACXX ` +
      'to the nvcc of the CUDA version that nvidia-smi shows',
    { cause: error },
  );
}
