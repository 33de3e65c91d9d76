// `load`, `doctor` and the search for the GPUs' DLLs, under Wine. The runtimes are stand-ins.
import { copyFileSync, mkdirSync, rmSync } from 'node:fs';
import { dirname } from 'node:path';
import { afterEach, describe, expect, test } from 'vitest';
import { windowsBuild } from '../../scripts/build-windows.mjs';
import { ordinals } from '../stand-in/paths.js';
import { noise, safetensors, sha256 } from '../support/weights.js';
import { onDrive, winePrefix } from './paths.js';
import { file, hostfence, onWine, runModule } from './wine.js';

const gib = 2 ** 30;
const tensors = { a: noise(101, 1), b: noise(2 * 2 ** 20 + 3, 2) };
file('模型 1.safetensors', safetensors(tensors));
const sums = Object.values(tensors).map((bytes) => ({ sha256: sha256(bytes) }));

function load(device, env) {
  const { stdout, ...rest } = hostfence(
    ['load', '模型 1.safetensors', '--checksums', '--json', '--device', device],
    env,
  );
  return { ...rest, ...JSON.parse(stdout || '{}') };
}

function plant(runtime, path) {
  mkdirSync(dirname(path), { recursive: true });
  copyFileSync(`${windowsBuild}/stand-in/${runtime}.dll`, path);
  return path;
}

describe('load', () => {
  test('gives every byte', () => {
    expect(load('virtual', { SANITIZE: '1' })).toMatchObject({ status: 0, tensors: sums });
  });

  test('makes only unbuffered reads, each of which is held to its alignment', () => {
    const { stdout, stderr } = runModule(`
      import { loadModel, openDevice } from 'hostfence';
      import { SourceFile } from './dist/weights/source-file.js';
      const [{ reopen }, opened] = [SourceFile.prototype, []];
      SourceFile.prototype.reopen = function (isDirect) { return opened.push(isDirect), reopen.call(this, isDirect); };
      const device = openDevice('virtual');
      await loadModel('模型 1.safetensors', device);
      const handle = await reopen.call(new SourceFile('模型 1.safetensors'), true);
      const page = device.allocate('pinned', 8192, 'page').map();
      const reads = [[0, 4096, 0], [1, 4096, 0], [0, 4000, 0], [0, 4096, 8]];
      const codes = await Promise.all(reads.map((read) => handle.read(page, ...read).then(() => 'read', ({ code }) => code)));
      console.log(...opened, ...codes);`);
    expect(stdout, stderr).toBe('true read EINVAL EINVAL EINVAL\n');
  });

  test('overflows into managed memory, and says so where a runtime has none', () => {
    const env = {
      HOSTFENCE_OPTIONS: `hip_library=${onDrive(plant('amdhip64', file('own/hip.dll')))}`,
    };
    const small = `hip:${ordinals.small}`;
    expect(load(small, env)).toMatchObject({
      status: 0,
      tensors: [{ pool: 'device' }, { pool: 'managed' }],
    });
    expect(load(small, { ...env, STAND_IN_NO_MANAGED: '1' })).toMatchObject({
      status: 69,
      stderr: expect.stringContaining(
        'this runtime has no managed memory, so nothing can overflow',
      ),
    });
  });
});

describe("a GPU's DLL", () => {
  const system = `${winePrefix}/drive_c`;
  const planted = [];
  afterEach(() => planted.splice(0).forEach((path) => void rmSync(path)));

  test.each([
    ['hip', 'amdhip64', `${system}/windows/system32/amdhip64_7.dll`, {}],
    ['hip', 'amdhip64', `${system}/Program Files/AMD/ROCm/6.4/bin/amdhip64_6.dll`, {}],
    ['hip', 'amdhip64', file('sdk/bin/amdhip64_7.dll'), { HIP_PATH: onDrive(file('sdk')) }],
    [
      'hip',
      'amdhip64',
      file('venv/Lib/site-packages/_rocm_sdk_core/bin/amdhip64_7.dll'),
      { VIRTUAL_ENV: onDrive(file('venv')) },
    ],
    ['cuda', 'cuda', `${system}/windows/system32/nvcuda.dll`, {}],
  ])('is found for %s in place %#', (device, runtime, path, env) => {
    planted.push(plant(runtime, path));
    expect(load(device, env)).toMatchObject({ status: 0, tensors: sums });
  });

  test('is not taken from the current folder', () => {
    planted.push(plant('amdhip64', file('amdhip64_7.dll')));
    expect(load('hip')).toMatchObject({
      status: 69,
      stderr: expect.stringContaining('cannot find amdhip64_7.dll'),
    });
  });

  test('that is no DLL is named with the cause', () => {
    const HOSTFENCE_OPTIONS = `hip_library=${onDrive(file('bad.dll', 'text'))}`;
    expect(load('hip', { HOSTFENCE_OPTIONS })).toMatchObject({
      status: 69,
      stderr: expect.stringMatching(/cannot load .*bad\.dll: .*error 193/),
    });
  });

  test('needs the hiprtc of its own release, which only an SDK has', () => {
    planted.push(plant('amdhip64', `${system}/windows/system32/amdhip64_7.dll`));
    const env = { HIP_PATH: onDrive(file('compilers')) };
    plant('amdhip64', file('compilers/bin/hiprtc0604.dll'));
    expect(hostfence(['selftest', '--device', 'hip'], env)).toMatchObject({
      status: 69,
      stderr: expect.stringContaining(
        "the hiprtc that goes with amdhip64_7.dll, which is not found; install that release of AMD's HIP SDK",
      ),
    });
    // The stand-in has no compiler, and only the helper that has loaded it can say so.
    plant('amdhip64', file('compilers/bin/hiprtc0701.dll'));
    expect(hostfence(['selftest', '--device', 'hip'], env).stderr).toMatch(
      /Zoë 张.*hiprtc0701\.dll has no hiprtc/,
    );
  });
});

describe('the doctor', () => {
  const key =
    'HKLM\\SYSTEM\\CurrentControlSet\\Control\\Class\\{4d36e968-e325-11ce-bfc1-08002be10318}';
  const reg = (...args) => expect(onWine('reg', [...args, '/f']).status).toBe(0);

  function withAdapter(type, size, use) {
    const add = (name, ...value) => reg('add', `${key}\\0007`, '/v', name, ...value);
    add('DriverDesc', '/d', 'AMD Radeon(TM) 8060S Graphics');
    add('MatchingDeviceId', '/d', 'PCI\\VEN_1002&DEV_1586&REV_C1');
    add('HardwareInformation.qwMemorySize', '/t', type, '/d', size);
    try {
      return use();
    } finally {
      reg('delete', `${key}\\0007`);
    }
  }

  test.each([
    ['REG_QWORD', String(96 * gib), 96 * gib],
    ['REG_BINARY', '0000000008000000', 32 * gib],
    ['REG_BINARY', '00000020', gib / 2],
    ['REG_BINARY', '0020', null],
  ])('reads a carve-out that is stored as %s %s', (type, size, carveOutBytes) => {
    const { stdout } = withAdapter(type, size, () => hostfence(['doctor', '--json']));
    const { reading, devices, machineBytes } = JSON.parse(stdout);
    expect(reading).toMatchObject({ platform: 'windows', commitFreeBytes: expect.any(Number) });
    expect(reading.ramBytes).toBeGreaterThan(reading.availableBytes);
    expect(reading.gaps).toContainEqual(expect.stringContaining('no DXGI reading'));
    expect(devices).toMatchObject([
      { gfx: 'gfx1151', integrated: true, pool: 'shared', carveOutBytes },
    ]);
    expect(machineBytes).toBe(carveOutBytes && reading.ramBytes + carveOutBytes);
  });

  test("gives Windows's advice", () => {
    const { stdout } = withAdapter('REG_QWORD', String(gib), () =>
      hostfence(['doctor', '--model', '2G']),
    );
    expect(stdout).toMatch(/^commit .* free$/m);
    expect(stdout).toMatch(/on Windows the part in shared\s+memory is much slower/);
    expect(stdout).not.toMatch(/TTM|amdgpu/);
  });

  test('stays 4 GiB further from the end of memory in a search', () => {
    const { stdout } = hostfence([
      'doctor',
      '--json',
      '--search',
      '--search-seconds',
      '1',
      '--device',
      'virtual',
    ]);
    const { reading, search } = JSON.parse(stdout);
    // The reserve of every allocation, which is a twentieth up to 1 GiB, covers what has changed since the reading.
    expect(search.boundBytes).toBeLessThanOrEqual(
      Math.max(0, Math.min(reading.availableBytes, reading.commitFreeBytes) - 4 * gib),
    );
  });
});
