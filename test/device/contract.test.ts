import { expect, test } from 'vitest';
import { deviceContract, runCheck } from '../../src/selftest/contract.js';
import { deviceUnderTest } from '../support/devices.js';

// The timing matters only to the virtual device.
const timings = deviceUnderTest === 'virtual' ? ['late', 'threaded', 'random:1'] : [undefined];

test.each(Object.entries(deviceContract))('%s', async (_, check) => {
  for (const timing of timings)
    await expect(runCheck(deviceUnderTest, check, { timing })).resolves.toBeUndefined();
});
