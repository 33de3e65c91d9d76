// Graphs that come again, changed or not. Each is described in programs/repeats.c.
import { expect, test } from 'vitest';
import { compileAgainstEngine, passes, underHostfence } from './engine.js';

const program = compileAgainstEngine('repeats', 'repeats');
const run = (name, twin, flags = [], env = {}) => underHostfence(flags, [program, name, twin], env);

test.each([
  ['unchanged', 'input', 0],
  ['manyReaders', 'input', 0],
  ['renamed', 'renamed', 0],
  ['moved', 'input', 32],
  ['otherSource', 'other', 0],
  // This memory has the `compare` guard, and 1.0 and 2.0 first differ in their third byte.
  ['newBuffer', 'input', 2],
])('%s: a store races with the fourth submit, which reads %s at %i', (name, label, offset) => {
  expect(run(name, 'racy', [], { SANITIZE: '0' })).toMatchObject(passes(2));
  expect(run(name, 'racy')).toMatchObject({
    status: 66,
    findings: [
      {
        kind: 'write-after-read',
        offset,
        earlier: { on: 'Virtual0', access: 'read', label, submit: 4 },
        later: { on: 'host', access: 'write' },
      },
    ],
  });
  expect(run(name, 'clean')).toMatchObject(passes(1));
  expect(run(name, 'racy', ['--inputs', 'ring'])).toMatchObject(passes(1));
});
