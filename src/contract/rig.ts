import type { Device, Sanitizer } from '../index.js';

/** A device that counts its findings. */
export type CheckedDevice = Device & { sanitizer: Sanitizer };

/** Throws if the device breaks the contract. Gives a reason if it does not apply to the device. */
export type Check = (device: CheckedDevice) => Promise<string | undefined> | Promise<void>;

/** Runs `work`, and then disposes of the device. */
export async function using<T>(device: Device, work: (device: Device) => Promise<T>): Promise<T> {
  try {
    const result = await work(device);
    await device.dispose();
    return result;
  } catch (error) {
    // The first failure is the one to report.
    await device.dispose().catch(() => {});
    throw error;
  }
}
