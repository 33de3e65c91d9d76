// Reading a machine. test/repro/machines.test.ts has the published ones.
import { mkdirSync, symlinkSync } from 'node:fs';
import { expect, test } from 'vitest';
import { parseGgmlDevices, parseVulkaninfo } from '../../src/doctor/probes.js';
import { diagnose, readMachine } from '../../src/index.js';
import { gib, linuxFiles, mib } from '../support/machines.js';
import { scratchFolder } from '../support/processes.js';
import { writeTree } from '../support/weights.js';

const file = scratchFolder();
let machines = 0;
const treeOf = (files) => writeTree(file(`m${machines++}`), files);
const judged = async (files) => diagnose(await readMachine({ root: treeOf(files) }));
const gpu = { carveOut: gib / 2, gtt: 116 * gib, pool: 116 * gib };
const tuned = {
  ram: 124 * gib,
  available: 120 * gib,
  ttm: 116 * gib,
  kernel: '6.18.1-arch1',
  gpus: [gpu],
};
const withFiles = (files) => judged(linuxFiles({ ...tuned, files }));
const card = 'sys/class/drm/card1/device';
const node = 'sys/class/kfd/kfd/topology/nodes/2';

test('a tuned machine has no advice, also from files with CRLF and a byte-order mark', async () => {
  const found = await withFiles({});
  expect(found).toMatchObject({
    machineBytes: 124.5 * gib,
    statements: { overReport: 'no', hipIsCarveOutOnly: 'no' },
    advice: [],
  });
  const saved = Object.entries(linuxFiles(tuned)).map(([name, text]) => [
    name,
    text && `\ufeff${text}\n`.replaceAll('\n', '\r\n'),
  ]);
  expect(await judged(Object.fromEntries(saved))).toEqual(found);
});

test.each([undefined, '', 'n/a\n', '-1\n', '1e3\n', '18446744073709551615\n'])(
  'a reading of %j is unknown, not zero',
  async (text) => {
    const unknown = 'undecidable';
    expect(await withFiles({ [`${card}/mem_info_vram_total`]: text })).toMatchObject({
      machineBytes: null,
      devices: [{ carveOutBytes: null }],
      statements: { overReport: unknown, hipIsCarveOutOnly: unknown },
    });
    expect(
      await withFiles({
        [`${card}/mem_info_gtt_total`]: text,
        [`${node}/mem_banks/0/properties`]: text,
      }),
    ).toMatchObject({
      // GTT is as large as the TTM limit, unless an argument says otherwise.
      devices: [{ gttBytes: null, hipPoolBytes: null, pool: 'gtt', ceilingBytes: 116 * gib }],
      statements: { overReport: 'no', hipIsCarveOutOnly: unknown },
      predicted: ['overReport'],
    });
  },
);

test.each([
  [{ gfx: 90_012 }, 'gfx90c', true],
  [{ gfx: 110_000 }, 'gfx1100', false],
  [{ gfx: 90_402 }, 'gfx942', null],
  [{ gfx: 90_402, board: true }, 'gfx942', false],
  [{ gfx: 130_500 }, 'gfx1350', null],
  [{ gfx: 0 }, null, null],
])('%j is %s, integrated: %s', async (changes, gfx, integrated) => {
  const { devices, machineBytes } = await judged(
    linuxFiles({ ...tuned, gpus: [{ ...gpu, ...changes }] }),
  );
  expect(devices).toMatchObject([{ gfx, integrated }]);
  expect(machineBytes === null).toBe(integrated === null);
});

test('a KFD node joins its card by render minor, and never one with another identity', async () => {
  const root = treeOf({
    'sys/devices/a/mem_info_vram_total': 1,
    'sys/devices/b/mem_info_vram_total': 2,
    [`${node}/properties`]: 'simd_count 80\ngfx_target_version 110501\ndrm_render_minor 129\n',
  });
  for (const [name, device] of Object.entries({
    card0: 'a',
    renderD128: 'a',
    card1: 'b',
    renderD129: 'b',
  })) {
    mkdirSync(`${root}/sys/class/drm/${name}`, { recursive: true });
    symlinkSync(`../../../devices/${device}`, `${root}/sys/class/drm/${name}/device`);
  }
  expect((await readMachine({ root })).devices).toMatchObject([
    { gfx: null },
    { carveOutBytes: 2, gfx: 'gfx1151' },
  ]);
  expect(
    (await withFiles({ [`${card}/uevent`]: 'PCI_SLOT_NAME=0000:01:00.0' })).devices,
  ).toMatchObject([{ gfx: null }, { carveOutBytes: null }]);
});

test.each([
  ['6.8.0', 16, 'carve-out'],
  ['6.12.122', 96, 'gtt'],
  ['6.15.0', 96, 'carve-out'],
  ['6.15.0', 16, 'gtt'],
  [undefined, 16, null],
])('with no pool size, kernel %s and a carve-out of %i give %s', async (kernel, carveOut, pool) => {
  const gpus = [{ carveOut: carveOut * gib, gtt: 32 * gib }];
  expect((await judged(linuxFiles({ kernel, gpus }))).devices[0].pool).toBe(pool);
});

test.each([
  [32 * gib, 32 * gib - 200 * mib, 'yes'],
  [32 * gib - 200 * mib, 32 * gib - 200 * mib, 'no'],
  [32 * gib, 32 * gib, 'undecidable'],
])(
  'a pool of %i beside a TTM limit of %i is a carve-out of 32 GiB: %s',
  async (pool, ttm, answer) => {
    const { statements } = await judged(linuxFiles({ ttm, gpus: [{ carveOut: 32 * gib, pool }] }));
    expect(statements.hipIsCarveOutOnly).toBe(answer);
  },
);

test.each([
  [
    'v2',
    '0::/a/b',
    {
      'a/b/memory.max': 'max',
      'a/b/memory.high': 9 * gib,
      'a/memory.max': 8 * gib,
      'a/memory.current': 7 * gib,
      'a/memory.stat': `inactive_file ${2 * gib}`,
    },
  ],
  [
    'v1',
    '4:memory:/a\n0::/',
    {
      'memory/memory.limit_in_bytes': '9223372036854771712',
      'memory/a/memory.limit_in_bytes': 8 * gib,
      'memory/a/memory.usage_in_bytes': 5 * gib,
    },
  ],
])(
  'cgroup %s gives the smallest limit above the process, less what cannot be reclaimed',
  async (_, own, files) => {
    const mounted = Object.entries(files).map(([name, text]) => [`sys/fs/cgroup/${name}`, text]);
    expect(
      await withFiles({ 'proc/self/cgroup': own, ...Object.fromEntries(mounted) }),
    ).toMatchObject({
      reading: { cgroupLimitBytes: 8 * gib, cgroupFreeBytes: 3 * gib },
      devices: [{ largestAllocationBytes: 116 * gib }],
      advice: [{ id: 'cgroupLimit' }],
    });
  },
);

const halved = {
  'sys/module/ttm/parameters/pages_limit': (62 * gib) / 4096,
  [`${node}/mem_banks/0/properties`]: `size_in_bytes ${62 * gib}`,
};

test.each([
  [
    'lowTtmLimit',
    /^boot with ttm.pages_limit=30474240 .*without amdgpu.gttsize$/,
    { ...halved, 'proc/cmdline': 'quiet amdgpu.gttsize=118784' },
  ],
  [
    'ttmChangedLate',
    /ttm.pages_limit=31457280 \(120\.00 GiB\)$/,
    { 'sys/module/ttm/parameters/pages_limit': (120 * gib) / 4096 },
  ],
  ['misspeltGttSize', /^boot without amdgpu.gtt_size$/, { 'proc/cmdline': 'amdgpu.gtt-size=1' }],
  [
    'wrongTtmModule',
    /^boot without ttm.pages_limit$/,
    {
      'proc/cmdline': 'ttm.pages_limit=7',
      'sys/module/amdttm/parameters/pages_limit': (116 * gib) / 4096,
    },
  ],
  [
    'containerRam',
    /on the host/,
    {
      'proc/self/mounts': 'lxcfs /proc/meminfo fuse.lxcfs rw 0 0',
      'proc/meminfo': 'MemTotal: 1024 kB',
    },
  ],
  [
    'unusedCarveOut',
    /uma\/carveout, and boot with ttm.pages_limit=/,
    { [`${card}/mem_info_vram_total`]: 32 * gib, [`${card}/uma/carveout`]: 5 },
  ],
  [
    'smallCarveOut',
    /^set the carve-out to 48 GiB in the firmware setup$/,
    {
      'proc/sys/kernel/osrelease': '6.8.0',
      [`${node}/mem_banks/0/properties`]: `size_in_bytes ${gib / 2}`,
    },
  ],
])('%s gives the setting to change', async (id, change, files) => {
  expect((await withFiles(files)).advice).toMatchObject([
    { id, change: expect.stringMatching(change) },
  ]);
});

test('HIP before 6.2, which calls every APU discrete, is not believed', () => {
  const devices = ['gfx1103', 'gfx1350'].map((gfx) => ({ gfx, reportedIntegrated: false }));
  expect(diagnose({ version: 1, platform: 'linux', devices }).devices).toMatchObject([
    { integrated: true },
    { integrated: false },
  ]);
});

test.each([
  [
    'a new kernel',
    {
      'proc/meminfo': `MemTotal: ${124 * mib} kB\nMemAvailable: ${50 * mib} kB\nGPUReclaim: ${40 * mib} kB`,
    },
  ],
  [
    'debugfs',
    {
      'proc/meminfo': `MemTotal: ${124 * mib} kB\nMemAvailable: ${50 * mib} kB`,
      'sys/kernel/debug/ttm/page_pool': `wc : 0\n\ntotal\t: ${10 * mib} of 16377088`,
    },
  ],
])("TTM's page pool, as %s tells it, is room for GTT", async (_, files) => {
  expect((await withFiles(files)).devices[0].largestAllocationBytes).toBe(90 * gib);
});

test('a GPU that drives a display gets no advice if the model fits the card', async () => {
  const card = { card: 0, bus: 3, gfx: 120_001, carveOut: 32 * gib, pool: 32 * gib, board: true };
  const display = { gfx: 110_003, carveOut: gib / 2, gtt: 62 * gib, pool: 62 * gib };
  const reading = await readMachine({
    root: treeOf(linuxFiles({ ...tuned, ttm: 62 * gib, gpus: [card, display] })),
  });
  const idsFor = (size) => diagnose(reading, { modelBytes: size * gib }).advice.map(({ id }) => id);
  expect([idsFor(20), idsFor(50)]).toEqual([['mixedGpus'], ['lowTtmLimit', 'mixedGpus']]);
});

test('Vulkan has the carve-out and GTT together, where HIP has one', async () => {
  const gpus = [{ carveOut: 48 * gib, gtt: 40 * gib, pool: 48 * gib }];
  const reading = await readMachine({
    root: treeOf(linuxFiles({ ram: 46 * gib, available: 42 * gib, gpus })),
  });
  expect([78, 95].map((size) => diagnose(reading, { modelBytes: size * gib }))).toMatchObject([
    {
      devices: [{ fit: { answer: 'overflow' }, vulkanFit: { answer: 'yes' } }],
      model: { fits: 'yes' },
    },
    { devices: [{ fit: { answer: 'no' }, vulkanFit: { answer: 'no' } }], model: { fits: 'no' } },
  ]);
});

test('a reading has only the kernel arguments that matter', async () => {
  const { reading } = await withFiles({
    'proc/cmdline': 'cryptkey=secret ttm.pages_limit=1 xamdgpu.a=1',
  });
  expect(reading.kernelArguments).toEqual(['ttm.pages_limit=1']);
});

test('ggml’s figure can differ from the sum of the heaps', () => {
  const vulkanHeaps = [8 * gib, 256 * mib].map((bytes) => ({ bytes, deviceLocal: true }));
  const devices = [{ reportedIntegrated: true, vulkanHeaps, ggmlTotalBytes: 8 * gib }];
  expect(diagnose({ version: 1, platform: 'linux', devices }).statements.sumsHeaps).toBe('no');
});

test('the output of vulkaninfo and of llama.cpp is read by identity', () => {
  const section = (
    number,
    vendor,
  ) => `GPU${number}:\n\tvendorID = ${vendor}\n\tdeviceType = PHYSICAL_DEVICE_TYPE_INTEGRATED_GPU
    deviceName = Radeon (RADV GFX1151)\n\tpciDomain = 0\n\tpciBus = 197\n\tpciDevice = 0\n\tpciFunction = 0
memoryHeaps: count = 2\n\tmemoryHeaps[0]:\n\t\tsize   = 10 (0xa)\n\t\tflags:\n\t\t\tNone
\tmemoryHeaps[1]:\n\t\tsize   = 20 (0x14)\n\t\tflags: count = 1\n\t\t\tMEMORY_HEAP_DEVICE_LOCAL_BIT
memoryTypes: count = 1\n\t\t\tMEMORY_PROPERTY_DEVICE_LOCAL_BIT\n`;
  expect(parseVulkaninfo(section(0, '0x10de') + section(1, '0x1002'))).toEqual([
    {
      ...{ pci: '0000:c5:00.0', name: 'Radeon (RADV GFX1151)', reportedIntegrated: true },
      vulkanHeaps: [
        { bytes: 10, deviceLocal: false },
        { bytes: 20, deviceLocal: true },
      ],
    },
  ]);
  const listed =
    '  ROCm0: Radeon (9 MiB, 9 MiB free)\n  Vulkan0: Radeon (RADV GFX1151) (30 MiB, 2 MiB free)\n';
  expect(parseGgmlDevices(listed)).toEqual(new Map([['Radeon (RADV GFX1151)', 30 * mib]]));
});
