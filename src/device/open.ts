import { addon, type GpuKind, type Handle, type OptionOverrides } from '../addon.js';
import { CompileError, NoDeviceError, UsageError } from '../errors.js';
import { cudaLibraryName, findHipLibraries } from '../platform/index.js';
import { resolveOptions, type Timing } from '../sanitize/options.js';
import type { Sanitizer } from '../sanitize/sanitizer.js';
import { chosenSanitizer } from '../sanitize/shared.js';
import {
  requireChoice,
  requireCount,
  requireInstance,
  requireOptions,
  requireString,
  show,
} from '../validate.js';
import { Device, type Parts } from './device.js';
import type { DeviceInfo } from './info.js';
import { compilerFor } from './kernels/compilers.js';
import { NativeAdapter, openHost } from './native-adapter.js';
import { Pools } from './pools.js';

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
  /** For the virtual device: the size of its device memory. */
  carveOut?: number;
  /** For the virtual device: what its host has for pinned and managed memory. */
  hostMemory?: number;
  /** For the virtual device: `false` makes it a discrete GPU. */
  integrated?: boolean;
  /** For the virtual device: ops that it lacks, by their names in reports. */
  unsupportedOps?: readonly string[];
  /**
   * For the virtual device: another one, whose timing and sanitizer it takes. The two are then
   * peers, like two GPUs of one runtime.
   */
  peer?: Device;
}

type OpenGpu = (kind: GpuKind, ordinal: number) => Parts;

function describe(
  kind: DeviceInfo['kind'],
  handle: Handle<'device'>,
): { name: string; info: DeviceInfo } {
  const { name, ...info } = JSON.parse(addon().describeDevice(handle));
  return { name, info: { kind, ...info } };
}

/** The libraries to try for a kind of GPU, of which the first that exists is loaded. */
function librariesFor(kind: GpuKind): string[] {
  const { hipLibrary, cudaLibrary } = resolveOptions();
  if (kind === 'cuda') return [cudaLibrary || cudaLibraryName];
  return hipLibrary ? [hipLibrary] : findHipLibraries();
}

function gpuOpener(overrides: OptionOverrides, sanitizer: Sanitizer | undefined): OpenGpu {
  return (kind, ordinal) => {
    try {
      const handle = addon().openGpu(kind, ordinal, librariesFor(kind), overrides);
      const { name, info } = describe(kind, handle);
      const adapter = new NativeAdapter(handle, info, { family: info.library });
      return { name, info, adapter, sanitizer };
    } catch (error) {
      if (error instanceof NoDeviceError)
        error.message = `no device ${kind}:${ordinal}: ${error.message}`;
      throw error;
    }
  };
}

/** The first integrated GPU that can compile kernels, or else the first such GPU at all. */
function chooseGpu(open: OpenGpu, passedOver: string[]): Parts | undefined {
  const usable: Parts[] = [];
  for (const kind of ['hip', 'cuda'] as const) {
    try {
      for (let ordinal = 0; !usable.at(-1)?.info.integrated; ordinal++) {
        const parts = open(kind, ordinal);
        compilerFor(parts.info);
        usable.push(parts);
      }
    } catch (error) {
      if (!(error instanceof NoDeviceError || error instanceof CompileError)) throw error;
      passedOver.push(error.message);
    }
  }
  const chosen = usable.find(({ info }) => info.integrated) ?? usable[0];
  for (const other of usable) if (other !== chosen) void other.adapter.close();
  return chosen;
}

function checkedPeer({ peer, timing, sanitizer }: DeviceOptions): Device | undefined {
  if (peer === undefined) return undefined;
  requireInstance('peer', peer, Device);
  peer.lifetime.requireOpen();
  if (peer.info.kind !== 'virtual') throw new UsageError(`peer ${peer.name} is not virtual`);
  if (timing !== undefined || sanitizer !== undefined) {
    throw new UsageError('a device takes its timing and sanitizer from its peer; leave them out');
  }
  return peer;
}

function openVirtual(
  ordinal: number,
  options: DeviceOptions,
  sanitizer: Sanitizer | undefined,
): Parts {
  const { timing, memory, integrated = true, unsupportedOps = [] } = options;
  if (memory !== undefined) requireCount('memory', memory);
  requireChoice('integrated', integrated, [true, false]);
  requireInstance('unsupportedOps', unsupportedOps, Array);
  const lacked = unsupportedOps.map((op) => requireString("an op's name", op));
  const sizes = resolveOptions({
    virtual_carve_out: options.carveOut,
    virtual_host_memory: options.hostMemory,
  });
  const peer = checkedPeer(options);
  const peersHandle = (peer?.adapter as NativeAdapter | undefined)?.handle;
  const handle = addon().openVirtualDevice({ timing }, memory, peersHandle);
  const { info } = describe('virtual', handle);
  const family = peer?.adapter.family;
  return {
    name: `Virtual${ordinal}`,
    info: integrated
      ? info
      : { ...info, integrated, description: 'hostfence virtual discrete GPU' },
    adapter: new NativeAdapter(handle, info, { unsupportedOps: lacked, family }),
    sanitizer: peer ? peer.sanitizer : sanitizer,
    pools: new Pools({ carveOut: sizes.virtualCarveOut, hostMemory: sizes.virtualHostMemory }),
  };
}

/**
 * Opens `virtual[:N]`, `hip[:N]`, `cuda[:N]`, or `auto`: a GPU if there is one, integrated for
 * choice, and otherwise the virtual device. The result's `name` says which.
 */
export function openDevice(name = 'auto', options: DeviceOptions = {}): Device {
  requireOptions(options, [
    'sanitizer',
    'hostCompute',
    'waitTimeoutMs',
    'timing',
    'memory',
    'carveOut',
    'hostMemory',
    'integrated',
    'unsupportedOps',
    'peer',
  ]);
  const sanitizer = chosenSanitizer(options.sanitizer);
  const overrides = {
    timing: options.timing,
    host_compute: options.hostCompute,
    wait_timeout_ms: options.waitTimeoutMs,
  };
  const { hostCompute } = resolveOptions(overrides);

  const match = /^(?:auto|(virtual|hip|cuda)(?::(\d{1,6}))?)$/.exec(
    requireString('a device', name).toLowerCase(),
  );
  if (!match)
    throw new UsageError(`a device is auto, virtual[:N], hip[:N] or cuda[:N], not ${show(name)}`);
  const [, kind, ordinal = 0] = match;
  const openGpu = gpuOpener(overrides, sanitizer);
  const passedOver: string[] = [];
  const gpu = kind
    ? kind !== 'virtual' && openGpu(kind as GpuKind, Number(ordinal))
    : chooseGpu(openGpu, passedOver);
  const parts = gpu || openVirtual(Number(ordinal), options, sanitizer);
  return new Device(parts, parts.info.integrated || hostCompute, gpu ? [] : passedOver);
}

/** @internal The host's processor. It runs the virtual device's kernels, on any host memory. */
export function openCpu(sanitizer: Sanitizer | undefined): Device {
  const handle = openHost();
  const { info } = describe('virtual', handle);
  const adapter = new NativeAdapter(handle, info, { isCpu: true });
  return new Device({ name: 'CPU', info, adapter, sanitizer }, true);
}
