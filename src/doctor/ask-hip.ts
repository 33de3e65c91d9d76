// Prints what HIP says of each of its devices, as one line of JSON.
import { openDevice } from '../device/open.js';
import { HostfenceError, NoDeviceError } from '../errors.js';
import type { GpuReading } from '../platform/reading.js';

const views: Partial<GpuReading>[] = [];
try {
  for (let hipOrdinal = 0; ; hipOrdinal++) {
    const device = openDevice(`hip:${hipOrdinal}`, { sanitizer: null });
    const { description, architecture, integrated, pci } = device.info;
    const memory = device.memory();
    views.push({
      pci: pci.toLowerCase() || null,
      name: description,
      gfx: architecture.replace(/:.*/, ''),
      reportedIntegrated: integrated,
      hipOrdinal,
      hipTotalBytes: memory?.totalBytes ?? null,
      hipFreeBytes: memory?.freeBytes ?? null,
    });
    await device.dispose();
  }
} catch (error) {
  if (!(error instanceof HostfenceError)) throw error;
  if (views.length === 0 || !(error instanceof NoDeviceError)) {
    console.error(error.message);
    process.exitCode = 1;
  }
}
console.log(JSON.stringify(views));
