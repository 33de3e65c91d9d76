// Device memory that is really the host's RAM. The stand-in kills a process that takes too much of it.
import { expect, test } from 'vitest';
import { standInEnv } from '../stand-in/paths.js';
import { gib, linuxFiles, mib, onMachine } from '../support/machines.js';
import { runModule, scratchFolder } from '../support/processes.js';
import { writeTree } from '../support/weights.js';

const file = scratchFolder();
let machines = 0;

// The first GPU of a stand-in is on this bus. The host keeps back a twentieth of its 200 MiB.
const apu = { bus: 0xc0, gtt: 4 * gib };
const inGttMode = { gpus: [{ ...apu, carveOut: gib / 2, pool: 4 * gib }] };
const onCarveOut = { gpus: [{ ...apu, gtt: gib, carveOut: 4 * gib, pool: 4 * gib }] };

/** Allocates 20 MiB three times, on a host with 60 MiB available. */
function allocateOn(
  device,
  machine,
  { allocate = 'allocator.allocate(size)', hostRoom = 55 * mib } = {},
) {
  const files = linuxFiles({ ram: 200 * mib, available: 60 * mib, ...machine });
  const source = `
    import { Allocator, openDevice } from 'hostfence';
    const device = openDevice('${device}');
    const [allocator, size] = [new Allocator(device), 20 * 2 ** 20];
    try {
      for (let i = 0; i < 3; i++) console.log(${allocate}.type);
    } catch (error) {
      console.log(String(error));
    }`;
  return runModule(source, {
    ...standInEnv(),
    ...onMachine(writeTree(file(`machine ${++machines}`), files)),
    STAND_IN_HOST_ROOM: String(hostRoom),
  });
}

const refusal = (name) =>
  `device\ndevice\nOutOfMemoryError: ${name} has no room for 20.00 MiB of 'unnamed' under allocation=overflow: ` +
  "its device memory is the host's RAM, of which 10.00 MiB can be spared. Free some memory or use a smaller model\n";
const allThree = { status: 0, stdout: 'device\ndevice\ndevice\n' };

test('in GTT mode the driver grants what the host does not have, and the process is killed', () => {
  const allocate = "device.allocate('device', size)";
  expect(allocateOn('hip', inGttMode, { allocate }).signal).toBe('SIGKILL');
});

test.each([
  ['an APU in GTT mode', 'hip', inGttMode, 'ROCm0'],
  ['an APU whose kernel always uses GTT, with sysfs hidden', 'hip', { kernel: '6.12.0' }, 'ROCm0'],
  ["one of NVIDIA's integrated GPUs", 'cuda', {}, 'CUDA0'],
])('on %s the allocator refuses first', (_, device, machine, name) => {
  expect(allocateOn(device, machine)).toMatchObject({ status: 0, stdout: refusal(name) });
});

test.each([
  ['a carve-out', 'hip', onCarveOut],
  ['a discrete GPU', 'hip:1', inGttMode],
  ['a discrete GPU', 'cuda:1', {}],
])('%s, on %s, needs no room on the host', (_, device, machine) => {
  expect(allocateOn(device, machine, { hostRoom: gib })).toMatchObject(allThree);
});

test("a control group's limit does not count, and the pages that the driver has kept do", () => {
  const files = {
    'proc/meminfo': 'MemTotal: 204800 kB\nMemAvailable: 40960 kB\nGPUReclaim: 40960 kB\n',
    'sys/fs/cgroup/memory.max': 10 * mib,
    'sys/fs/cgroup/memory.current': 0,
  };
  expect(allocateOn('hip', { ...inGttMode, files }, { hostRoom: gib })).toMatchObject(allThree);
});
