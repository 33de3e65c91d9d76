import assert from 'node:assert/strict';
import { type Device, Sanitizer, UsageError } from '../index.js';
import { requireFunction } from '../validate.js';
import { kernelChecks } from './kernel-contract.js';
import { type Check, type CheckedDevice, using } from './rig.js';
import { streamChecks } from './stream-contract.js';

/** Opens a new device, passing `options` on to `createDevice` or `openDevice`. */
export type OpenDevice = (options: { sanitizer: Sanitizer }) => Device | Promise<Device>;

export interface ContractCheck {
  readonly name: string;
  /** Rejects if the device breaks the contract. `skipped` says why the check does not apply. */
  run(): Promise<{ skipped?: string }>;
}

async function runCheck(open: OpenDevice, check: Check): Promise<{ skipped?: string }> {
  const sanitizer = new Sanitizer({ keepGoing: true, guard: 'trap' });
  try {
    const skipped = await using(await open({ sanitizer }), async (device) => {
      if (device.sanitizer !== sanitizer) {
        throw new UsageError(
          'the device must be opened with the sanitizer that the contract gives',
        );
      }
      return check(device as CheckedDevice);
    });
    assert.deepEqual(
      sanitizer.claimFindings().map(({ kind }) => kind),
      [],
    );
    return skipped ? { skipped } : {};
  } finally {
    sanitizer.claimFindings(); // A failed check is reported as that, and not again at exit.
  }
}

/**
 * What every device must do, as checks for any test runner. Each opens a device of its own, and none
 * depends on which side wins a race.
 */
export function deviceContract(open: OpenDevice): ContractCheck[] {
  requireFunction('open', open);
  return Object.entries({ ...streamChecks, ...kernelChecks }).map(([name, check]) => ({
    name,
    run: () => runCheck(open, check),
  }));
}
