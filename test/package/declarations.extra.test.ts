import { expect, test } from 'vitest';
import { execute } from '../support/processes.js';

test('the shipped declarations stand on their own, with the internals stripped', () => {
  const flags = '--ignoreConfig --noEmit --strict --module nodenext --types node'.split(' ');
  const result = execute('node_modules/.bin/tsc', [
    ...flags,
    ...['', 'contract/', 'fuzz/'].map((entry) => `dist/${entry}index.d.ts`),
  ]);
  expect(result).toMatchObject({ status: 0, stdout: '' });
});
