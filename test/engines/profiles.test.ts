// The virtual device under each backend's rules. The programs are described in programs/transfers.c.
import { expect, test } from 'vitest';
import { modelWith } from '../support/models.js';
import { compileAgainstEngine, file, passes, perplexity, preloaded } from './engine.js';

const program = compileAgainstEngine('transfers', 'transfers');
const profiles = ['hip-apu', 'cuda', 'vulkan'];
const run = (profile, name, twin, sanitize = 1) =>
  preloaded([program, name, twin], `profile=${profile}:virtual_count=2:sanitize=${sanitize}`);

const side = (on, call) => ({ on, ...(call && { call: `ggml_backend_${call}` }) });
const race = (kind, earlier, later) => ({ kind, earlier, later });
const overwrites = (...sides) => race('write-after-read', ...sides);

// With no profile, every one of these but `copyFromHost` is a race.
test.each([
  [
    'copySource',
    ['hip-apu', 'cuda'],
    [5, 1],
    overwrites(side('Virtual0', 'tensor_copy_async'), side('host', 'tensor_set')),
  ],
  [
    'copyTarget',
    ['hip-apu', 'cuda'],
    [5, 1],
    overwrites(side('Virtual1'), side('Virtual0', 'tensor_copy_async')),
  ],
  [
    'copyFromHost',
    ['vulkan'],
    [5, 1],
    overwrites(side('Virtual0', 'tensor_copy_async'), side('host')),
  ],
  [
    'freeDownloadTarget',
    ['vulkan'],
    [0, 0],
    race('free-in-flight', side('Virtual0', 'tensor_get_async'), side('host', 'buffer_free')),
  ],
  ['setFromDownload', [], [1, 1], undefined],
  ['freeBackend', [], [1, 1], undefined],
])('%s is a race under %j, and under no other profile', (name, racy, [wrong, right], finding) => {
  for (const profile of profiles) {
    const isRacy = racy.includes(profile);
    const checked = isRacy ? { status: 66, findings: [finding] } : passes(right);
    expect({ profile, ...run(profile, name, 'racy') }).toMatchObject({ profile, ...checked });
    expect(run(profile, name, 'racy', 0)).toMatchObject(passes(isRacy ? wrong : right));
    expect(run(profile, name, 'clean')).toMatchObject(passes(right));
  }
});

const model = file('model.gguf', modelWith());

test.each([
  [['--profile', 'hip-apu'], true],
  [['--profile', 'hip-apu', '--virtual-gpu'], false],
  [['--profile', 'cuda'], false],
  [['--profile', 'vulkan', '--virtual-igpu'], false],
])('with %j, computing on host buffers is %s', (flags, acceptsHostBuffers) => {
  expect(perplexity(model, flags)).toMatchObject({
    status: acceptsHostBuffers ? 66 : 0,
    backends: [{ name: 'Virtual0', acceptsHostBuffers }],
  });
});

test("CUDA's own all-reduce gives the result of ggml's fallback, with no race and no wait", () => {
  const split = (...flags) =>
    perplexity(model, ['--virtual-devices', '2', ...flags], '-sm tensor -fa on');
  const fallback = split('--virtual-gpu', '--inputs', 'sync');
  const own = split('--profile', 'cuda');
  expect(own).toMatchObject({ status: 0, findings: [], output: expect.any(String) });
  expect(own.output).toBe(fallback.output);
  expect(own.backends[1].graphsAhead).toBeGreaterThan(0);
});

test.each([
  ['ring', 0],
  ['sync', 69],
])('--require-ahead under %s exits %i', (inputs, status) => {
  const result = perplexity(model, ['--profile', 'hip-apu', '--require-ahead', '--inputs', inputs]);
  expect([
    result.status,
    result.stderr.includes('the check proves little: the host never ran ahead'),
  ]).toEqual([status, status === 69]);
});

test('the input race is two groups, each printed once, and describes its tensors', () => {
  const { findings, groups, stderr } = perplexity(model, ['--profile', 'hip-apu', '--keep-going']);
  // The second is the CPU's lookup of the embeddings, which ggml's scheduler runs.
  expect(groups.map((group) => [group.findings.length, group.hitBy])).toEqual(
    [5, 1].map((size) => [size, ['llama-perplexity on model.gguf']]),
  );
  expect(stderr.match(/^ {2}Later: /gm)).toHaveLength(2);
  expect(stderr).toContain(
    'cause: llama_context::process_ubatch calls llama_context::graph_compute, and later calls llm_graph_result::set_inputs',
  );
  expect(findings[0].sentences.earlier).toBe(
    "read of 'leaf_5' (i32 [64], an input, used for 'Kcur-1') by ROPE on Virtual0",
  );
  const raw = findings.filter((finding) => finding.raw);
  expect(raw.map(({ later }) => later.label)).toEqual(raw.map(({ earlier }) => earlier.label));
  expect(raw.map(({ sentences }) => sentences.later)).toContainEqual(
    expect.stringMatching(/^raw write of '.*kq_mask' on the host$/),
  );
});
