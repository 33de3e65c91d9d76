import { type Device, openDevice, Sanitizer, type Timing } from '../index.js';
import { type Failure, failureOf } from './failure.js';

/** @internal Runs a user's code once, on a new checked device. `run` says which results are wrong. */
export async function attempt(
  timing: Timing,
  run: (device: Device, sanitizer: Sanitizer) => Promise<string[]>,
): Promise<Failure | undefined> {
  const sanitizer = new Sanitizer({ keepGoing: true });
  const device = openDevice('virtual', { sanitizer, timing });
  const errors: unknown[] = [];
  let wrongResults: string[] = [];
  try {
    wrongResults = await run(device, sanitizer);
  } catch (error) {
    errors.push(error);
  }
  await device.dispose().catch((error) => errors.push(error));
  return failureOf({ findings: sanitizer.claimFindings(), errors, wrongResults });
}
