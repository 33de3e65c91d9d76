import { describe, expect, test } from 'vitest';
import { runCalls, vendors } from './calls.js';
import { start } from './rules.js';

describe.each(vendors)('%s', (vendor) => {
  const run = (script, options = '') =>
    runCalls(vendor, `${start}; ${script}`, { options: `inputs=ring:${options}` });
  const steps = Array.from({ length: 40 }, (_, i) => i);
  const refills = [
    ...steps.map((i) => `store 0 0 ${i}; copy 1 2 ${i * 100} 0 0 100`),
    'syncDevice; copy -1 4 0 2 0 4000',
    ...steps.map((i) => `print 4 ${i * 100}`),
  ].join(';');
  const right = { status: 0, printed: steps.join(' '), findings: [] };

  test('many small uploads share a slot, and the host does not wait', () => {
    expect(run(refills)).toMatchObject({
      ...right,
      runtimes: [{ uploadsInRing: 40, fallbacks: [] }],
      stats: { ringBytes: 2 ** 20 },
    });
    expect(run(refills).stats.waits).toBe(run(refills, 'inputs=direct:keep_going=1').stats.waits);
  });

  test.each(['timing=late', 'timing=random:5', 'ring_depth=1', 'ring_depth=3'])(
    'a small ring goes round, within its cap, with %s',
    (options) => {
      const result = run(refills, `ring_cap=2K:${options}`);
      expect(result).toMatchObject({ ...right, runtimes: [{ uploadsInRing: 40 }] });
      expect(result.stats.ringBytes).toBeLessThanOrEqual(2048);
    },
  );

  test('with no room for a slot it waits, and says so', () => {
    expect(run(refills, 'ring_cap=10')).toMatchObject({
      ...right,
      runtimes: [{ uploadsInRing: 0, fallbacks: [{ reason: 'no-slot', count: 40 }] }],
    });
  });

  test('a source that a download has yet to fill is not copied early', () => {
    expect(
      run(
        'fill 1 3 0 4 7; copy 1 0 0 3 0 4; copy 1 2 0 0 0 4; store 0 0 2; copy -1 4 0 2 0 4; print 4 0',
      ),
    ).toMatchObject({
      status: 0,
      printed: '7',
      runtimes: [{ fallbacks: [{ reason: 'device-writes', count: 1 }] }],
    });
  });

  test('it does not mend a race while a host function is pending, and says so', () => {
    expect(run('notify 2; copy 1 2 0 0 0 4; store 0 0 2; syncDevice')).toMatchObject({
      status: 66,
      runtimes: [{ fallbacks: [{ reason: 'host-function', count: 1 }] }],
    });
  });

  test('a stream’s slots go with the stream', () => {
    const once = 'stream 5 1; copy 5 2 0 0 0 4; destroy 5';
    expect(run(Array(5).fill(once).join(';'))).toMatchObject({
      status: 0,
      stats: { ringBytes: 2 ** 20 },
    });
  });
});
