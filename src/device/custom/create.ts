import { UsageError } from '../../errors.js';
import { resolveOptions } from '../../sanitize/options.js';
import { chosenSanitizer } from '../../sanitize/shared.js';
import {
  requireChoice,
  requireFunction,
  requireInstance,
  requireObject,
  requireOptions,
  requireString,
} from '../../validate.js';
import { Device } from '../device.js';
import { elementTypes } from '../elements.js';
import type { DeviceOptions } from '../open.js';
import { CustomAdapter } from './adapter.js';
import type { Driver, DriverStream } from './driver.js';

export type DriverOptions = Pick<DeviceOptions, 'sanitizer' | 'waitTimeoutMs'>;

function checkDriver(driver: Driver<unknown>): void {
  requireObject('a driver', driver);
  const name = requireString("a driver's name", driver.name);
  requireFunction(`${name}'s createStream`, driver.createStream);
  for (const method of ['allocate', 'free', 'supports', 'dispose'] as const)
    if (driver[method] !== undefined) requireFunction(`${name}'s ${method}`, driver[method]);
  for (const [op, queue] of Object.entries(requireObject(`${name}'s ops`, driver.ops)))
    requireFunction(`${name}'s op ${op}`, queue);
  const { types = [] } = driver;
  requireInstance(`${name}'s types`, types, Array);
  for (const type of types) requireChoice(`each of ${name}'s types`, type, elementTypes);
  if (!driver.allocate && driver.computesOnHost === false) {
    throw new UsageError(`${name} has no allocate, so it must compute on host memory`);
  }
}

/** A device whose work is run by your own code. It is checked and scheduled like any other. */
export function createDevice<Memory, Stream extends DriverStream<Memory>>(
  driver: Driver<Memory, Stream>,
  options: DriverOptions = {},
): Device {
  // The driver is only ever handed its own memory and streams back.
  const anyDriver = driver as unknown as Driver<unknown>;
  checkDriver(anyDriver);
  requireOptions(options, ['sanitizer', 'waitTimeoutMs']);
  const sanitizer = chosenSanitizer(options.sanitizer);
  const { waitTimeoutMs } = resolveOptions({ wait_timeout_ms: options.waitTimeoutMs });
  const { name, computesOnHost = !driver.allocate } = driver;
  const info = {
    kind: 'custom',
    description: name,
    architecture: '',
    runtime: '',
    library: '',
    integrated: computesOnHost,
    pci: '',
  } as const;
  const adapter = new CustomAdapter(anyDriver, waitTimeoutMs);
  return new Device({ name, info, adapter, sanitizer }, computesOnHost);
}
