import { describe, expect, test } from 'vitest';
import { deviceContract } from '../../src/contract/index.js';
import { openDevice } from '../../src/index.js';
import { deviceUnderTest } from '../support/devices.js';

// The timing matters only to the virtual device.
const timings = deviceUnderTest === 'virtual' ? ['late', 'threaded', 'random:1'] : ['late'];

describe.each(timings)('%s', (timing) => {
  const open = (options) => openDevice(deviceUnderTest, { ...options, timing, hostCompute: true });
  test.each(deviceContract(open))('$name', async ({ run }) => {
    expect(await run()).toEqual({});
  });
});
