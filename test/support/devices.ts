import { expect, onTestFinished } from 'vitest';
import { Graph, openDevice, ops, Sanitizer } from '../../src/index.js';

/** The device that the `.device.test.ts` files run on. */
export const deviceUnderTest =
  process.env.TEST_OPTIONS === undefined ? 'virtual' : process.env.TEST_DEVICE;

/** A checked device. The test fails if it leaves a finding unclaimed. */
export function checkedDevice({ keepGoing, guard, ...options } = {}) {
  const sanitizer = new Sanitizer({ keepGoing, guard });
  const device = openDevice(deviceUnderTest, { sanitizer, hostCompute: true, ...options });
  onTestFinished(async () => {
    await device.dispose();
    expect(sanitizer.claimFindings()).toEqual([]);
  });
  return device;
}

/** A second virtual device, under the first one's sanitizer. */
export function peerOf(first, options = {}) {
  const device = openDevice('virtual:1', { peer: first, ...options });
  onTestFinished(() => device.dispose());
  return device;
}

export function uncheckedDevice(options = {}) {
  const device = openDevice('virtual', options);
  onTestFinished(() => device.dispose());
  return device;
}

/** A graph that adds its input to a running total. */
export function accumulator(scheduler, length = 2) {
  const input = scheduler.input('x', 'f32', [length]);
  const total = scheduler.tensor('total', 'f32', [length]);
  return { input, total, graph: new Graph([ops.copy(ops.add(total, input), total)]) };
}

/** The same indices as an op's result, which only a kernel can check. */
export function computedIndices(scheduler, indices) {
  return ops.copy(indices, scheduler.tensor('computed', 'i32', indices.shape));
}

export function thrownBy(action) {
  try {
    action();
  } catch (error) {
    return error;
  }
  throw new Error('it did not throw');
}
