import { addon, type OptionOverrides } from '../addon.js';
import type { GuardKind } from './report.js';

export const inputPolicies = ['direct', 'copy', 'sync', 'ring'] as const;

/** How a device gets at inputs that the host writes. */
export type InputPolicy = (typeof inputPolicies)[number];

/** Where a device's allocations go: its own memory, that and then managed memory, or managed alone. */
export type AllocationPolicy = 'device' | 'overflow' | 'managed';

/** When the virtual device runs its work. */
export type Timing = 'late' | 'threaded' | `random:${number | bigint}`;

export interface Options {
  sanitize?: boolean;
  inputs?: InputPolicy;
  allocation?: AllocationPolicy;
  virtualCarveOut?: number;
  virtualHostMemory?: number;
  keepGoing: boolean;
  abortOnError: boolean;
  virtualIgpu: boolean;
  virtualCuda: boolean;
  virtualHip: boolean;
  checkRuntime: boolean;
  integrated: boolean;
  hostCompute: boolean;
  /** The two libraries and the cache are paths, or empty. */
  hipLibrary: string;
  cudaLibrary: string;
  cacheDir: string;
  guard: GuardKind;
  timing: Timing;
  ringDepth: number;
  ringCap: number;
  waitTimeoutMs: number;
  /** The report, its folder, the trace, the kernel log and the suppressions are paths, or empty. */
  report: string;
  reportDir: string;
  trace: string;
  kernelLog: string;
  suppressions: string;
  /** Something to tell the user once, or empty. */
  notice: string;
}

export interface OptionSpec {
  key: string;
  values: string;
  fallback: string;
  help: string;
}

/** The environment's options with `overrides`, keyed as in HOSTFENCE_OPTIONS, on top. */
export function resolveOptions(overrides: OptionOverrides = {}): Options {
  return JSON.parse(addon().resolveOptions(overrides));
}

export function describeOptions(): OptionSpec[] {
  return JSON.parse(addon().describeOptions());
}
