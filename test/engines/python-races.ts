// The races of a Python program that calls the CUDA runtime through ctypes, for any interpreter.
import { expect, test } from 'vitest';
import { markedSides, sidesIn } from '../support/marked-lines.js';
import { compileC, root } from '../support/processes.js';
import { file, reported } from './engine.js';

export const folder = 'test/engines/programs/python';
export const source = `${folder}/races.py`;
const library = compileC(
  `${folder}/second_thread.c`,
  file('second_thread.so'),
  ...['-g', '-shared', '-fPIC', '-fopenmp'],
);
export const tidy = { PYTHONDONTWRITEBYTECODE: '1' };

export const runRace = (python, name, twin, flags = [], env = {}) =>
  reported(['--virtual-cuda', ...flags], [python, `${root}${source}`, name, twin], {
    ...tidy,
    OPENMP_LIBRARY: library,
    ...env,
  });

export function testFrames(python) {
  // Each upload is made in a method of `Staging`, and OpenMP's store in a function of C.
  test.each([
    ['refill', [1, 0]],
    ['without_lock', [1, 0]],
    ['coroutine', [1, 0]],
    ['openmp', [1, 1]],
  ])('%s is found at its lines', (name, depths) => {
    const { status, findings } = runRace(python, name, 'racy');
    expect(status).toBe(66);
    expect(findings.map((finding) => sidesIn(source, finding))).toEqual([
      markedSides(source, name, { depths }),
    ]);
    expect(runRace(python, name, 'clean')).toMatchObject({
      status: 0,
      findings: [],
      stdout: '[1, 2]\n',
    });
  });
}
