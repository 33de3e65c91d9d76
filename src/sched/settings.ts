import { Device } from '../device/device.js';
import { UsageError } from '../errors.js';
import { type AllocationPolicy, type InputPolicy, resolveOptions } from '../sanitize/options.js';
import { requireCount, requireInstance, requireOptions } from '../validate.js';

/** The policies, the ring's depth and its cap default to their values in `HOSTFENCE_OPTIONS`. */
export interface SchedulerOptions {
  /** By default `ring` if a device computes on host memory or there are pipeline copies, else `copy`. */
  inputs?: InputPolicy;
  /** Slots for each input, from 1 to 64. By default 2, or `pipelineCopies` if that is more. */
  ringDepth?: number;
  /** The most bytes that all rings add to their first slots. @defaultValue 256 MiB */
  ringCap?: number;
  /** Where device memory comes from. By default `overflow` on an integrated GPU, else `device`. */
  allocation?: AllocationPolicy;
  /** Slots for what one device copies to a peer, from 1 to 64. By default 4 if there are peers. */
  pipelineCopies?: number;
  /**
   * An op whose weight is on the CPU still runs on a device if its result has this many rows.
   * `Infinity` turns that off. @defaultValue 32
   */
  offloadRows?: number;
}

/** These devices and the CPU make ggml's limit of 16 backends. */
const mostDevices = 15;
const mostCopies = 64;

/** @internal */
export function checkedDevices(given: Device | readonly Device[]): Device[] {
  const devices: Device[] = Array.isArray(given) ? [...given] : [given];
  if (devices.length > mostDevices) {
    throw new UsageError(`a scheduler takes at most ${mostDevices} devices, not ${devices.length}`);
  }
  for (const [i, device] of devices.entries()) {
    requireInstance('the device', device, Device);
    device.lifetime.requireNotClosing();
    if (devices.indexOf(device) < i) throw new UsageError(`${device.name} is given twice`);
    if (device.sanitizer !== devices[0]?.sanitizer) {
      throw new UsageError(`${device.name} and ${devices[0]?.name} must have the same sanitizer`);
    }
  }
  return devices;
}

/** @internal */
export function settingsFor(
  devices: readonly Device[],
  options: SchedulerOptions,
): Required<Omit<SchedulerOptions, 'allocation'>> {
  const keys = [
    'inputs',
    'ringDepth',
    'ringCap',
    'allocation',
    'pipelineCopies',
    'offloadRows',
  ] as const;
  const hasPeers = new Set(devices.map(({ adapter }) => adapter.family)).size < devices.length;
  const { pipelineCopies = hasPeers ? 4 : 1, offloadRows = 32 } = requireOptions(options, keys);
  if (requireCount('pipelineCopies', pipelineCopies, 1) > mostCopies) {
    throw new UsageError(`pipelineCopies must be 1 to ${mostCopies}, not ${pipelineCopies}`);
  }
  if (offloadRows !== Infinity) requireCount('offloadRows', offloadRows, 1);
  const { inputs, ringDepth, ringCap } = resolveOptions({
    inputs: options.inputs,
    ring_depth: options.ringDepth,
    ring_cap: options.ringCap,
    allocation: options.allocation,
  });
  const runsAhead = pipelineCopies > 1 || devices.some(({ computesOnHost }) => computesOnHost);
  return {
    inputs: inputs ?? (runsAhead ? 'ring' : 'copy'),
    // A pipeline cannot get further ahead than its inputs.
    ringDepth: options.ringDepth === undefined ? Math.max(ringDepth, pipelineCopies) : ringDepth,
    ringCap,
    pipelineCopies,
    offloadRows,
  };
}
