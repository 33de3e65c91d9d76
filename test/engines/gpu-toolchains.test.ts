// The vendors' own headers, runtime and compilers. None of this needs a GPU, or runs on one.
import { mkdirSync, readFileSync, symlinkSync, writeFileSync } from 'node:fs';
import { describe, expect, inject, test, vi } from 'vitest';
import { headerFlags } from '../../scripts/tools.mjs';
import { addItemKernel } from '../../src/contract/kernel-contract.js';
import { compileModule } from '../../src/device/kernels/compile.js';
import { CompileError } from '../../src/index.js';
import { spinKernel } from '../../src/selftest/busy-loop.js';
import { onMachine } from '../support/machines.js';
import { execute, hostfence, root, scratchFolder } from '../support/processes.js';

const file = scratchFolder();
const hipLibrary = `${inject('hipPrefix')}/lib/libamdhip64.so.6`;
vi.stubEnv('CUDACXX', `${inject('cudaPrefix')}/bin/nvcc`);
vi.stubEnv('XDG_CACHE_HOME', file('cache'));

describe.each([
  [
    'hip',
    ['kIntegrated = 16', 'kIntegrated = 18'],
    ['X(hipMalloc, void**, size_t)', 'X(hipMalloc, void**, int)'],
  ],
  ['cuda', ['kIntegrated = 18', 'kIntegrated = 16'], ['X(cuMemAlloc_v2,', 'X(cuMemAlloc,']],
])('our declarations of %s', (vendor, ...slips) => {
  const compile = (...flags) =>
    execute('c++', [
      '-fsyntax-only',
      ...flags,
      ...headerFlags(),
      `test/engines/programs/${vendor}_abi.cpp`,
    ]);

  test("agree with the vendor's headers", () => {
    expect(compile()).toMatchObject({ status: 0, stderr: '' });
  });

  test.each(slips)('would not, with %s changed', (right, wrong) => {
    const header = `device/gpu/${vendor}_api.h`;
    mkdirSync(file('slip/device/gpu'), { recursive: true });
    writeFileSync(
      file(`slip/${header}`),
      readFileSync(`${root}native/${header}`, 'utf8').replace(right, wrong),
    );
    expect(compile(`-I${file('slip')}`).status).toBe(1);
  });
});

describe("AMD's runtime, with no device", () => {
  const env = {
    ...onMachine(file('a machine with no GPU')),
    LD_LIBRARY_PATH: `${inject('hipPrefix')}/lib`,
    HIP_VISIBLE_DEVICES: '-1',
    CUDA_VISIBLE_DEVICES: '-1',
  };
  // Through a link, because LD_PRELOAD cannot take a path with a space in it.
  const newerCxxRuntime = file('libstdc++.so.6');
  symlinkSync(`${inject('hipPrefix')}/lib/libstdc++.so.6`, newerCxxRuntime);
  // Every symbol is bound, and the version is read, before this call is made.
  const cause = /no device hip:0: hip(Init|GetDeviceCount) failed: hipErrorNoDevice \(100\)/;

  test.each(['demo', 'selftest'])('%s --device hip exits 69 with the cause', (command) => {
    const { status, stdout, stderr } = hostfence([command, '--device', 'hip'], env);
    expect([status, stdout]).toEqual([69, '']);
    expect(stderr).toMatch(new RegExp(`^hostfence: ${cause.source}\n$`));
  });

  test('auto falls back, and says so', () => {
    const { status, stdout, stderr } = hostfence(['demo', '--json'], env);
    expect([status, JSON.parse(stdout).device]).toEqual([0, 'Virtual0']);
    expect(stderr).toMatch(new RegExp(`^hostfence: using the virtual device: ${cause.source}`));
  });

  test('it is found in a pip wheel, with nothing set but the environment', () => {
    const packages = file('venv/lib/python3.12/site-packages');
    mkdirSync(packages, { recursive: true });
    symlinkSync(inject('hipPrefix'), `${packages}/_rocm_sdk_core`);
    const { stderr } = hostfence(['demo', '--device', 'hip'], {
      ...env,
      LD_LIBRARY_PATH: '',
      LD_PRELOAD: newerCxxRuntime,
      VIRTUAL_ENV: file('venv'),
    });
    expect(stderr).toMatch(cause);
  });

  test('it loads by path too, given a C++ runtime that is new enough for it', () => {
    const byPath = {
      ...env,
      LD_LIBRARY_PATH: '',
      HOSTFENCE_OPTIONS: `hip_library="${hipLibrary}"`,
    };
    const run = (more) => hostfence(['demo', '--device', 'hip'], { ...byPath, ...more });
    const advice = /LD_PRELOAD naming the libstdc\+\+/;
    expect(run({})).toMatchObject({
      status: 69,
      stderr: expect.stringMatching(`${cause.source}|${advice.source}`),
    });
    expect(run({ LD_PRELOAD: newerCxxRuntime }).stderr).toMatch(cause);
  });
});

const builtIn = [
  ...'add argmax concat copy gelu get_rows layer_norm mul mul_mat'.split(' '),
  ...'rms_norm rope rope_neox scale set_rows silu soft_max'.split(' '),
];

describe.each([
  [
    { kind: 'hip', architecture: 'gfx1151', library: hipLibrary },
    'amdgcn-amd-amdhsa--gfx1151',
    /hostfence_(\w+)\.kd/g,
  ],
  [
    { kind: 'cuda', architecture: 'compute_90', library: '' },
    '-arch sm_90',
    /\.text\.hostfence_(\w+)/g,
  ],
  // This nvcc is older than such a GPU, so it builds its highest PTX.
  [
    { kind: 'cuda', architecture: 'compute_200', library: '' },
    '.target sm_121',
    /\.entry hostfence_(\w+)/g,
  ],
])('for %j', (target, mark, entry) => {
  test.each([
    [builtIn, undefined],
    [['spin'], spinKernel],
    [['add_item'], addItemKernel],
  ])('%j compile', async (names, custom) => {
    const code = readFileSync(await compileModule(target, custom), 'latin1');
    expect(code).toContain(mark);
    expect(new Set([...code.matchAll(entry)].map(([, name]) => name))).toEqual(new Set(names));
  });

  test("an error names the op's line", async () => {
    const error = await compileModule(target, { name: 'bad', source: '\nint x = nowhere;' }).catch(
      (thrown) => thrown,
    );
    expect(error).toBeInstanceOf(CompileError);
    expect(error.message).toMatch(/bad[:(]2\b.*nowhere/);
  });
});

test("hiprtc's own fatal error does not take this process down", async () => {
  const target = { kind: 'hip', architecture: 'gfx11-generic', library: hipLibrary };
  await expect(compileModule(target, undefined)).rejects.toThrow(
    /^compiling the built-in kernels for gfx11-generic, hiprtc .*LLVM ERROR/s,
  );
});
