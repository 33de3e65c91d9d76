import { type Device, type DeviceOptions, openDevice, type Sanitizer } from '../index.js';

/** A device that counts its findings. */
export type CheckedDevice = Device & { sanitizer: Sanitizer };

/** Runs `work` on a device of its own, which computes on host memory. */
export async function onDevice<T>(
  name: string,
  options: DeviceOptions,
  work: (device: Device) => Promise<T>,
): Promise<T> {
  const device = openDevice(name, { hostCompute: true, ...options });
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
