// Each program is described in programs/slots.c.
import { describe, expect, test } from 'vitest';
import { compileAgainstEngine, passes, preloaded } from './engine.js';

const program = compileAgainstEngine('slots', 'slots');
const run = (name, inputs, twin = 'racy', sanitize = 1) =>
  preloaded([program, name, twin], `inputs=${inputs}:sanitize=${sanitize}`);

describe('what kernels assume of a buffer', () => {
  test.each([
    ['tightMask', "FLASH_ATTN_EXT reads 'mask' as CUDA and HIP do, which ends 2560 bytes past"],
    ['tightMatrix', "MUL_MAT reads 'q' as CUDA and HIP do, which ends 270 bytes past"],
  ])('the virtual device faults on %s, as a GPU would', (name, cause) => {
    expect(run(name, 'direct')).toMatchObject({
      signal: 'SIGABRT',
      stderr: expect.stringContaining(cause),
    });
  });

  test.each([
    ['roomyMask', 0],
    ['roomyMatrix', 0],
    ['stalePadding', 0],
    ['twoViews', 600_016],
  ])('%s gives %i from a slot, as it does in place', (name, right) => {
    expect(run(name, 'direct')).toMatchObject(passes(right));
    expect(run(name, 'ring')).toMatchObject({ ...passes(right), backends: [{ fallbacks: [] }] });
  });

  test('a slot has 64 rows after a mask, and they count against the cap', () => {
    const bytes = (2 * 5 + 64) * 256 * 2;
    const within = (cap) =>
      preloaded([program, 'roomyMask', 'racy'], `inputs=ring:ring_cap=${cap}`);
    expect([bytes, bytes - 1].map((cap) => within(cap).stats.ringBytes)).toEqual([bytes, 0]);
  });
});

describe('a result that is computed in place, in host memory', () => {
  test.each([
    ['privateResult', 30_000, 2222],
    ['privateView', 60_000, 4444],
  ])('lives in the slot in %s, and the host runs ahead', (name, wrong, right) => {
    expect(run(name, 'direct', 'racy', 0)).toMatchObject(passes(wrong));
    expect(run(name, 'direct')).toMatchObject({
      status: 66,
      findings: expect.arrayContaining([
        expect.objectContaining({
          kind: expect.stringMatching(/^write-after-/),
          earlier: expect.objectContaining({ on: 'Virtual0' }),
          later: expect.objectContaining({ on: 'host', access: 'write', op: 'DUP' }),
        }),
      ]),
    });
    expect(run(name, 'direct', 'clean')).toMatchObject(passes(right));
    for (const sanitize of [0, 1]) {
      expect(run(name, 'ring', 'racy', sanitize)).toMatchObject({
        ...passes(right),
        backends: [{ graphsAhead: 3, graphsInRing: 4, fallbacks: [] }],
      });
    }
  });

  test.each([
    ['flaggedResult', '2000', 'shared-result'],
    ['finalResult', '6000', 'shared-result'],
    ['resultForCpu', '2000', 'shared-result'],
    ['viewForCpu', '2000', 'shared-result'],
    ['watchedResult', '2222\n2222', 'watched-result'],
  ])('stays where it is in %s, and the ring waits', (name, right, reason) => {
    expect(run(name, 'sync')).toMatchObject(passes(right));
    expect(run(name, 'ring')).toMatchObject({
      ...passes(right),
      backends: [{ graphsInRing: 0, fallbacks: [{ reason, count: 4 }] }],
    });
  });
});
