import { addon } from '../addon.js';
import { NoDeviceError, UsageError } from '../errors.js';
import type { Timing } from '../sanitize/options.js';
import { Sanitizer } from '../sanitize/sanitizer.js';
import { sharedSanitizer } from '../sanitize/shared.js';
import { requireCount, requireInstance, requireOptions, requireString, show } from '../validate.js';
import { Context } from './context.js';
import { Device } from './device.js';

export interface DeviceOptions {
  /** Checks the device with this sanitizer. By default it is checked only under `SANITIZE=1`. */
  sanitizer?: Sanitizer;
  /** For the virtual device: when it runs work. By default `late`, or as `HOSTFENCE_OPTIONS` says. */
  timing?: Timing;
  /** For the virtual device: the most bytes allocated at one time. By default, the machine's RAM. */
  memory?: number;
}

/** Opens `auto`, `virtual`, `hip[:N]` or `cuda[:N]`. The result's `name` says which `auto` chose. */
export function openDevice(name = 'auto', options: DeviceOptions = {}): Device {
  requireOptions('the options', options, ['sanitizer', 'timing', 'memory']);
  const { timing, memory, sanitizer = sharedSanitizer() } = options;
  if (sanitizer !== undefined) requireInstance('sanitizer', sanitizer, Sanitizer);
  if (memory !== undefined) requireCount('memory', memory);

  const kind = /^(?:auto|virtual|(hip|cuda)(?::\d+)?)$/i.exec(requireString('a device', name));
  if (!kind) {
    throw new UsageError(`a device is auto, virtual, hip[:N] or cuda[:N], not ${show(name)}`);
  }
  if (kind[1]) throw new NoDeviceError(`no device ${name}: this version has only the virtual one`);
  const handle = addon().openVirtualDevice({ timing }, memory);
  return new Device(new Context('Virtual0', handle, sanitizer), true);
}
