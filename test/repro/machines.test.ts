// Published readings of real machines, and users' reports, with their sources. A figure after
// "assumed" is not in the source. The right outcomes are model-labelled.
import { describe, expect, test } from 'vitest';
import { diagnose, readMachine } from '../../src/index.js';
import { gib, linuxFiles, mib } from '../support/machines.js';
import { scratchFolder } from '../support/processes.js';
import { writeTree } from '../support/weights.js';

const file = scratchFolder();
let machines = 0;
const bytes = (gibs) => Math.round(gibs * gib);
const about = (gibs) =>
  expect.toSatisfy((value) => Math.abs(value / gib - gibs) < 0.51, `about ${gibs} GiB`);
const idsOf = ({ advice }) => advice.map(({ id }) => id);
const changeFor = ({ advice }, wanted) => advice.find(({ id }) => id === wanted)?.change;

/** `runtimes` is what HIP and Vulkan say of the first GPU. */
async function linux(machine, modelGib, runtimes = {}) {
  const reading = await readMachine({
    root: writeTree(file(`m${machines++}`), linuxFiles(machine)),
  });
  Object.assign(reading.devices[0], runtimes);
  return diagnose(reading, { modelBytes: modelGib && bytes(modelGib) });
}

const windows = (machine, gpu, modelGib) =>
  diagnose(
    { version: 1, platform: 'windows', ...machine, devices: [{ gfx: 'gfx1151', ...gpu }] },
    { modelBytes: modelGib && bytes(modelGib) },
  );

describe.each([
  {
    carveOut: 32,
    ram: 95.78,
    heaps: [36.21, 72.41],
    ggml: 108.62,
    machine: 127.78,
    largest: 107.58,
  },
  {
    carveOut: 64,
    ram: 63.65,
    heaps: [37.22, 74.43],
    ggml: 111.65,
    machine: 127.65,
    hip: 99.74,
    largest: 110.2,
  },
  { carveOut: 96, ram: 31.78, heaps: [15.89, 96], ggml: 111.89, machine: 127.78 },
])(
  'Windows with a carve-out of $carveOut (unslothai/unsloth 10418)',
  ({ carveOut, ram, heaps, ggml, machine, hip, largest }) => {
    const least = [{ ramBytes: bytes(ram) }, { carveOutBytes: bytes(carveOut) }];
    const vulkanHeaps = heaps.map((size, i) => ({ bytes: bytes(size), deviceLocal: i === 1 }));
    const found = windows(
      least[0],
      { ...least[1], vulkanHeaps, ggmlTotalBytes: bytes(ggml), hipTotalBytes: hip && bytes(hip) },
      42.9,
    );

    test('answers no, yes, no', () => {
      expect(found).toMatchObject({
        machineBytes: about(machine),
        statements: { overReport: 'no', sumsHeaps: 'yes', hipIsCarveOutOnly: 'no' },
        predicted: hip ? [] : ['hipIsCarveOutOnly'],
      });
    });

    test('predicts its ceiling, also with no Vulkan reading', () => {
      for (const { devices } of [found, windows(...least)])
        expect(devices[0].ceilingBytes).toEqual(about(largest ?? ggml - 1.5));
    });

    test('wants the carve-out to hold the model, and knows an old runtime', () => {
      expect(idsOf(found)).toEqual(
        { 32: ['modelOutsideCarveOut'], 64: ['oldHipRuntime'], 96: [] }[carveOut],
      );
    });
  },
);

test('a 780M on Windows has more than 4 GB (AlexsJones/llmfit 810)', () => {
  expect(
    windows({}, { gfx: 'gfx1103', carveOutBytes: 8448 * mib, gttBytes: 12_197 * mib }),
  ).toMatchObject({
    machineBytes: null,
    devices: [{ integrated: true, hipPoolBytes: null, ceilingBytes: about(18.66) }],
    statements: { overReport: 'undecidable' },
  });
});

test('on Windows, shards are refused by name when commit is short (huggingface/transformers 48285)', () => {
  // Assumed: the carve-out, and what is free.
  const fitWith = (commit) =>
    windows(
      { ramBytes: 32 * gib, commitFreeBytes: commit * gib },
      { carveOutBytes: 16 * gib },
      25.6,
    ).devices[0].fit;
  expect(fitWith(20).answer).toBe('yes');
  expect(fitWith(4)).toMatchObject({
    answer: 'no',
    reason: expect.stringContaining('commit is short'),
  });
});

const halo = { carveOut: 4_294_967_296, gtt: 103_079_215_104, pool: 98_304 * mib };

test('HIP’s total is the TTM limit, not the carve-out and GTT (noamsto/nix-amd-ai 42)', async () => {
  expect(await linux({ kernel: '7.1.0', ttm: 25_165_824 * 4096, gpus: [halo] })).toMatchObject({
    machineBytes: null,
    devices: [
      {
        integrated: true,
        gfx: 'gfx1151',
        hipPoolBytes: 96 * gib,
        pool: 'gtt',
        ceilingBytes: 96 * gib,
      },
    ],
    statements: { overReport: 'undecidable', sumsHeaps: 'undecidable', hipIsCarveOutOnly: 'no' },
  });
});

test('with the default limit an 80 GiB model does not fit (antirez/ds4 475)', async () => {
  // Assumed: RAM is twice the default limit.
  const gtt = 63_968 * mib;
  const found = await linux({ ram: 2 * gtt, ttm: gtt, gpus: [{ gtt, pool: gtt }] }, 80);
  expect(found.devices[0]).toMatchObject({
    carveOutBytes: null,
    ceilingBytes: gtt,
    fit: { answer: 'no', pool: 'gtt' },
  });
  expect(changeFor(found, 'lowTtmLimit')).toBe('boot with ttm.pages_limit=30704640 (117.13 GiB)');
});

test('an old kernel wastes the carve-out (ROCm/legacy-rocm-build 5444)', async () => {
  const found = await linux({
    kernel: '6.15.0',
    gpus: [{ carveOut: 103_079_215_104, pool: 16_651_264 * 1024 }],
  });
  expect(found).toMatchObject({
    devices: [{ pool: 'gtt', ceilingBytes: about(15.5) }],
    statements: { hipIsCarveOutOnly: 'no' },
  });
  expect(found.advice).toMatchObject([
    {
      problem: expect.stringMatching(/96.00 GiB unused: kernels from 6.10/),
      change: expect.stringMatching(/^set the carve-out to 512 MiB.*pages_limit/),
      alternatives: ['use kernel 6.16.9 or later, and keep the carve-out'],
    },
  ]);
});

test('a GTT larger than RAM is a real over-report (GpuZelenograd/memtest_vulkan 66)', async () => {
  // Assumed: RAM, the kernel, and the second heap.
  const machine = {
    ram: 31 * gib,
    available: 28 * gib,
    kernel: '6.17.0',
    gpus: [{ carveOut: 98_304 * mib, gtt: 108_000 * mib }],
  };
  const predicted = await linux(machine);
  expect(predicted).toMatchObject({
    machineBytes: 127 * gib,
    devices: [{ pool: 'gtt', ceilingBytes: about(29), largestAllocationBytes: 28 * gib }],
    statements: { overReport: 'yes' },
    predicted: ['overReport'],
  });
  expect(idsOf(predicted)).toEqual(['gttExceedsRam', 'unusedCarveOut']);
  const vulkanHeaps = [144_216_948_736, 72_108_474_368].map((size, i) => ({
    bytes: size,
    deviceLocal: i === 0,
  }));
  expect(await linux(machine, undefined, { vulkanHeaps })).toMatchObject({
    statements: { overReport: 'yes' },
    predicted: [],
  });
});

test('free over total is inconsistent, so KFD’s figure is used (unslothai/unsloth 7960)', async () => {
  const hip = { hipTotalBytes: bytes(62.47), hipFreeBytes: 120 * gib };
  const poolWith = async (pool) => {
    const found = await linux(
      { ram: bytes(124.92), kernel: '7.0.0', gpus: [{ carveOut: gib / 2, gtt: 128 * gib, pool }] },
      undefined,
      hip,
    );
    expect(idsOf(found)).toContain('hipInconsistent');
    return found.devices[0].hipPoolBytes;
  };
  // Assumed: KFD's pool.
  expect([await poolWith(128 * gib), await poolWith(undefined)]).toEqual([128 * gib, null]);
});

test('the ceiling falls as the carve-out grows (antirez/ds4 459)', async () => {
  const ceilings = [];
  for (const carveOut of [2, 8, 16, 32, 64, 96]) {
    // Assumed: RAM is the rest of 127 GiB.
    const found = await linux({
      ram: (127 - carveOut) * gib,
      kernel: '7.0.0',
      ttm: 32_505_856 * 4096,
      gpus: [{ carveOut: carveOut * gib, gtt: 126_976 * mib }],
    });
    expect(idsOf(found).includes('unusedCarveOut')).toBe(carveOut > 2);
    ceilings.push(found.devices[0].ceilingBytes);
  }
  expect(ceilings).toEqual([121.5, 115.6, 107.8, 92, 60.5, 29].map(about));
});

test('a 780M holds a buffer far past its carve-out (ollama/ollama 2637)', async () => {
  const machine = {
    kernel: '6.10.6',
    ttm: 20_971_520 * 4096,
    gpus: [{ gfx: 110_003, carveOut: 2048 * mib, gtt: 81_920 * mib }],
  };
  expect((await linux(machine, 49_920.75 / 1024)).devices).toMatchObject([
    { gfx: 'gfx1103', hipPoolBytes: null, fit: { answer: 'yes', pool: 'gtt' } },
  ]);
});

test('on an 890M, HIP has one pool where Vulkan has both (ROCm/legacy-rocm-build 6050)', async () => {
  // Assumed: the kernel.
  const machine = { kernel: '6.18.0', gpus: [{ gfx: 110_500, carveOut: 48 * gib, gtt: 43 * gib }] };
  const fits = await Promise.all(
    [39_217, 80_562].map(async (size) => (await linux(machine, size / 1024)).devices[0].fit),
  );
  expect(fits).toMatchObject([{ answer: 'yes', pool: 'carve-out' }, { answer: 'no' }]);
});

test('a 780M’s carve-out counts beside its GTT (ollama/ollama 13677)', async () => {
  // Assumed: the kernel.
  expect(
    await linux({
      ram: 16 * gib,
      kernel: '6.17.0',
      gpus: [{ gfx: 110_003, carveOut: 16 * gib, gtt: 8 * gib }],
    }),
  ).toMatchObject({
    machineBytes: 32 * gib,
    devices: [{ ceilingBytes: 16 * gib }],
    reasons: { overReport: expect.stringContaining('24.00 GiB') },
    statements: { overReport: 'no' },
  });
});

const r9700 = (card, node) => ({
  card,
  node,
  bus: 3 + card,
  gfx: 120_001,
  carveOut: 31 * gib,
  gtt: 61 * gib,
  pool: 31 * gib,
  board: true,
});

test('two R9700s beside a gfx1036 are not unified (Osmantic/ODS 1780)', async () => {
  // Assumed: the order, which differs between DRM and KFD.
  const found = await linux({
    ram: 123 * gib,
    gpus: [r9700(0, 3), r9700(1, 2), { card: 2, node: 1, gfx: 100_306, carveOut: 2 * gib }],
  });
  expect(found.devices.map(({ gfx, integrated }) => `${gfx} ${integrated}`)).toEqual([
    'gfx1201 false',
    'gfx1201 false',
    'gfx1036 true',
  ]);
  expect(found.machineBytes).toBe(125 * gib);
});

test('synthetic: GPUs are chosen by identity, and never pooled (lemonade-sdk/llamacpp-rocm 96)', async () => {
  const found = await linux({ ram: 123 * gib, gpus: [r9700(0, 2), { ...halo, node: 1 }] }, 100);
  expect(found.statements.hipIsCarveOutOnly).toBe('no');
  expect(found.devices.map(({ fit }) => `${fit.answer} ${fit.pool}`)).toEqual([
    'no vram',
    'no gtt',
  ]);
  expect(changeFor(found, 'mixedGpus')).toContain('0000:03:00.0, 0000:c5:00.0');
});

test('a model is judged against the GPU’s pool, not the host’s (unslothai/unsloth 6834)', async () => {
  // Assumed: the free memory is a carve-out.
  const found = await linux(
    { ram: 31 * gib, available: 19 * gib, gpus: [{ carveOut: 110 * gib, pool: 110 * gib }] },
    21.3,
  );
  expect([found.devices[0].fit.answer, found.model.fit.answer]).toEqual(['yes', 'no']);
});

test('what a carve-out cannot hold overflows only if the host has room (antirez/ds4 359)', async () => {
  // Assumed: what is available, and the size with scratch.
  const fitWith = async (available) =>
    (
      await linux(
        {
          ram: 31 * gib,
          available: available * gib,
          gpus: [{ carveOut: 96 * gib, pool: 96 * gib }],
        },
        100,
      )
    ).devices[0].fit.answer;
  expect([await fitWith(28), await fitWith(3)]).toEqual(['overflow', 'no']);
});

test.each([
  ['0', true],
  ['', true],
  ['1', false],
  [null, false],
])(
  'GGML_CUDA_ENABLE_UNIFIED_MEMORY=%j is to be unset: %s (ggml-org/llama.cpp 25436)',
  (unifiedMemoryVariable, isTold) => {
    const found = diagnose({ version: 1, platform: 'linux', unifiedMemoryVariable, devices: [] });
    expect(changeFor(found, 'zeroMeansOn')).toBe(
      isTold ? 'unset GGML_CUDA_ENABLE_UNIFIED_MEMORY' : undefined,
    );
  },
);

test('a tiny carve-out is not the limit, and RAM is (AlexsJones/llmfit 91)', async () => {
  // Assumed: RAM.
  const gpus = [{ gfx: 110_500, carveOut: gib / 2, gtt: 90 * gib, pool: 90 * gib }];
  expect((await linux({ ram: 94 * gib, available: 85 * gib, gpus })).devices).toMatchObject([
    { ceilingBytes: 90 * gib, largestAllocationBytes: 85 * gib },
  ]);
});

test('a large carve-out is not ignored (AlexsJones/llmfit 964)', async () => {
  expect(
    await linux({ ram: bytes(30.98), gpus: [{ carveOut: 96 * gib, pool: 96 * gib }] }),
  ).toMatchObject({
    machineBytes: about(127),
    devices: [{ hipPoolBytes: 96 * gib, largestAllocationBytes: 96 * gib }],
    statements: { hipIsCarveOutOnly: 'yes' },
    advice: [],
  });
});

test('leaked GTT is subtracted, with the advice to reboot (peonist-ai/halogen-flash-server 79)', async () => {
  // Assumed: the machine and the model.
  const found = await linux({ gpus: [{ ...halo, gttUsed: 35 * gib }] }, 80);
  expect(found.devices).toMatchObject([
    { largestAllocationBytes: 61 * gib, fit: { answer: 'no' } },
  ]);
  expect(changeFor(found, 'gttInUse')).toContain('reboot');
});

const setOn = (module, limit, more = {}) => ({
  'sys/module/ttm/parameters/pages_limit': undefined,
  [`sys/module/${module}/parameters/pages_limit`]: limit / 4096,
  ...more,
});

test('a limit that was given to the wrong module becomes one limit, below RAM (ROCm/legacy-rocm-build 5562)', async () => {
  const cmdline = 'amdttm.pages_limit=32768000 amdttm.page_pool_size=32768000';
  const [ram, limit] = [131_016_704 * 1024, 67_080_552_448];
  const found = await linux({
    ram,
    kernel: '6.12.48',
    cmdline,
    ttm: limit,
    gpus: [{ carveOut: gib / 2, gtt: limit, pool: limit }],
  });
  expect(idsOf(found)).toEqual(['lowTtmLimit', 'wrongTtmModule']);
  expect(new Set(found.advice.map(({ change }) => change)).size).toBe(1);
  expect(found.plan).toMatchObject({
    limit: { argument: 'ttm.pages_limit=30706944' },
    removeArguments: cmdline.split(' '),
  });
});

test('a mapped load that is larger than RAM stalls, though the carve-out holds it (lemonade-sdk/lemonade 324)', async () => {
  // Assumed: the kernel, and what is available.
  const gtt = 16_634_609_664;
  const machine = {
    ram: 32_489_472 * 1024,
    available: 28 * gib,
    kernel: '6.14.0',
    files: setOn('amdttm', gtt),
    gpus: [{ carveOut: 96 * gib, gtt, pool: 96 * gib }],
  };
  expect(await linux(machine, 59)).toMatchObject({
    devices: [{ fit: { answer: 'yes', pool: 'carve-out' } }],
    advice: [
      {
        id: 'mappedLoad',
        change: expect.stringMatching(/--no-mmap.*use_mmap false/),
        alternatives: [expect.stringMatching(/^set the carve-out to 512 MiB/), expect.any(String)],
      },
    ],
  });
  expect((await linux(machine, 20)).advice).toEqual([]);
});

test('four MI300As have no carve-out, and share the TTM limit (ROCm/legacy-rocm-build 3587)', async () => {
  const [ram, gtt] = [525_547_728 * 1024, 403_620_655_104];
  const gpus = [0, 1, 2, 3].map((card) => ({
    card,
    bus: 3 + 16 * card,
    gfx: 90_402,
    gtt,
    pool: gtt / 4,
  }));
  const found = await linux({ ram, kernel: '5.14.21', files: setOn('amdttm', gtt), gpus });
  expect(found).toMatchObject({
    machineBytes: ram,
    devices: Array(4).fill({
      integrated: true,
      carveOutBytes: 0,
      pool: 'gtt',
      ceilingBytes: about(94),
    }),
    statements: { overReport: 'no', hipIsCarveOutOnly: 'no' },
    advice: [
      {
        id: 'lowTtmLimit',
        change: expect.stringMatching(/^boot with amdttm.pages_limit=\d+ \([\d.]+ GiB\)$/),
      },
    ],
  });
});
