import { describe, expect, test } from 'vitest';
import { runCalls, vendors } from './calls.js';
import { rules, twinsOf } from './rules.js';

describe.each(vendors)('%s', (vendor) => {
  const stacked = [`--virtual-${vendor}`, '--check-runtime'];

  describe.each(Object.entries(rules))('%s', (_, rule) => {
    const [racy, clean] = twinsOf(rule);
    const passes = { status: 0, printed: rule.right, findings: [] };

    test('the race is found, and its twin is clean, under any timing', () => {
      for (const options of ['timing=late', 'timing=random:3']) {
        expect(runCalls(vendor, racy, { options })).toMatchObject({
          status: 66,
          findings: [rule.finding],
        });
        expect(runCalls(vendor, clean, { options })).toMatchObject(passes);
      }
    });

    if (rule.wrong) {
      test(`unchecked it gives ${rule.wrong}`, () => {
        expect(runCalls(vendor, racy, { options: 'sanitize=0' })).toMatchObject({
          status: 0,
          printed: rule.wrong,
        });
      });
    }

    test('the layer for real runtimes, stacked on the virtual one, agrees', () => {
      const { findings, stats } = runCalls(vendor, racy, { flags: stacked });
      expect(findings).toMatchObject(rule.needsTrap ? [] : [rule.finding]);
      expect(stats.trapBytes).toBe(0);
      if (rule.needsTrap) expect(stats.unseenDownloadBytes).toBe(4);
      expect(runCalls(vendor, clean, { flags: stacked })).toMatchObject(passes);
    });

    if (rule.ringMends) {
      test.each(['inputs=ring', 'inputs=ring:sanitize=0', 'inputs=sync'])(
        '%s mends it on both',
        (options) => {
          expect(runCalls(vendor, racy, { options })).toMatchObject(passes);
          expect(runCalls(vendor, racy, { options, flags: stacked })).toMatchObject(passes);
        },
      );
    }
  });
});
