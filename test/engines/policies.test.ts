// Every small racy program, under every safe policy: it is mended, or the manual says that it is not.
import { readFileSync } from 'node:fs';
import { describe, expect, test } from 'vitest';
import { root } from '../support/processes.js';
import { firstRowInCi } from '../support/rows.js';
import { compileAgainstEngine, preloaded } from './engine.js';

const read = (path) => readFileSync(`${root}${path}`, 'utf8');

// `server` never ends, and has the race of `rawStore`. `movedInput` has no race: it tests the device.
const scenarios = ['scenarios', 'transfers'].flatMap((source) => {
  const program = compileAgainstEngine(source, source);
  const names = read(`test/engines/programs/${source}.c`).match(/(?<=SCENARIO\()\w+/g);
  return names.filter((name) => !/^(server|movedInput)$/.test(name)).map((name) => [name, program]);
});

// docs/run.md has these three kinds of race.
const notMended = [
  ...[
    'blockingSet',
    'blockingGet',
    'blockingCopy',
    'memsetTensor',
    'getUnderUpload',
    'copySource',
    'ownBackend',
  ],
  ...['twoStreams', 'copyTarget'],
  'readDownload',
];

test('the list has only programs that exist', () => {
  expect(scenarios.map(([name]) => name)).toEqual(expect.arrayContaining(notMended));
});

describe.each(scenarios)('%s', (name, program) => {
  // Only with copies on the target's stream is there a race in `copyFromHost`.
  const copies = name === 'copyFromHost' ? 'target' : 'source';
  const run = (twin, options) =>
    preloaded([program, name, twin], `virtual_count=2:virtual_copies=${copies}:${options}`);
  // `copy` waits for the first stream of `twoStreams`, but only because that reads host memory.
  const mends = (inputs) =>
    inputs === 'sync' || !notMended.includes(name) || (inputs === 'copy' && name === 'twoStreams');

  test('each safe policy gives the clean twin’s output, or leaves a finding and is listed', () => {
    const { status, signal, stdout } = run('clean', 'inputs=direct');
    for (const inputs of firstRowInCi(['ring', 'sync', 'copy'])) {
      const checked = run('racy', `inputs=${inputs}:sanitize=1`);
      if (!mends(inputs)) {
        expect({ inputs, status: checked.status }).toEqual({ inputs, status: 66 });
        continue;
      }
      for (const result of [checked, run('racy', `inputs=${inputs}:sanitize=0`)]) {
        const right = { inputs, status, signal, stdout, findings: [] };
        expect({ inputs, ...result }).toMatchObject(right);
      }
    }
  });
});
