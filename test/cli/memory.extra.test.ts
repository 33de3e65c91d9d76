// `hostfence load` and `hostfence doctor`.
import { chmodSync } from 'node:fs';
import { describe, expect, test } from 'vitest';
import { ordinals, standInEnv } from '../stand-in/paths.js';
import { blocksOf } from '../support/consumer.js';
import { gib, linuxFiles, mib } from '../support/machines.js';
import { hostfence, scratchFolder } from '../support/processes.js';
import { noise, safetensors, sha256, writeTree } from '../support/weights.js';

const file = scratchFolder();
const tensors = { 'a\u001b[2J': noise(600_000), b: noise(700_000, 1) };
const model = file('model.safetensors', safetensors(tensors));
const jsonOf = (args, env) => JSON.parse(hostfence([...args, '--json'], env).stdout);

describe('load', () => {
  const load = (...args) => ['load', model, '--device', 'virtual', ...args];

  test('gives each tensor with its checksum, and is clean under late timing', () => {
    const { status, stdout, stderr } = hostfence(load('--json', '--checksums'), {
      SANITIZE: '1',
      HOSTFENCE_OPTIONS: 'timing=late',
    });
    expect([status, stderr]).toEqual([0, '']);
    expect(JSON.parse(stdout).tensors).toEqual(
      Object.entries(tensors).map(([name, data]) => ({
        name,
        dtype: 'U8',
        shape: [data.length],
        bytes: data.length,
        pool: 'device',
        sha256: sha256(data),
      })),
    );
  });

  test('prints names as text, and says what went where', () => {
    expect(
      hostfence(load('--checksums'), { HOSTFENCE_OPTIONS: 'virtual_carve_out=1M' }).stdout,
    ).toMatch(
      /^\w{64} {2}a\\x1b\[2J\n\w{64} {2}b\nLoaded 2 tensors .*not hardware.*585.94 KiB in device memory, and 683.59 KiB in managed memory\n$/,
    );
    expect(jsonOf(load('--only', 'b')).tensors).toMatchObject([{ name: 'b' }]);
  });

  test.each([
    [
      2,
      /cut.safetensors: tensor 'b' is cut short/,
      ['load', file('cut.safetensors', safetensors(tensors).subarray(0, -1))],
    ],
    [2, /cannot read absent: no such file/, ['load', 'absent']],
    [2, /has no tensor 'c'/, load('--only', 'c')],
    [2, /allocation must be/, load('--allocation', 'all')],
    [
      69,
      /no room for 683.59 KiB of 'b' .* Set allocation=overflow/,
      load('--allocation', 'device'),
    ],
  ])('exits %i with %s', (status, cause, args) => {
    expect(
      hostfence([...args, '--json'], { HOSTFENCE_OPTIONS: 'virtual_carve_out=1M' }),
    ).toMatchObject({
      ...{ status, stdout: '' },
      stderr: expect.stringMatching(new RegExp(`^hostfence: .*${cause.source}.*\n$`)),
    });
  });

  test.each(['hip', 'cuda'])(
    'overflows on the %s stand-in, unless that has no managed memory',
    (kind) => {
      // The stand-in's pinned memory is in its small pool too.
      const sizes = { a: noise(100), b: noise(2 * mib) };
      const args = [
        'load',
        file('small', safetensors(sizes)),
        '--device',
        `${kind}:${ordinals.small}`,
      ];
      expect(jsonOf([...args, '--checksums'], standInEnv()).tensors).toMatchObject([
        { pool: 'device', sha256: sha256(sizes.a) },
        { pool: 'managed', sha256: sha256(sizes.b) },
      ]);
      expect(hostfence(args, { ...standInEnv(), STAND_IN_NO_MANAGED: '1' })).toMatchObject({
        status: 69,
        stderr: expect.stringMatching(/managed memory was refused \(\w+ failed: .*801/),
      });
    },
  );

  test.each(['getsLost', 'neverFinishes'])(
    'on a stand-in that %s, it ends with the cause',
    (name) => {
      const { status, stderr } = hostfence(['load', model, '--device', `hip:${ordinals[name]}`], {
        ...standInEnv('wait_timeout_ms=200'),
        SANITIZE: '1',
      });
      expect([status, stderr]).toEqual([
        69,
        expect.stringMatching(/^hostfence: .*(IllegalAddress|wait_timeout_ms).*\n$/),
      ]);
    },
  );
});

describe('doctor', () => {
  const gpus = [
    { carveOut: gib / 2, used: 150 * mib, gtt: 62 * gib, gttUsed: 20 * mib, pool: 62 * gib },
  ];
  const root = writeTree(
    file('halo'),
    linuxFiles({ ram: 124 * gib, available: 120 * gib, ttm: 62 * gib, kernel: '6.18.1', gpus }),
  );
  const doctor = (...args) => hostfence(['doctor', ...args]);

  test('prints what the manual shows', () => {
    expect(doctor('--root', root)).toMatchObject({
      status: 0,
      stdout: expect.stringContaining(blocksOf('docs/doctor.md', 'text')[0]),
      stderr: '',
    });
    const { stdout } = doctor('--root', root, '--model', '80G', '--context', '16k');
    const [verdict, ...later] = blocksOf('docs/fitting.md', 'text');
    expect(stdout.slice(0, verdict.length)).toBe(verdict);
    for (const block of later) expect(stdout).toContain(block);
  });

  test.each([
    [
      ['--model', '55G'],
      0,
      /^The model takes 55.00 GiB. .* it fits under HIP and under Vulkan.\nNothing has to change.\n\nOptional: /,
    ],
    [
      ['--model', '55G', '--context', '32k'],
      69,
      /does not fit under HIP or under Vulkan. With the change below, it will.\n/,
    ],
    [
      ['--model', '55G', '--context', '32k', '--cache-type', 'Q8_0'],
      0,
      /-c 32768 -np 1 -fa on -ctk q8_0 -ctv q8_0\n/,
    ],
    [
      ['--model', '110G', '--context', '128k'],
      69,
      /Also: use a context of \d+, with -c .*\n.*\n {2}Alternative: leave some layers/,
    ],
  ])('with %j, --require fits exits %i', (args, status, text) => {
    expect(doctor('--root', root, '--require', 'fits', ...args)).toMatchObject({
      status,
      stdout: expect.stringMatching(text),
    });
  });

  test('a saved reading is judged the same elsewhere, however it was saved', () => {
    const { stdout } = doctor('--root', root, '--json', '--model', model);
    expect(JSON.parse(stdout)).toMatchObject({
      machineBytes: 124.5 * gib,
      devices: [
        {
          integrated: true,
          gfx: 'gfx1151',
          carveOutBytes: gib / 2,
          gttBytes: 62 * gib,
          hipPoolBytes: 62 * gib,
          fit: { answer: 'yes', pool: 'gtt' },
        },
      ],
      statements: { overReport: 'no', sumsHeaps: 'undecidable', hipIsCarveOutOnly: 'no' },
    });
    for (const saved of [
      `\ufeff${stdout.replaceAll('\n', '\r\n')}`,
      JSON.stringify(JSON.parse(stdout).reading),
    ]) {
      expect(doctor('--reading', file('saved', saved), '--json', '--model', model).stdout).toBe(
        stdout,
      );
    }
  });

  test('the docs’ Windows reading answers no, yes, no', () => {
    const { statements } = jsonOf([
      'doctor',
      '--reading',
      file('windows', blocksOf('docs/doctor.md', 'json')[0]),
    ]);
    expect(Object.values(statements)).toEqual(['no', 'yes', 'no']);
  });

  test('--require fails only on what is undecidable', () => {
    expect(
      doctor('--root', root, '--require', 'overReport', '--require', 'hipiscarveoutonly').status,
    ).toBe(0);
    expect(
      doctor('--root', root, '--require', 'sumsHeaps', '--require', 'overReport'),
    ).toMatchObject({
      status: 69,
      stderr: 'hostfence: sumsHeaps is undecidable: there is no Vulkan reading\n',
    });
  });

  test('with no AMD GPU it says so, and still shows the host', () => {
    const plain = writeTree(
      file('plain'),
      linuxFiles({ ram: 8 * gib, files: { 'sys/class/drm/card0/device/vendor': '0x8086\n' } }),
    );
    expect(doctor('--root', plain)).toMatchObject({
      status: 0,
      stdout: expect.stringMatching(
        /^No AMD GPU was found.*RAM +8.00 GiB.*Not judged: card0 \(Intel\)/s,
      ),
    });
    expect(jsonOf(['doctor', '--root', plain])).toMatchObject({
      machineBytes: 8 * gib,
      devices: [],
    });
  });

  const saved = (name, fields) => [
    '--reading',
    file(name, JSON.stringify({ version: 1, platform: 'linux', devices: [], ...fields })),
  ];

  test.each([
    [/absent has no sys or proc folder/, ['--root', 'absent', '--require', 'overReport']],
    [/cannot read absent/, ['--reading', 'absent', '--require', 'overReport']],
    [/one of overReport, sumsHeaps/, ['--require', 'speed']],
    [/are for --model/, ['--require', 'fits']],
    [/are for --model/, ['--context', '4096']],
    [/one of f32, f16/, ['--model', '1G', '--cache-type', 'q3']],
    [/cannot read 80X/, ['--model', '80X']],
    [/cannot be used with/, ['--root', root, '--search']],
    [/are for --search/, ['--device', 'virtual']],
    [/is not a saved reading: Unexpected/, ['--reading', file('cut', '{"version":')]],
    [/version must be 1, not 2/, saved('new', { version: 2 })],
    [/platform is missing/, saved('bare', { platform: undefined })],
    [/devices.0.gtt is no field/, saved('typo', { devices: [{ gtt: 1 }] })],
    [/ramBytes must be a whole number, not 95.78/, saved('gib', { ramBytes: 95.78 })],
  ])('exits 2 with %s', (cause, args) => {
    expect(doctor(...args)).toMatchObject({
      status: 2,
      stdout: '',
      stderr: expect.stringMatching(new RegExp(`^hostfence: .*${cause.source}.*\n$`)),
    });
  });

  test('it joins HIP, Vulkan and ggml by identity', () => {
    const scripts = {
      vulkaninfo: `GPU0:\nvendorID = 0x1002\ndeviceName = Stand-in\npciDomain = 0\npciBus = 193\npciDevice = 0\npciFunction = 0\nmemoryHeaps: count = 1\nmemoryHeaps[0]:\nsize = ${mib}\nmemoryTypes: count = 0`,
      llama: 'Vulkan0: Stand-in (1 MiB, 1 MiB free)',
    };
    for (const [name, text] of Object.entries(scripts))
      chmodSync(file(name, `#!/bin/sh\necho '${text}'\n`), 0o755);
    const { reading } = jsonOf(['doctor', '--llama', 'llama'], {
      ...standInEnv(),
      PATH: file('.'),
    });
    expect(
      reading.devices.find(({ hipOrdinal }) => hipOrdinal === ordinals.discrete),
    ).toMatchObject({
      ...{ pci: '0000:c1:00.0', reportedIntegrated: false, hipTotalBytes: 4 * gib },
      ...{ vulkanHeaps: [{ bytes: mib }], ggmlTotalBytes: mib },
    });
    expect(
      jsonOf(['doctor'], { HOSTFENCE_OPTIONS: 'hip_library=absent', PATH: '/absent' }).reading.gaps,
    ).toEqual(
      expect.arrayContaining([
        expect.stringMatching(/^no HIP reading: .*absent/),
        'no Vulkan reading: vulkaninfo is not installed',
      ]),
    );
  });

  test.each([
    ['virtual', { HOSTFENCE_OPTIONS: 'virtual_carve_out=1M' }],
    [`hip:${ordinals.small}`, standInEnv()],
  ])('--search on %s finds its megabyte', (device, env) => {
    const { search } = jsonOf(['doctor', '--search', '--device', device], {
      ...env,
      SANITIZE: '1',
    });
    expect([search.limitedBy, search.bytes > 0.96 * mib, search.bytes <= mib]).toEqual([
      'allocation',
      true,
      true,
    ]);
    expect(search.device).toContain('not hardware');
  });
});
