// The real HIP and CUDA bindings, on stand-in runtimes that fail on purpose.
import { readFileSync } from 'node:fs';
import { afterEach, beforeEach, describe, expect, test, vi } from 'vitest';
import {
  DeviceError,
  DeviceTimeoutError,
  Graph,
  NoDeviceError,
  OutOfMemoryError,
  openDevice,
  ops,
  RaceError,
  Sanitizer,
  Scheduler,
} from '../../src/index.js';
import { ordinals, standInEnv } from '../stand-in/paths.js';
import { accumulator, computedIndices, thrownBy } from '../support/devices.js';
import { hostfence, runModule, scratchFolder } from '../support/processes.js';

const file = scratchFolder();

beforeEach(() => {
  for (const [name, value] of Object.entries(standInEnv())) vi.stubEnv(name, value);
});
afterEach(() => vi.unstubAllEnvs());

const hip = {
  kind: 'hip',
  name: 'ROCm',
  allocate: 'hipMalloc',
  free: 'hipFree',
  query: 'hipEventQuery',
  lost: 'hipErrorIllegalAddress',
  absent: 'hipInit failed: hipErrorNoDevice (100)',
};
const cuda = {
  kind: 'cuda',
  name: 'CUDA',
  allocate: 'cuMemAlloc_v2',
  free: 'cuMemFree_v2',
  query: 'cuEventQuery',
  lost: 'CUDA_ERROR_ILLEGAL_ADDRESS',
  absent: 'cuInit failed: CUDA_ERROR_NO_DEVICE (100)',
};

describe.each([hip, cuda])('$kind', ({ kind, name, allocate, free, query, lost, absent }) => {
  function setUp(behaviour, deviceOptions, options) {
    const sanitizer = new Sanitizer();
    const device = openDevice(`${kind}:${ordinals[behaviour]}`, { sanitizer, ...deviceOptions });
    const scheduler = new Scheduler(device, options);
    const { input, total, graph } = accumulator(scheduler);
    const step = async (value) => {
      await input.write((elements) => elements.fill(value));
      await scheduler.compute(graph);
    };
    return {
      sanitizer,
      device,
      scheduler,
      input,
      graph,
      step,
      read: async () => [...(await scheduler.read(total))],
    };
  }

  test.each([
    ['integrated', {}, 'ring'],
    ['discrete', {}, 'copy'],
    ['discrete', { hostCompute: true }, 'ring'],
  ])('an %s device with %j defaults to %s', async (behaviour, options, inputs) => {
    const { device, scheduler, step, read } = setUp(behaviour, options);
    for (const value of [1, 2, 4]) await step(value);
    expect([device.info.integrated, scheduler.inputs, await read()]).toEqual([
      behaviour === 'integrated',
      inputs,
      [7, 7],
    ]);
    await device.dispose();
  });

  test.each([
    [{}, ['x']],
    [{ hostCompute: true }, []],
  ])('a discrete device reads in place only when told to: %j', async (options, uploaded) => {
    const { device, scheduler, graph, step, read } = setUp('discrete', options, { inputs: 'ring' });
    const [split] = scheduler.plan(graph).splits;
    expect(split.copies.map(({ tensor }) => tensor)).toEqual(uploaded);
    for (const value of [1, 2, 4]) await step(value);
    expect([scheduler.stats.fullWaits, await read()]).toEqual([0, [7, 7]]);
    await device.dispose();
  });

  function pipeline() {
    const sanitizer = new Sanitizer();
    const devices = [0, 1].map((ordinal) => openDevice(`${kind}:${ordinal}`, { sanitizer }));
    const scheduler = new Scheduler(devices);
    const [row, table] = [scheduler.input('row', 'i32', [1]), scheduler.tensor('t', 'f32', [1, 3])];
    const total = scheduler.tensor('total', 'f32', [1], { on: devices[1] });
    const picked = ops.getRows(table, computedIndices(scheduler, row));
    const graph = new Graph([ops.copy(ops.add(total, picked), total)]);
    const sum = async (rows) => {
      await table.write((values) => values.set([1, 10, 100]));
      for (const index of rows) {
        await row.write((values) => values.fill(index));
        await scheduler.compute(graph);
      }
      return scheduler.read(total);
    };
    return { scheduler, sum, dispose: () => Promise.all(devices.map((each) => each.dispose())) };
  }

  test('two GPUs pipeline with events, and the host waits for neither', async () => {
    const { scheduler, sum, dispose } = pipeline();
    expect([...(await sum([0, 1, 2, 2, 1, 2, 0, 2, 2]))]).toEqual([522]);
    // One to load the table, and one for each device at the end.
    expect(scheduler.stats).toMatchObject({ fullWaits: 3 });
    await dispose();
  });

  test("a kernel that fails on one GPU fails the read of its peer's result", async () => {
    const { sum, dispose } = pipeline();
    await expect(sum([3])).rejects.toThrow(new DeviceError('get_rows: index 0 is out of range'));
    await expect(dispose()).rejects.toThrow(DeviceError);
  });

  test('a refused submit voids the unwaited work before it, and only that', async () => {
    const device = openDevice(`${kind}:${ordinals.small}`, { sanitizer: new Sanitizer() });
    const stream = device.createStream();
    const [from, to] = [1, 2].map(() => device.allocate('pinned', 400_000));
    stream.copy(from, to, { size: 4 });
    const waited = stream.record();
    await waited.wait();
    stream.copy(from, to, { size: 4 });
    const unwaited = stream.record();
    // This copy goes by way of device memory, for which there is no room.
    expect(() => stream.copy(from, to)).toThrow(OutOfMemoryError);
    await expect(unwaited.wait()).rejects.toThrow(OutOfMemoryError);
    await waited.wait();
    await device.dispose();
  });

  test("a raw store is caught by comparing, and the driver's memory is never protected", async () => {
    const { sanitizer, device, input, step, read } = setUp('integrated');
    const view = await input.map();
    await step(1);
    view[0] = 5;
    await expect(read()).rejects.toThrow(RaceError);
    expect(sanitizer.claimFindings()).toMatchObject([
      {
        kind: 'write-after-read',
        buffer: `${name}_Host`,
        guard: 'compare',
        earlier: { on: `${name}0` },
        later: { on: 'host' },
      },
    ]);
    expect(await read()).toEqual([5, 1]);
    view[0] = 6;
    expect(sanitizer.report()).toMatchObject({ findings: [{ count: 1 }], stats: { trapBytes: 0 } });
    await device.dispose();
  });

  test('out of memory names the call and the code, and freed memory can be had again at once', async () => {
    const { device, step, read } = setUp('small');
    for (let i = 0; i < 20; i++) device.allocate('device', 900_000).free();
    const error = thrownBy(() => device.allocate('device', 2 ** 21));
    expect(error).toBeInstanceOf(OutOfMemoryError);
    expect(error).toMatchObject({ call: allocate, code: 2 });
    expect(error.message).toContain(
      `${name}2 has no room for 2097152 bytes of device memory: ${allocate} failed`,
    );
    await step(3);
    expect(await read()).toEqual([3, 3]);
    await device.dispose();
  });

  test('a lost device fails the wait and all later work, and disposes with no false finding', async () => {
    const { sanitizer, device, scheduler, step } = setUp('getsLost');
    await step(1);
    const error = await scheduler.synchronize().catch((thrown) => thrown);
    expect(error).toBeInstanceOf(DeviceError);
    expect(error).toMatchObject({
      call: query,
      code: 700,
      message: `${query} failed: ${lost} (700)`,
    });
    for (const value of [2, 3]) {
      await expect(step(value)).rejects.toMatchObject({ name: 'DeviceError', code: 700 });
    }
    await device.dispose();
    expect(sanitizer.claimFindings()).toEqual([]);
  });

  test('a wait for a stream that never finishes says what it waited for, and counts for nothing', async () => {
    const { sanitizer, device, scheduler, input, step } = setUp(
      'neverFinishes',
      { waitTimeoutMs: 50 },
      { inputs: 'direct' },
    );
    await step(1);
    await expect(scheduler.synchronize()).rejects.toThrow(
      new DeviceTimeoutError(
        `the graph that ends in 'total' on ${name}4 is not done after 50 ms; see wait_timeout_ms`,
      ),
    );
    expect(input.isSafeToWrite()).toBe(false);
    await expect(step(2)).rejects.toThrow(RaceError);
    expect(sanitizer.claimFindings()).toMatchObject([
      { kind: 'write-after-read', earlier: { on: `${name}4` }, later: { on: 'host' } },
    ]);
    await expect(scheduler.dispose()).rejects.toThrow(DeviceTimeoutError);
    await device.dispose();
    expect(sanitizer.claimFindings()).toEqual([]);
  });

  const loop = (device, eachStep = '') => `
    import { Graph, openDevice, ops, Scheduler } from 'hostfence';
    const scheduler = new Scheduler(openDevice('${device}'));
    const x = scheduler.input('x', 'f32', [1]);
    const total = scheduler.tensor('total', 'f32', [1]);
    const graph = new Graph([ops.copy(ops.add(total, x), total)]);
    for (let i = 1; i <= 10; i++) {
      await x.write((values) => values.fill(i));
      await scheduler.compute(graph);
      ${eachStep}
    }`;

  test.each([
    ['running ahead on two slots', '', 2],
    ['waiting on one', 'await scheduler.synchronize();', 1],
  ])('%s, each slot has a captured graph of its own', (_, eachStep, graphs) => {
    const source = `${loop(kind, eachStep)} console.log(...(await scheduler.read(total)));`;
    expect(runModule(source, { STAND_IN_LOG: file('log', '') })).toMatchObject({
      status: 0,
      stdout: '55\n',
    });
    const count = (call) => readFileSync(file('log'), 'utf8').split(call).length - 1;
    expect([count('GraphInstantiate'), count('GraphLaunch')]).toEqual([graphs, 10 - graphs]);
  });

  // https://github.com/ROCm/clr/issues/157. The stand-in aborts if an event outlives its stream.
  test('a fence can be used after its stream is destroyed', () => {
    const source = `
      import { readFileSync } from 'node:fs';
      import { setImmediate } from 'node:timers/promises';
      import { openDevice } from 'hostfence';
      const count = (call) => readFileSync(process.env.STAND_IN_LOG, 'utf8').split(call).length - 1;
      const device = openDevice('${kind}');
      const [first, second] = [device.createStream(), device.createStream()];
      const [source, seen] = [device.allocate('pinned', 1), device.allocate('pinned', 1)];
      const between = device.allocate('device', 1);
      source.write((bytes) => bytes.fill(7));
      first.copy(source, between);
      const fence = first.record();
      second.wait(fence);
      await first.dispose();
      // The reaper has dealt with the stream once it has freed what was given to it afterwards.
      device.allocate('device', 1).free();
      while (count('${free}') === 0) await setImmediate();
      await fence.wait();
      second.wait(fence);
      second.copy(between, seen);
      await second.synchronize();
      console.log(...seen.read(), await fence.poll());
      device.allocate('device', 2 ** 26);
      await device.dispose();
      while (count('${free}') < 3 || count('StreamDestroy') < 2) await setImmediate();`;
    expect(runModule(source, { STAND_IN_LOG: file('log', '') })).toMatchObject({
      status: 0,
      stdout: '7 true\n',
      stderr: '',
    });
  });

  test('a process ends although its stream never does', () => {
    const source = loop(`${kind}:${ordinals.neverFinishes}`, 'break;');
    expect(runModule(source)).toMatchObject({ status: 0, stderr: '' });
  });

  test('an absent device exits 69 with the cause', () => {
    expect(hostfence(['demo', '--device', kind], { STAND_IN_NO_DEVICE: '1' })).toMatchObject({
      status: 69,
      stderr: `hostfence: no device ${kind}:0: ${absent}\n`,
    });
    expect(() => openDevice(`${kind}:5`)).toThrow(
      new NoDeviceError(`no device ${kind}:5: the runtime has 5 devices`),
    );
  });

  test('the demo shows its pattern', () => {
    const { status, stdout } = hostfence([
      'demo',
      '--json',
      '--device',
      `${kind}:${ordinals.discrete}`,
    ]);
    const { device, results } = JSON.parse(stdout);
    expect([status, device]).toEqual([0, `${name}1`]);
    expect(results.map(({ perplexity, findings }) => [Math.round(perplexity), findings])).toEqual([
      [215, 3],
      [15, 0],
      [15, 0],
      [15, 0],
    ]);
  });
});

describe('auto', () => {
  const choice = (env) =>
    runModule(
      `
    const { name, passedOver } = (await import('hostfence')).openDevice();
    console.log(name, passedOver.join('|'));`,
      env,
    ).stdout;
  const withoutHip = standInEnv('hip_library=absent.so');

  test('takes HIP, then CUDA, and then the virtual device, saying why', () => {
    expect(choice({})).toBe('ROCm0 \n');
    expect(choice(withoutHip)).toBe('CUDA0 \n');
    expect(choice({ STAND_IN_NO_DEVICE: '1' })).toBe(
      `Virtual0 no device hip:0: ${hip.absent}|no device cuda:0: ${cuda.absent}\n`,
    );
  });

  test('passes over a runtime that is too old, and a GPU with no compiler', () => {
    expect(choice({ STAND_IN_HIP_VERSION: '50221153', CUDACXX: 'no-nvcc' })).toMatch(
      /^Virtual0 .* is HIP 5.2, and 6 is the least\|kernels need no-nvcc, which is not found; set CUDACXX/,
    );
    expect(choice({ ...withoutHip, STAND_IN_NO_DEVICE: '1' })).toContain('cannot find absent.so');
  });
});

test('a library that is no runtime is refused by name', () => {
  vi.stubEnv(
    'HOSTFENCE_OPTIONS',
    `hip_library=libm.so.6:cuda_library="${file('libcuda.so', 'text')}"`,
  );
  expect(() => openDevice('hip')).toThrow(/libm.so.6 has no hipInit/);
  expect(() => openDevice('cuda')).toThrow(/cannot load .*libcuda.so: .*too short/);
});
