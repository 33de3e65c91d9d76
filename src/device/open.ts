import { addon, type OptionOverrides } from '../addon.js';
import { CompileError, NoDeviceError, UsageError } from '../errors.js';
import { resolveOptions, type Timing } from '../sanitize/options.js';
import { Sanitizer } from '../sanitize/sanitizer.js';
import { sharedSanitizer } from '../sanitize/shared.js';
import { requireCount, requireInstance, requireOptions, requireString, show } from '../validate.js';
import { Context } from './context.js';
import { Device } from './device.js';
import { compilerFor } from './kernels/compilers.js';

/** Where `HOSTFENCE_OPTIONS` has a key for one of these, it gives the default. */
export interface DeviceOptions {
  /** Checks the device with this sanitizer, or with `null` not at all. By default, as `SANITIZE` says. */
  sanitizer?: Sanitizer | null;
  /** Lets a discrete GPU compute on pinned memory in place, as an integrated one does. */
  hostCompute?: boolean;
  /** For HIP and CUDA: how long a wait may take, in milliseconds. */
  waitTimeoutMs?: number;
  /** For the virtual device: when it runs work. */
  timing?: Timing;
  /** For the virtual device: the most bytes allocated at one time. By default, the machine's RAM. */
  memory?: number;
}

type GpuKind = 'hip' | 'cuda';
type OpenGpu = (kind: GpuKind, ordinal: number) => Context;

function gpuOpener(overrides: OptionOverrides, sanitizer: Sanitizer | undefined): OpenGpu {
  return (kind, ordinal) => {
    try {
      return new Context(kind, addon().openGpu(kind, ordinal, overrides), sanitizer);
    } catch (error) {
      if (error instanceof NoDeviceError)
        error.message = `no device ${kind}:${ordinal}: ${error.message}`;
      throw error;
    }
  };
}

/** The first integrated GPU that can compile kernels, or else the first such GPU at all. */
function chooseGpu(open: OpenGpu, passedOver: string[]): Context | undefined {
  const usable: Context[] = [];
  for (const kind of ['hip', 'cuda'] as const) {
    try {
      for (let ordinal = 0; !usable.at(-1)?.info.integrated; ordinal++) {
        const context = open(kind, ordinal);
        compilerFor(context.info);
        usable.push(context);
      }
    } catch (error) {
      if (!(error instanceof NoDeviceError || error instanceof CompileError)) throw error;
      passedOver.push(error.message);
    }
  }
  const chosen = usable.find(({ info }) => info.integrated) ?? usable[0];
  for (const other of usable) if (other !== chosen) addon().release(other.handle);
  return chosen;
}

/**
 * Opens `virtual`, `hip[:N]`, `cuda[:N]`, or `auto`: a GPU if there is one, integrated for choice,
 * and otherwise the virtual device. The result's `name` says which.
 */
export function openDevice(name = 'auto', options: DeviceOptions = {}): Device {
  requireOptions('the options', options, [
    'sanitizer',
    'hostCompute',
    'waitTimeoutMs',
    'timing',
    'memory',
  ]);
  const { timing, memory } = options;
  const sanitizer =
    options.sanitizer === undefined ? sharedSanitizer() : (options.sanitizer ?? undefined);
  if (sanitizer !== undefined) requireInstance('sanitizer', sanitizer, Sanitizer);
  if (memory !== undefined) requireCount('memory', memory);
  const overrides = {
    timing,
    host_compute: options.hostCompute,
    wait_timeout_ms: options.waitTimeoutMs,
  };
  const { hostCompute } = resolveOptions(overrides);

  const match = /^(?:(auto)|virtual|(hip|cuda)(?::(\d{1,6}))?)$/.exec(
    requireString('a device', name).toLowerCase(),
  );
  if (!match)
    throw new UsageError(`a device is auto, virtual, hip[:N] or cuda[:N], not ${show(name)}`);
  const [, auto, kind, ordinal = 0] = match;
  const openGpu = gpuOpener(overrides, sanitizer);
  const passedOver: string[] = [];
  const gpu = kind
    ? openGpu(kind as GpuKind, Number(ordinal))
    : auto && chooseGpu(openGpu, passedOver);
  if (gpu) return new Device(gpu, gpu.info.integrated || hostCompute, []);
  const virtual = new Context('virtual', addon().openVirtualDevice(overrides, memory), sanitizer);
  return new Device(virtual, true, passedOver);
}
