// conda-forge's PyTorch for CUDA, on the virtual runtime.
import { beforeAll, describe, expect, test } from 'vitest';
import { cuda12Prefix } from '../../scripts/tools.mjs';
import { blocksOf } from '../support/consumer.js';
import { markedSides, sidesIn } from '../support/marked-lines.js';
import { root, scratchFolder } from '../support/processes.js';
import { prints, programs, pytorch, unchecked } from '../support/pytorch.js';

const file = scratchFolder();
const source = `${programs}/torch_races.py`;
const race = (name, twin, options) => pytorch([`${root}${source}`, name, twin], options);
const pytest = ['-m', 'pytest', '-q', '-pno:cacheprovider'];

function expectRace({ status, findings }, mark, kind) {
  expect(findings.map((finding) => sidesIn(source, finding))).toEqual([
    markedSides(source, mark, { kind }),
  ]);
  expect(status).toBe(66);
}

// An operator runs the uploads before it early, so a race that one follows gives no wrong data.
test.each([
  ['refill', '[0, 1, 2]', { wrong: '[2, 2, 2]' }],
  ['pinned_ids', '[2, 5]', {}],
  ['through_numpy', '[0]', { wrong: '[9]' }],
  ['same_value', '[1]', {}],
  ['system_call', '[0]', { wrong: '[7]' }],
  ['parallel_fill', '[0]', { wrong: '[1]' }],
  ['registered', '[0]', { wrong: '[1]' }],
  ['download', '[1, 1]', { kind: 'read-after-write', wrong: '[0, 0]' }],
  ['download_beside_neighbour', '[1]', { kind: 'read-after-write', wrong: '[0]' }],
  ['graph', '[0, 2, 4]', {}],
  ['reused_block', '[1, 2, 3]', {}],
  ['cast_on_wrong_stream', '[1024]', { kind: 'read-after-write', wrong: '[0]' }],
  ['columns', '[1, 2]', { kind: 'write-after-write' }],
  ['backward', '[3]', {}],
  ['after_operator', '[1]', {}],
  ['output_thread', '[0, 1, 2]', { wrong: '[2, 2, 2]' }],
  ['sleepy_output_thread', '[0, 1, 2]', { mark: 'output_thread' }],
])('%s is found at its lines, and its twin prints %s', (name, right, { mark, kind, wrong }) => {
  expectRace(race(name, 'racy'), mark ?? name, kind);
  expect(race(name, 'clean')).toMatchObject(prints(right));
  if (wrong) expect(race(name, 'racy', unchecked)).toMatchObject(prints(wrong));
});

test('the ring mends the refill', () => {
  const result = race('refill', 'racy', { flags: ['--inputs', 'ring'] });
  expect(result).toMatchObject({ ...prints('[0, 1, 2]'), runtimes: [{ uploadsInRing: 3 }] });
});

// With run_operators=0 the virtual runtime below gets PyTorch's own launches, as a real one would.
describe.each(['0', '1'])('--check-runtime, with run_operators=%s below it,', (runs) => {
  const options = {
    flags: ['--check-runtime'],
    env: { HOSTFENCE_OPTIONS: `run_operators=${runs}` },
  };

  test.each([
    ['columns', 'write-after-write'],
    ['reused_block', 'write-after-read'],
  ])('has the exact operands of %s', (name, kind) => {
    expectRace(race(name, 'racy', options), name, kind);
    expect(race(name, 'clean', options)).toMatchObject({ status: 0, findings: [] });
  });
});

test("models, layers and loaders give the CPU's values, with no finding and no skipped kernel", () => {
  const { status, stdout, findings, runtimes } = pytorch(
    [...pytest, `${programs}/torch_features.py`],
    {
      flags: ['--virtual-devices', '2'],
    },
  );
  expect(stdout).toMatch(/^\d\d passed/m);
  expect({ status, findings, runtimes }).toMatchObject({
    status: 0,
    findings: [],
    runtimes: [{ skippedKernels: [] }],
  });
});

test("PyTorch's own samples of its operators give the CPU's values", () => {
  const { status, stdout, findings } = pytorch([`${programs}/torch_samples.py`, 'values']);
  expect({ status, findings }).toEqual({ status: 0, findings: [] });
  expect(JSON.parse(stdout)).toEqual({ checked: expect.any(Number), wrong: [] });
  expect(JSON.parse(stdout).checked).toBeGreaterThan(2000);
});

test("each of those that waits with PyTorch's own launches also waits on the CPU", () => {
  const [own, ours] = ['0', '1'].map((runs) => {
    const env = { HOSTFENCE_OPTIONS: `run_operators=${runs}`, SANITIZE: runs };
    return JSON.parse(pytorch([`${programs}/torch_samples.py`, 'waits'], { env }).stdout);
  });
  expect(own.waiting).toEqual(expect.arrayContaining(['nonzero', 'masked_select']));
  expect(own.waiting.filter((name) => !ours.waiting.includes(name))).toEqual([]);
  expect(ours.waiting.filter((name) => own.notWaiting.includes(name))).toEqual([]);
});

test("a kernel of torch.compile's is counted and named", () => {
  const program = file(
    'compiled.py',
    'import torch\ntorch.compile(lambda x: (x * 2).relu())(torch.ones(8, device="cuda")).cpu()\n',
  );
  const env = {
    TORCHINDUCTOR_CACHE_DIR: file('inductor'),
    TRITON_CACHE_DIR: file('triton'),
    // Triton needs cuda.h, which conda-forge's PyTorch does not bring.
    C_INCLUDE_PATH: `${cuda12Prefix()}/targets/x86_64-linux/include`,
  };
  const { status, stderr, runtimes } = pytorch([program], { env });
  expect({ status, runtimes }).toMatchObject({
    status: 0,
    runtimes: [{ skippedKernels: [{ name: expect.stringMatching(/^triton_/), count: 1 }] }],
  });
  expect(stderr).toMatch(/1 kernel skipped, whose results mean nothing: triton_\w+ \(1\)/);
});

test("the guide's test fails with the guide's report, and passes with its fix", () => {
  const [suite, fix] = blocksOf('docs/pytorch.md', 'python');
  const run = (text) => pytorch([...pytest, file('test_upload.py', text)], { cwd: file('.') });
  const { status, stdout } = run(suite);
  expect(status).toBe(66);
  for (const line of blocksOf('docs/pytorch.md', 'text')[0].trim().split('\n'))
    expect(stdout.replaceAll(`${file('.')}/`, '')).toContain(line.trim());
  expect(run(suite.replace(/ +for chunk[\s\S]*?True\)\)\n/, fix))).toMatchObject({
    status: 0,
    stdout: expect.stringContaining('1 passed'),
  });
});

describe('a safetensors file of 1 GiB, over a runtime that stands in for a real one', () => {
  const [script, model] = [`${programs}/torch_load.py`, file('model.safetensors')];
  beforeAll(() => void pytorch([script, 'save', model], unchecked));

  function load(flags, HOSTFENCE_OPTIONS = '') {
    const env = { SANITIZE: '0', HOSTFENCE_OPTIONS };
    const { status, stdout, stderr, runtimes } = pytorch([script, 'load', model], {
      flags: ['--check-runtime', ...flags],
      env,
    });
    return { status, stderr, ...JSON.parse(stdout || '{}'), ...runtimes[0] };
  }
  const loaded = { status: 0, tensors: 535, wrong: 0 };

  test('is held twice, unless the ring keeps its mapping from the runtime', () => {
    const [direct, ring] = [load([]), load(['--inputs', 'ring'])];
    expect(direct).toMatchObject({ ...loaded, mappedBytesUnstaged: 2 ** 30 });
    expect(direct.growthMiB).toBeGreaterThan(1900);
    expect(ring).toMatchObject({ ...loaded, mappedBytesStaged: 2 ** 30, mappedBytesUnstaged: 0 });
    expect(ring.growthMiB).toBeLessThan(1024 + 256);
  });

  test('fits a smaller carve-out only with overflow', () => {
    const small = 'virtual_carve_out=900M';
    expect(load([], small)).toMatchObject({
      status: 1,
      stderr: expect.stringContaining('CUDA out of memory'),
    });
    expect(load(['--allocation', 'overflow'], small)).toMatchObject(loaded);
  });
});
