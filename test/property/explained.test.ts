import fc from 'fast-check';
import { expect, test } from 'vitest';
import { fuzzCases } from '../../src/fuzz/index.js';
import { runCase } from '../../src/fuzz/run-case.js';
import { checkProperty } from '../support/property.js';

test('under direct, every fuzzed case with a wrong result has a finding', async () => {
  let wrong = 0;
  await checkProperty(
    100,
    fc.asyncProperty(fuzzCases({ inputs: 'direct' }), async (fuzzCase) => {
      const { wrongResults, findings, errors } = await runCase(fuzzCase);
      expect(errors).toEqual([]);
      for (const finding of findings) {
        expect(finding).toMatchObject({
          kind: 'write-after-read',
          earlier: { access: 'read' },
          later: { on: 'host', access: 'write' },
        });
      }
      if (wrongResults.length === 0) return;
      wrong += 1;
      expect(findings).not.toEqual([]);
    }),
  );
  expect(wrong).toBeGreaterThan(10);
});
