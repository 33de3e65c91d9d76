import { readFileSync } from 'node:fs';
import { packageRoot } from '../../addon.js';

/** The built-in ops whose names a user's op cannot have. Programs may have taken the others'. */
export const reservedOps: readonly string[] = [
  'add',
  'copy',
  'get_rows',
  'mul',
  'mul_mat',
  'rms_norm',
  'rope',
  'scale',
  'set_rows',
  'silu',
  'soft_max',
];

/** The built-in ops have these names in reports, and in `kernels.h`. */
export const builtInOps: readonly string[] = [
  ...reservedOps,
  'argmax',
  'concat',
  'gelu',
  'layer_norm',
  'rope_neox',
];

/** The kernel of a user's op. */
export interface CustomKernel {
  /** The name is a C identifier. */
  readonly name: string;
  /** An op that only users' own devices can run has no source. */
  readonly source: string | undefined;
}

/** A header's text, without the lines that make sense only in a tree of files. */
function header(name: string): string {
  const text = readFileSync(`${packageRoot}native/device/${name}`, 'utf8');
  return `#line 1 "${name}"\n${text.replace(/^#(pragma once|include ".*")/gm, '')}`;
}

/** One whole translation unit: the user's kernel, or with none, all built-in kernels. */
export function moduleSource(custom: CustomKernel | undefined, forGpu: boolean): string {
  const start = [forGpu ? '#define HOSTFENCE_GPU' : '', header('kernel_support.h')];
  const inNamespace = (...lines: string[]): string[] => [
    'namespace hostfence::kernels {',
    ...lines,
    '}',
  ];
  const rest = custom
    ? inNamespace(
        `#line 1 "${custom.name}"`,
        custom.source ?? '',
        `HOSTFENCE_ENTRY(${custom.name}, ${custom.name})`,
      )
    : [header('kernels.h'), ...inNamespace('HOSTFENCE_BUILT_IN_KERNELS(HOSTFENCE_ENTRY)')];
  return `${[...start, ...rest].join('\n')}\n`;
}
