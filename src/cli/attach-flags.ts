import { type Command, type Help, Option } from 'commander';
import type { OptionOverrides } from '../addon.js';
import { UsageError } from '../errors.js';
import { describeOptions, type Options, resolveOptions } from '../sanitize/options.js';

/** What `run` and `env` share. */
export interface AttachFlags {
  virtualIgpu?: boolean;
  virtualGpu?: boolean;
  virtualDevices?: string;
  timing?: string;
  inputs?: string;
  hostCompute?: boolean;
  keepGoing?: boolean;
  report?: string;
}

function optionsHelp(help: Help): string {
  const specs = describeOptions();
  const width = Math.max(...specs.map(({ key }) => key.length));
  const items = specs.map(({ key, values, fallback, help: text }) => {
    const description = `${text} (${values}${fallback && `; default ${fallback}`})`;
    return help.formatItem(key, width, description, help);
  });
  return `Keys of HOSTFENCE_OPTIONS=key=value:key=value:\n${items.join('\n')}`;
}

export function addAttachFlags(command: Command, policies: string, checking: string): Command {
  return command
    .option('--virtual-igpu', 'add a virtual integrated GPU that computes on host buffers')
    .addOption(
      new Option('--virtual-gpu', 'add a virtual discrete GPU instead').conflicts('virtualIgpu'),
    )
    .option('--virtual-devices <n>', 'how many of them, from 1 to 8')
    .option('--timing <timing>', 'when they run work: late (default), threaded or random:SEED')
    .option('--inputs <policy>', policies)
    .option(
      '--host-compute',
      'experimental: make an integrated CUDA or HIP device compute on host buffers; implies the ring',
    )
    .option('--keep-going', 'count findings instead of stopping at the first')
    .option('--report <file>', 'write the JSON report, also when the program is stopped')
    .addHelpText('after', () => `\n${checking} ${optionsHelp(command.createHelp())}`);
}

/** The flags as keys of HOSTFENCE_OPTIONS, and the options that result. */
export function readAttachFlags(flags: AttachFlags): {
  settings: OptionOverrides;
  options: Options;
} {
  const isVirtual = flags.virtualIgpu || flags.virtualGpu || flags.virtualDevices !== undefined;
  const settings = {
    virtual_igpu: isVirtual || undefined,
    virtual_kind: flags.virtualGpu ? 'discrete' : undefined,
    virtual_count: flags.virtualDevices,
    timing: flags.timing,
    inputs: flags.inputs,
    host_compute: flags.hostCompute,
    keep_going: flags.keepGoing,
  };
  const options = resolveOptions({ ...settings, report: flags.report });
  if (options.hostCompute && options.inputs === 'copy') {
    throw new UsageError('host compute needs host buffers, which the copy policy refuses');
  }
  return { settings, options };
}
