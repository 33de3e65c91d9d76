import assert from 'node:assert/strict';
import { type DeviceOptions, Sanitizer } from '../index.js';
import { kernelChecks } from './kernel-contract.js';
import { type CheckedDevice, onDevice } from './rig.js';
import { streamChecks } from './stream-contract.js';

/** Throws if the device breaks the contract, or if a finding is left unclaimed. */
export type Check = (device: CheckedDevice) => Promise<void>;

/**
 * What every device must do. It needs no test runner, so that it runs wherever the package does,
 * and it never depends on which side wins a race.
 */
export const deviceContract: Readonly<Record<string, Check>> = { ...streamChecks, ...kernelChecks };

export async function runCheck(
  device: string,
  check: Check,
  options: DeviceOptions = {},
): Promise<void> {
  const sanitizer = new Sanitizer({ keepGoing: true, guard: 'trap' });
  try {
    await onDevice(device, { ...options, sanitizer }, (opened) => check(opened as CheckedDevice));
    assert.deepEqual(
      sanitizer.claimFindings().map(({ kind }) => kind),
      [],
    );
  } finally {
    sanitizer.claimFindings(); // A failed check is reported as that, and not again at exit.
  }
}
