// Where ROCm is looked for, on made-up trees.
import { chmodSync } from 'node:fs';
import { afterEach, expect, test, vi } from 'vitest';
import { findHipLibraries } from '../../src/platform/linux/libraries.js';
import { scratchFolder } from '../support/processes.js';
import { writeTree } from '../support/weights.js';

const file = scratchFolder();
const onLoadersPath = ['libamdhip64.so.7', 'libamdhip64.so.6'];
const wheel = 'lib/python3.12/site-packages/_rocm_sdk_core/lib/libamdhip64.so.7';
let trees = 0;

afterEach(() => vi.unstubAllEnvs());

/** What is found in a tree of these files. Each variable names a folder of the tree. */
function foundAmong(paths, variables = {}) {
  const files = [...paths, 'pyenv/bin/python3', 'opt/rocm-notes'];
  const root = writeTree(
    file(`tree ${++trees}`),
    Object.fromEntries(files.map((path) => [path, ''])),
  );
  chmodSync(`${root}/pyenv/bin/python3`, 0o755);
  for (const name of ['ROCM_PATH', 'HIP_PATH', 'VIRTUAL_ENV', 'CONDA_PREFIX']) vi.stubEnv(name, '');
  for (const [name, folder] of Object.entries({ HOME: 'home', PATH: 'pyenv/bin', ...variables })) {
    vi.stubEnv(name, `${root}/${folder}`);
  }
  return findHipLibraries(root).map((path) => path.replace(`${root}/`, ''));
}

test.each([
  ['opt/rocm/lib/libamdhip64.so.6'],
  ['opt/rocm/core-7.14/lib/libamdhip64.so.7'],
  ['opt/rocm-6.4.1/lib/libamdhip64.so.6'],
  ['usr/lib64/libamdhip64.so.6'],
  ['usr/lib/x86_64-linux-gnu/libamdhip64.so.7'],
  [`usr/local/${wheel.replace('site-', 'dist-')}`],
  [`home/.local/${wheel}`],
  [`pyenv/${wheel}`],
  [`venv/${wheel}`, { VIRTUAL_ENV: 'venv' }],
  [`conda/${wheel}`, { CONDA_PREFIX: 'conda' }],
  ['conda/lib/libamdhip64.so.6', { CONDA_PREFIX: 'conda' }],
])('%s is found', (path, variables = {}) => {
  expect(foundAmong([path], variables)).toEqual([...onLoadersPath, path]);
});

test("ROCM_PATH comes first, then the loader's path, wheels, and the system's newest", () => {
  const named = 'mine/core-7.12/lib/libamdhip64.so.7';
  const others = [
    `venv/${wheel}`,
    'opt/rocm/core-7.14/lib/libamdhip64.so.7',
    'opt/rocm/core-7.9/lib/libamdhip64.so.7',
    'usr/lib64/libamdhip64.so.6',
  ];
  expect(foundAmong([named, ...others], { ROCM_PATH: 'mine', VIRTUAL_ENV: 'venv' })).toEqual([
    named,
    ...onLoadersPath,
    ...others,
  ]);
});

test('a ROCM_PATH with no runtime in it, and a runtime that is too old, are passed over', () => {
  expect(foundAmong(['usr/lib64/libamdhip64.so.5'], { ROCM_PATH: 'absent' })).toEqual(
    onLoadersPath,
  );
});
