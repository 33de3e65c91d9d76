// Unmodified llama.cpp, on models whose graphs write host memory.
import { describe, expect, inject, test } from 'vitest';
import { gemma3Model, gemmaModel, lfm2Model, mambaModel, qwen35Model } from './architectures.js';
import { file, perplexity } from './engine.js';

const models = {
  Gemma: file('gemma.gguf', gemmaModel()),
  'Gemma 3': file('gemma3.gguf', gemma3Model()),
  'Qwen 3.5': file('qwen35.gguf', qwen35Model()),
  LFM2: file('lfm2.gguf', lfm2Model()),
  Mamba: file('mamba.gguf', mambaModel()),
};

/** Holds the ring to the result of `sync` and the lead of `direct`, and returns its report. */
function ringOn(model, flags, args, options) {
  const [sync, direct, ring] = ['sync', 'direct', 'ring'].map((inputs) =>
    perplexity(model, [...flags, '--keep-going', '--inputs', inputs], args, options),
  );
  expect(sync).toMatchObject({ status: 0, findings: [], output: expect.any(String) });
  expect(direct).toMatchObject({
    status: 66,
    findings: expect.arrayContaining([
      expect.objectContaining({ later: expect.objectContaining({ on: 'host', access: 'write' }) }),
    ]),
  });
  expect(ring).toMatchObject({
    status: 0,
    findings: [],
    output: sync.output,
    backends: direct.backends.map(({ graphsAhead }) => ({ graphsAhead })),
  });
  return ring;
}

const alwaysAhead = [{ graphs: 17, graphsInRing: 17, graphsAhead: 14, fallbacks: [] }];

describe.each(Object.entries(models))(
  'on %s the ring is exact and as far ahead as direct',
  (_, model) => {
    test('fully offloaded, where it never falls back', () => {
      expect(ringOn(model, ['--virtual-igpu']).backends).toMatchObject(alwaysAhead);
    });

    test.each([
      [1, '-nkvo'],
      [1, '-ngl 2'],
      [2, ''],
    ])("on %i devices with '%s'", (count, args) => {
      ringOn(model, ['--virtual-devices', String(count)], args);
    });
  },
);

test.each([6999, 7880])('so it is on Gemma in llama.cpp %i', (build) => {
  const engine = inject(`llama ${build}`);
  expect(ringOn(models.Gemma, ['--virtual-igpu'], '', { engine }).backends).toMatchObject(
    alwaysAhead,
  );
});

// https://github.com/ggml-org/llama.cpp/pull/26040, on a device that copies as Vulkan does.
test('with -nkvo, a CPU split of Qwen 3.5 overwrites the source of a pending copy', () => {
  const model = file('wide qwen35.gguf', qwen35Model(256, 384));
  const [sync, direct, ring] = ['sync', 'direct', 'ring'].map((inputs) =>
    perplexity(model, ['--virtual-gpu', '--keep-going', '--inputs', inputs], '-nkvo', {
      env: { HOSTFENCE_OPTIONS: 'virtual_copies=target' },
    }),
  );
  expect(sync).toMatchObject({ status: 0, findings: [], output: expect.any(String) });
  expect(ring).toMatchObject({ status: 0, findings: [], output: sync.output });
  expect([direct.status, direct.output === sync.output]).toEqual([66, false]);
  expect(direct.findings[0]).toMatchObject({
    kind: 'write-after-read',
    earlier: { on: 'Virtual0', label: 'model.input_embed', call: 'ggml_backend_tensor_copy_async' },
    later: { on: 'host', label: 'conv_states-0', op: 'GET_ROWS' },
  });
});
