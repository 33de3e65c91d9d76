import { resolve } from 'node:path';
import { type Command, type Help, Option } from 'commander';
import type { OptionOverrides } from '../addon.js';
import { UsageError } from '../errors.js';
import { describeOptions, type Options, resolveOptions } from '../sanitize/options.js';
import { suppressionsFlag } from './report-flags.js';

/** What `run` and `env` share. */
export interface AttachFlags {
  virtualIgpu?: boolean;
  virtualGpu?: boolean;
  profile?: string;
  virtualCuda?: boolean;
  virtualHip?: boolean;
  checkRuntime?: boolean;
  integrated?: boolean;
  virtualDevices?: string;
  timing?: string;
  inputs?: string;
  allocation?: string;
  hostCompute?: boolean;
  keepGoing?: boolean;
  report?: string;
  trace?: string;
  suppressions?: string;
}

/** These keys are for hostfence's own devices, or are set by hostfence itself. */
const ownKeys = [
  'hip_library',
  'cuda_library',
  'cache_dir',
  'wait_timeout_ms',
  'report_dir',
  'journal',
];

function optionsHelp(help: Help, applies: (key: string) => boolean): string {
  const specs = describeOptions().filter(({ key }) => !ownKeys.includes(key) && applies(key));
  const width = Math.max(...specs.map(({ key }) => key.length));
  const items = specs.map(({ key, values, fallback, help: text }) => {
    const description = `${text} (${values}${fallback && `; default ${fallback}`})`;
    return help.formatItem(key, width, description, help);
  });
  return `Keys of HOSTFENCE_OPTIONS=key=value:key=value:\n${items.join('\n')}`;
}

/** What differs between the help of `run` and that of `env`. */
interface Wording {
  policies: string;
  checking: string;
  /** Whether the help lists this key of HOSTFENCE_OPTIONS. */
  applies(key: string): boolean;
}

export function addAttachFlags(
  command: Command,
  { policies, checking, applies }: Wording,
): Command {
  return command
    .option('--virtual-igpu', 'add a virtual integrated GPU that computes on host buffers')
    .addOption(
      new Option('--virtual-gpu', 'add a virtual discrete GPU instead').conflicts('virtualIgpu'),
    )
    .option('--profile <backend>', 'add one that follows the rules of hip-apu, cuda or vulkan')
    .option(
      '--virtual-cuda',
      "replace the program's CUDA with a virtual runtime, which skips kernels",
    )
    .option('--virtual-hip', 'the same for HIP')
    .option('--integrated', "make that runtime's GPUs integrated ones")
    .option('--check-runtime', "follow the calls of the program's own CUDA or HIP runtime")
    .option('--virtual-devices <n>', 'how many virtual GPUs, from 1 to 8')
    .option('--timing <timing>', 'when they run work: late (default), threaded or random:SEED')
    .option('--inputs <policy>', policies)
    .addOption(
      new Option(
        '--allocation <policy>',
        "experimental: with overflow, a CUDA or HIP program's allocations go to managed memory when the device is full",
      ).choices(['device', 'overflow']),
    )
    .option(
      '--host-compute',
      'experimental: make an integrated CUDA or HIP device compute on host buffers; implies the ring',
    )
    .option('--keep-going', 'count findings instead of stopping at the first')
    .option('--report <file>', 'write the JSON report, also when the program is stopped')
    .option(
      '--trace <file>',
      'write a trace for hostfence check; further processes add their id to the name',
    )
    .option(...suppressionsFlag)
    .addHelpText('after', () => `\n${checking} ${optionsHelp(command.createHelp(), applies)}`);
}

/** Of the profiles, only hip-apu computes on host buffers when it is integrated. */
function virtualKindOf({ virtualGpu, virtualIgpu, profile }: AttachFlags): string | undefined {
  if (virtualGpu) return 'discrete';
  return virtualIgpu && profile && profile.toLowerCase() !== 'hip-apu' ? 'refusing' : undefined;
}

/** The flags as keys of HOSTFENCE_OPTIONS, and the options that result. */
export function readAttachFlags(flags: AttachFlags): {
  settings: OptionOverrides;
  options: Options;
} {
  const runtimes = {
    virtual_cuda: flags.virtualCuda,
    virtual_hip: flags.virtualHip,
    check_runtime: flags.checkRuntime,
    integrated: flags.integrated,
  };
  const { virtualCuda, virtualHip, checkRuntime, integrated } = resolveOptions(runtimes);
  if (flags.allocation === 'overflow' && !virtualCuda && !virtualHip && !checkRuntime)
    throw new UsageError('--allocation overflow needs --check-runtime, or a virtual runtime');
  if (virtualCuda && virtualHip)
    throw new UsageError('choose one of --virtual-cuda and --virtual-hip');
  if (integrated && !virtualCuda && !virtualHip)
    throw new UsageError('--integrated needs --virtual-cuda or --virtual-hip');
  // A number of devices alone asks for ggml's virtual ones.
  const hasCountAlone = flags.virtualDevices !== undefined && !virtualCuda && !virtualHip;
  const settings = {
    ...runtimes,
    profile: flags.profile,
    virtual_igpu: flags.virtualIgpu || flags.virtualGpu || hasCountAlone || undefined,
    virtual_kind: virtualKindOf(flags),
    virtual_count: flags.virtualDevices,
    timing: flags.timing,
    inputs: flags.inputs,
    allocation: flags.allocation,
    host_compute: flags.hostCompute,
    keep_going: flags.keepGoing,
  };
  const { report, trace, suppressions } = flags;
  const options = resolveOptions({ ...settings, report, trace, suppressions });
  if (options.hostCompute && options.inputs === 'copy') {
    throw new UsageError('host compute needs host buffers, which the copy policy refuses');
  }
  // The program, or a child of it, may work in another folder.
  const absolute = (path: string): string | undefined => (path ? resolve(path) : undefined);
  const files = {
    trace: absolute(options.trace),
    suppressions: absolute(options.suppressions),
    kernel_log: absolute(options.kernelLog),
  };
  return { settings: { ...settings, ...files }, options };
}
