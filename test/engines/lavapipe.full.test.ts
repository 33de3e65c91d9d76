// ggml's real Vulkan backend, on Mesa's software driver. It is no hardware, and no part of hostfence.
import { readdirSync } from 'node:fs';
import { expect, inject, test } from 'vitest';
import { parseGgmlDevices, parseVulkaninfo } from '../../src/doctor/probes.js';
import { execute } from '../support/processes.js';
import { qwen35Model } from './architectures.js';
import { compileAgainstEngine, file, passes, perplexity, prefix, reported } from './engine.js';
import { denseModel } from './other-models.js';

const drivers = `${inject('lavapipePrefix')}/share/vulkan/icd.d`;
const env = {
  GGML_VK_VISIBLE_DEVICES: '0',
  VK_ICD_FILENAMES: `${drivers}/${readdirSync(drivers).find((name) => name.startsWith('lvp'))}`,
};
const model = file('dense.gguf', denseModel());

test.each(['', '-ngl 2', '-nkvo'])(
  "llama.cpp with '%s' has no finding, and one result under every policy",
  (args) => {
    const run = (inputs) =>
      perplexity(model, ['--inputs', inputs], `-c 128 -b 128 -ub 32 ${args}`, {
        env,
        timeout: 280_000,
      });
    const { output } = run('sync');
    expect(output).toEqual(expect.any(String));
    for (const inputs of ['direct', 'ring']) {
      expect(run(inputs)).toMatchObject({
        status: 0,
        findings: [],
        output,
        backends: [
          {
            name: 'Vulkan0',
            acceptsHostBuffers: false,
            guards: [{ buffer: 'Vulkan_Host', guard: 'compare' }],
          },
        ],
      });
    }
  },
);

test("a store into the driver's pinned memory under an upload is wrong, and is found by comparing", () => {
  const program = compileAgainstEngine('on_vulkan', 'on_vulkan', `${prefix}/lib/libggml-vulkan.so`);
  expect(reported(['--keep-going'], [program, 'racy'], env)).toMatchObject({
    status: 66,
    stdout: '2\n',
    findings: [
      {
        kind: 'write-after-read',
        buffer: 'Vulkan_Host',
        guard: 'compare',
        earlier: { on: 'Vulkan0', call: 'ggml_backend_tensor_set_async' },
        later: { on: 'host', call: 'ggml_backend_synchronize' },
      },
    ],
  });
  expect(reported([], [program, 'clean'], env)).toMatchObject(passes(1));
  for (const inputs of ['ring', 'sync', 'copy']) {
    expect(reported(['--inputs', inputs], [program, 'racy'], env)).toMatchObject(passes(1));
  }
});

// https://github.com/ggml-org/llama.cpp/pull/26040
test('with -nkvo, a CPU split of Qwen 3.5 overwrites the source of a pending copy', () => {
  const qwen = file('qwen35.gguf', qwen35Model(256, 384));
  const [sync, direct, ring] = ['sync', 'direct', 'ring'].map((inputs) =>
    perplexity(qwen, ['--keep-going', '--inputs', inputs], '-c 128 -b 128 -ub 32 -nkvo', {
      env,
      timeout: 280_000,
    }),
  );
  expect(sync).toMatchObject({ status: 0, findings: [], output: expect.any(String) });
  expect(ring).toMatchObject({ status: 0, findings: [], output: sync.output });
  // Whether the result is wrong depends on the driver's timing, but the finding does not.
  expect(direct.status).toBe(66);
  expect(direct.findings[0]).toMatchObject({
    kind: 'write-after-read',
    buffer: 'Vulkan_Host',
    earlier: { on: 'Vulkan0', label: 'model.input_embed', call: 'ggml_backend_tensor_copy_async' },
    later: { on: 'host', label: 'conv_states-0', op: 'GET_ROWS' },
  });
});

test("llama.cpp's loader uploads a model through the ring, and --host-compute leaves Vulkan alone", () => {
  // The cap is so small that the uploads go round the ring, and wait for Vulkan's events.
  const cap = 2 ** 18;
  const run = (...flags) =>
    perplexity(model, flags, '-c 128 -b 128 --no-mmap', {
      env: { ...env, HOSTFENCE_OPTIONS: `ring_cap=${cap}` },
      timeout: 280_000,
    });
  const { output } = run();
  expect(output).toEqual(expect.any(String));
  const ring = run('--host-compute');
  expect(ring).toMatchObject({
    status: 0,
    findings: [],
    output,
    backends: [{ fallbacks: [], hostComputeUnchanged: 'it is not a CUDA or HIP device' }],
  });
  expect(ring.stats.ringBytes).toBeGreaterThan(cap / 2);
});

test('a run says so if a real device displaces the virtual one', () => {
  const { status, stderr } = perplexity(
    model,
    ['--virtual-igpu'],
    '-c 128 -b 128 --device Vulkan0',
    { env, timeout: 280_000 },
  );
  expect([status, stderr]).toEqual([
    0,
    expect.stringContaining('the program gave the virtual device no graph'),
  ]);
});

test('the doctor reads the real vulkaninfo and llama.cpp, and ggml’s figure is the one heap', () => {
  const lavapipeVendor = 0x10005;
  const { stdout } = execute(`${inject('lavapipePrefix')}/bin/vulkaninfo`, [], env);
  const [{ name, vulkanHeaps }] = parseVulkaninfo(stdout, lavapipeVendor);
  expect([vulkanHeaps.length, parseVulkaninfo(stdout)]).toEqual([1, []]);
  const totals = parseGgmlDevices(
    execute(`${prefix}/bin/llama-perplexity`, ['--list-devices'], env).stdout,
  );
  expect(totals.get(name) / 2 ** 20).toBe(Math.floor(vulkanHeaps[0].bytes / 2 ** 20));
});
