import { expect, test } from 'vitest';
import { execute } from '../support/processes.js';

test('each native file passes the linter on its own', () => {
  const { status, stderr } = execute(
    process.execPath,
    ['scripts/lint-native.mjs', '--each-file'],
    {},
    { timeout: 880_000 },
  );
  expect({ status, stderr }).toEqual({ status: 0, stderr: '' });
});
