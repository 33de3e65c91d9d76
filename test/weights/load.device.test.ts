import { truncateSync } from 'node:fs';
import fc from 'fast-check';
import { expect, onTestFinished, test, vi } from 'vitest';
import { Graph, loadModel, openModel, ops, Scheduler, UsageError } from '../../src/index.js';
import { SourceFile } from '../../src/weights/source-file.js';
import { checkedDevice } from '../support/devices.js';
import { countOpenFiles, scratchFolder } from '../support/processes.js';
import { checkProperty, timings } from '../support/property.js';
import { noise, safetensors, sumsOf } from '../support/weights.js';

const file = scratchFolder();
// More than the ring's four slots hold, with nothing aligned.
const tensors = { odd: noise(3), large: noise(41_000_001), empty: noise(0), last: noise(5000) };
const path = file('model.safetensors', safetensors(tensors));
const usedOn = (device) => Object.values(device.pools.used).reduce((a, b) => a + b);

test('every tensor arrives, through little staging, and progress adds up', async () => {
  const device = checkedDevice();
  const steps = [];
  const onProgress = (progress) => steps.push({ ...progress, staging: device.pools.used.pinned });
  const loaded = await loadModel(path, device, { onProgress });
  expect(await loaded.checksums()).toEqual(sumsOf(tensors));
  expect(steps.map(({ loadedBytes }) => loadedBytes)).toEqual(
    steps.map(({ loadedBytes }) => loadedBytes).sort((a, b) => a - b),
  );
  expect(steps.at(-1)).toMatchObject({ loadedBytes: 41_005_004, totalBytes: 41_005_004 });
  expect(Math.max(...steps.map(({ staging }) => staging))).toBe(2 ** 25);
  loaded.free();
  expect(usedOn(device)).toBe(0);
});

test('checksums are of the device’s bytes, and not of the file’s', async () => {
  const device = checkedDevice();
  const loaded = await loadModel(path, device, { only: ['odd'] });
  const { buffer, offset } = loaded.tensors.get('odd');
  const stream = device.createStream();
  stream.copy(device.allocate('pinned', 3), buffer, { toOffset: offset });
  await stream.synchronize();
  expect(await loaded.checksums()).toEqual(sumsOf({ odd: Buffer.alloc(3) }));
});

test('any subset of any sizes arrives, under any timing and with any room for staging', async () => {
  const size = fc.oneof(fc.nat(3), fc.nat(9000), fc.constantFrom(4096, 300_000));
  const cases = fc.record({
    parts: fc.array(fc.record({ size, wanted: fc.boolean() }), { maxLength: 12 }),
    hostMemory: fc.constantFrom(4096, 65_536, undefined),
    timing: timings,
  });
  await checkProperty(
    40,
    fc.asyncProperty(cases, async ({ parts, ...options }) => {
      const all = parts.map((part, i) => [`t${i}`, noise(part.size, i)]);
      const wanted = Object.fromEntries(all.filter((_, i) => parts[i].wanted));
      const device = checkedDevice(options);
      const source = file('subset', safetensors(Object.fromEntries(all)));
      const loaded = await loadModel(source, device, { only: ({ name }) => name in wanted });
      expect(await loaded.checksums()).toEqual(sumsOf(wanted));
      await device.dispose();
    }),
  );
});

test.each(['EINVAL', 'EFAULT'])(
  'where direct reads give %s, plain ones give the same',
  async (code) => {
    const { reopen } = SourceFile.prototype;
    const spy = vi.spyOn(SourceFile.prototype, 'reopen').mockImplementation(function (isDirect) {
      return isDirect
        ? Promise.reject(Object.assign(new Error(), { code }))
        : reopen.call(this, false);
    });
    onTestFinished(() => spy.mockRestore());
    expect(await (await loadModel(path, checkedDevice())).checksums()).toEqual(sumsOf(tensors));
    expect(spy.mock.calls).toEqual([[true], [false]]);
  },
);

async function expectNothingLeft(failure, options, prepare = () => path) {
  const device = checkedDevice();
  const descriptors = countOpenFiles();
  await expect(loadModel(prepare(), device, options)).rejects.toThrow(failure);
  expect([usedOn(device), device.sanitizer.claimFindings()]).toEqual([0, []]);
  return countOpenFiles() - descriptors;
}

test('a load that is cancelled, or whose callback throws, leaves nothing', async () => {
  const controller = new AbortController();
  const midway =
    (action) =>
    ({ loadedBytes }) =>
      loadedBytes > 0 && action();
  const onProgress = midway(() => controller.abort(new Error('enough')));
  expect(await expectNothingLeft('enough', { signal: controller.signal, onProgress })).toBe(0);
  await expectNothingLeft('enough', { signal: controller.signal });
  await expectNothingLeft(SyntaxError, { onProgress: midway(() => JSON.parse('')) });
  await expectNothingLeft(UsageError, { only: ['odd', 'absent'] });
});

test.each([20_000_000, 2 ** 24])(
  'a file that shrinks to %i bytes under it is a short read',
  async (size) => {
    const model = openModel(file('shrinks', safetensors(tensors)));
    truncateSync(file('shrinks'), size);
    await expectNothingLeft(/shrinks: it ends early, at byte \d+/, {}, () => model);
    model.close();
  },
);

test('a scheduler computes on what it loads, with safetensors’ axes reversed', async () => {
  const device = checkedDevice();
  const scheduler = new Scheduler(device);
  const content = {
    w: ['F32', [2, 3], Float32Array.of(1, 2, 3, 4, 5, 6)],
    x: ['F32', [3], Float32Array.of(1, 10, 100)],
    deep: ['F32', [1, 1, 1, 1, 1], Float32Array.of(1)],
  };
  const model = openModel(file('leaves', safetensors(content)));
  onTestFinished(() => model.close());
  await expect(scheduler.load(model)).rejects.toThrow(/tensor 'deep' is F32 .* at most four axes/);
  await expect(
    scheduler.load(model, { only: ['w'], onProgress: () => JSON.parse('') }),
  ).rejects.toThrow(SyntaxError);
  expect(usedOn(device)).toBe(0);

  const w = (await scheduler.load(model, { only: ['w'] })).get('w');
  const x = (await scheduler.load(model, { only: ['x'], on: 'cpu' })).get('x');
  const product = ops.mulMat(w, x);
  await scheduler.compute(new Graph([product]));
  expect([...(await scheduler.read(product))]).toEqual([321, 654]);
});

test('a scheduler loads BF16 and empty tensors, and any other type as rows of bytes', async () => {
  const scheduler = new Scheduler(checkedDevice());
  const content = {
    w: ['BF16', [2], Uint16Array.of(0x3fc0, 0xc000)],
    none: ['F32', [0, 3], new Float32Array(0)],
    packed: ['I16', [2, 3], noise(12)],
  };
  const model = openModel(file('types', safetensors(content)));
  onTestFinished(() => model.close());
  const { w, none, packed } = Object.fromEntries(await scheduler.load(model));
  expect([w, none, packed].join(' ')).toBe("'w' (bf16[2]) 'none' (f32[3, 0]) 'packed' (u8[6, 2])");
  const doubled = ops.scale(w, 2);
  await scheduler.compute(new Graph([doubled]));
  expect([...(await scheduler.read(doubled))]).toEqual([3, -4]);
  expect([...(await scheduler.read(packed))]).toEqual([...noise(12)]);
  expect(await scheduler.read(none)).toHaveLength(0);
});
