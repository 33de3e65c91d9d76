import { describeDevice } from '../../src/cli/devices.js';
import { openDevice } from '../../src/index.js';

/** A pass on the virtual device must not be taken for a pass on a GPU. */
export async function setup() {
  const device = openDevice(process.env.TEST_DEVICE ?? 'auto');
  await device.dispose();
  if (device.info.kind === 'virtual') throw new Error(`no GPU: ${device.passedOver.join('; ')}`);
  console.log(`Testing ${describeDevice(device)}`);
}
