// The parts of the Windows layer that need no Windows.
import { describe, expect, test } from 'vitest';
import { diagnose } from '../../src/index.js';
import { roomOn } from '../../src/memory/host-room.js';
import { readingOfAdapters } from '../../src/platform/windows/adapters.js';
import { settingWriters } from '../../src/platform/windows/shells.js';

const [mib, gib] = [2 ** 20, 2 ** 30];
const halo = { name: 'AMD Radeon(TM) 8060S Graphics', vendor: 0x1002, device: 0x1586 };
const software = {
  name: 'Microsoft Basic Render Driver',
  vendor: 0x1414,
  device: 0x8c,
  dedicatedBytes: 0,
  sharedBytes: gib,
};
const keyOf = (hardwareId, memoryBytes) => ({ name: 'a key', hardwareId, memoryBytes });
const haloKey = (bytes) => keyOf('PCI\\VEN_1002&DEV_1586&REV_C1', bytes);

// The sizes are from unslothai/unsloth 10418. The adapters' other fields are assumed.
test.each([
  [32, 95.78, 76.62, 107.58],
  [64, 63.65, 47.65, 110.2],
])(
  'a carve-out of %d GiB gives the largest allocation that was measured',
  (carveOut, ram, shared, largest) => {
    const present = [
      {
        ...halo,
        dedicatedBytes: carveOut * gib - 200 * mib,
        sharedBytes: Math.round(shared * gib),
      },
      software,
    ];
    const adapters = readingOfAdapters([haloKey(carveOut * gib)], present);
    const found = diagnose({
      version: 1,
      platform: 'windows',
      ramBytes: Math.round(ram * gib),
      ...adapters,
    });
    expect(adapters).toMatchObject({ otherGpus: [], gaps: [] });
    expect(found.devices).toMatchObject([
      { gfx: 'gfx1151', integrated: true, carveOutBytes: carveOut * gib },
    ]);
    expect(found.devices[0].ceilingBytes / gib).toBeCloseTo(largest, 0);
  },
);

test('a 780M has its 8448 MiB (AlexsJones/llmfit 810)', () => {
  const present = [
    {
      name: '780M',
      vendor: 0x1002,
      device: 0x15bf,
      dedicatedBytes: 8300 * mib,
      sharedBytes: 12_197 * mib,
    },
  ];
  expect(readingOfAdapters([keyOf('pci\\ven_1002&dev_15bf', 8448 * mib)], present).devices).toEqual(
    [{ name: '780M', gfx: 'gfx1103', carveOutBytes: 8448 * mib, gttBytes: 12_197 * mib }],
  );
});

test('adapters are joined by identity, and keys that old drivers left behind do not count', () => {
  const registered = [
    keyOf('PCI\\VEN_1002&DEV_744C', 24 * gib),
    haloKey(32 * gib),
    haloKey(96 * gib),
    keyOf('ROOT\\BasicDisplay'),
    keyOf(''),
  ];
  const present = [
    {
      name: 'RTX 4090',
      vendor: 0x10de,
      device: 0x2684,
      dedicatedBytes: 24 * gib,
      sharedBytes: gib,
    },
    { ...halo, dedicatedBytes: 95.8 * gib, sharedBytes: 16 * gib },
  ];
  expect(readingOfAdapters(registered, present)).toEqual({
    devices: [{ name: halo.name, gfx: 'gfx1151', carveOutBytes: 96 * gib, gttBytes: 16 * gib }],
    otherGpus: ['RTX 4090 (NVIDIA)'],
    gaps: [],
  });
});

test("the host's room is the lesser of RAM and commit", () => {
  const host = {
    ramBytes: 32 * gib,
    availableBytes: 20 * gib,
    cgroupLimitBytes: null,
    cgroupFreeBytes: null,
  };
  expect([5, 50].map((commit) => roomOn({ ...host, commitFreeBytes: commit * gib }))).toEqual([
    4 * gib,
    19 * gib,
  ]);
});

describe('a setting for cmd', () => {
  test('keeps spaces and brackets', () => {
    expect(settingWriters.cmd('A', 'C:\\Program Files (x86)\\a&b')).toBe(
      'set "A=C:\\Program Files (x86)\\a&b"',
    );
  });

  test.each(['%PATH%', '!PATH!', 'report="a&calc"', 'a\r\ncalc', 'Zoë'])(
    'is refused for %j',
    (value) => {
      expect(() => settingWriters.cmd('A', value)).toThrow('use --shell powershell');
    },
  );
});
