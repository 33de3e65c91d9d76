// A compare guard that looks at every pending upload in every call needs minutes for these.
import { expect, test } from 'vitest';
import { onlyLinked } from './attached.js';
import { compile } from './library.js';

const uploads = compile('../../../bench/programs/uploads.c');

test.each(['slices', 'buffers', 'prefix'])('10,000 pending uploads, as %s', (layout) => {
  const clean = onlyLinked([uploads, '10000', layout]);
  expect(clean).toMatchObject({ status: 0, findings: [], stats: { submits: 10_000 } });
  // It prints the processor's time, which other load does not add to.
  expect(Number(clean.stdout)).toBeLessThan(10);

  expect(onlyLinked([uploads, '10000', layout, '7777'])).toMatchObject({
    status: 66,
    findings: [
      {
        ...{ kind: 'write-after-read', guard: 'compare', size: 1 },
        offset: layout === 'buffers' ? 5 : 7777 * 4096 + 5,
        earlier: { on: 'gpu', access: 'read', label: 'upload' },
        later: { on: 'host', access: 'write' },
      },
    ],
  });
});
