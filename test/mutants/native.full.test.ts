// The tests of the native ring, the guards and the runtime layer can fail: with any one rule broken, one of them does.
import { readFileSync, writeFileSync } from 'node:fs';
import { beforeAll, expect, onTestFinished, test } from 'vitest';
import { copyCheckout } from '../support/checkout.js';
import { scratchFolder } from '../support/processes.js';
import { editedSources } from './edits.js';
import { guardTests, nativeMutants, ringTests, runtimeTests } from './native.js';

const folder = scratchFolder()('copy');
const copy = copyCheckout(folder);
beforeAll(() => copy.build(), 900_000);

test.each([ringTests, guardTests, runtimeTests])('with no edit, %s passes %j', (project, files) => {
  expect(copy.test(project, files)).toMatchObject({ status: 0, failed: [] });
});

test.each(nativeMutants)('$rule', ({ edits, tests }) => {
  for (const [path, source] of editedSources('native', edits)) {
    const edited = `${folder}/native/${path}`;
    const original = readFileSync(edited);
    onTestFinished(() => writeFileSync(edited, original));
    writeFileSync(edited, source);
  }
  copy.build();
  expect(copy.test(...tests).failed).not.toEqual([]);
});
