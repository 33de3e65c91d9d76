// ggml's real Vulkan backend, on Mesa's software driver. It is no hardware, and no part of hostfence.
import { readdirSync } from 'node:fs';
import { expect, inject, test } from 'vitest';
import { parseGgmlDevices, parseVulkaninfo } from '../../../src/memory/doctor/runtimes.js';
import { execute } from '../../support/processes.js';
import { compileAgainstEngine, file, passes, perplexity, prefix, reported } from '../engine.js';
import { denseModel } from '../other-models.js';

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
