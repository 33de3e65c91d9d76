// The doctor's advice is one plan: a machine that has followed it gets no more.
import fc from 'fast-check';
import { expect, test } from 'vitest';
import { diagnoseWorkload } from '../../src/doctor/diagnose.js';
import { gib, mib } from '../support/machines.js';
import { checkProperty } from '../support/property.js';

const argumentOf = (machine, name) =>
  machine.arguments.findLast((each) => each.startsWith(`${name}=`))?.split('=')[1];
const isAtLeast = (kernel, wanted) => kernel.localeCompare(wanted, 'en', { numeric: true }) >= 0;

/** What Linux shows of a machine once it has booted. This shares no code with the doctor's rules. */
function boot(machine) {
  const { total, carveOut, kernel, module, apus, card, leak, variable, visible } = machine;
  const ramBytes = total - carveOut - 300 * mib;
  const pages = argumentOf(machine, `${module}.pages_limit`);
  const limit = pages ? 4096 * Number(pages) : Math.floor(ramBytes / 2);
  const gttBytes = Number(argumentOf(machine, 'amdgpu.gttsize') ?? limit / mib) * mib;
  const usesGtt =
    carveOut === 0 ||
    (isAtLeast(kernel, '6.10') && (!isAtLeast(kernel, '6.15') || carveOut < gttBytes));
  const apu = {
    gfx: carveOut === 0 ? 'gfx942' : 'gfx1151',
    carveOutBytes: carveOut || null,
    gttBytes: Math.floor(gttBytes),
    gttUsedBytes: leak,
    kfdPoolBytes: usesGtt ? Math.floor(limit / apus) : carveOut,
  };
  return {
    ...{ version: 1, platform: 'linux', kernel, ramBytes, availableBytes: ramBytes - gib },
    ...{
      ttmBytes: machine.lateLimit ?? limit,
      ttmModule: module,
      kernelArguments: machine.arguments,
    },
    ...{ unifiedMemoryVariable: variable, visibleDevicesVariable: visible },
    devices: [...Array(apus).fill(apu), ...(card ? [{ gfx: 'gfx1201', carveOutBytes: card }] : [])],
  };
}

function follow({ plan, advice }, machine, workload) {
  const has = (wanted) => advice.some(({ id }) => id === wanted);
  const kept = machine.arguments.filter((each) => !plan.removeArguments.includes(each));
  return [
    {
      ...machine,
      kernel: plan.kernel ?? machine.kernel,
      carveOut: plan.carveOutBytes ?? machine.carveOut,
      arguments: [...kept, ...(plan.limit ? [plan.limit.argument] : [])],
      lateLimit: plan.steps.length > 0 ? undefined : machine.lateLimit,
      leak: has('gttInUse') || plan.steps.length > 0 ? 0 : machine.leak,
      variable: has('zeroMeansOn') ? null : machine.variable,
      visible: has('mixedGpus') ? '0' : machine.visible,
    },
    workload && {
      ...workload,
      context: plan.context ?? workload.context,
      weightBytes: plan.weightBytes ?? workload.weightBytes,
      isMapped: workload.isMapped && !plan.noMmap,
    },
  ];
}

const gibs = (...sizes) => fc.constantFrom(...sizes.map((size) => size * gib));
const maybe = (arbitrary, nil) => fc.option(arbitrary, { freq: 2, nil });
const sizeArgument = (name, unit) =>
  fc.integer({ min: 3, max: 140 }).map((size) => `${name}=${(size * gib + 80 * mib) / unit}`);

const machines = fc
  .record({
    total: gibs(16, 32, 64, 96, 128, 512),
    carveOut: gibs(0, 0.5, 0.5, 2, 4, 8, 16, 32, 64, 96),
    kernel: fc.constantFrom('6.1.0', '6.8.0', '6.12.48', '6.14.0', '6.18.1', '7.1.0'),
    module: fc.constantFrom('ttm', 'amdttm'),
    arguments: fc
      .tuple(
        ...[
          ['ttm.pages_limit', 4096],
          ['amdttm.pages_limit', 4096],
          ['amdgpu.gttsize', mib],
          ['amdgpu.gtt_size', mib],
        ].map((each) => maybe(sizeArgument(...each))),
      )
      .map((all) => all.filter(Boolean)),
    lateLimit: fc.oneof({ weight: 5, arbitrary: fc.constant(undefined) }, gibs(10, 100)),
    card: gibs(0, 0, 0, 32),
    leak: gibs(0, 0, 0, 35),
    variable: fc.constantFrom(null, null, '0'),
  })
  .filter(({ total, carveOut }) => carveOut <= 0.75 * total)
  .map((machine) => ({
    ...machine,
    apus: machine.carveOut === 0 && machine.total > 128 * gib ? 4 : 1,
    visible: null,
  }));

const workloads = maybe(
  fc.record({
    weightBytes: fc.integer({ min: 1, max: 130 }).map((size) => size * gib),
    context: maybe(fc.constantFrom(4096, 16_384, 131_072)),
    cacheType: fc.constantFrom('f16', 'q8_0'),
    parallel: fc.constantFrom(1, 4),
    isMapped: fc.boolean(),
    notes: fc.constant([]),
  }),
);

test('a machine that has followed the plan gets no advice, and has room for its model', () => {
  const seen = new Set();
  checkProperty(
    3000,
    fc.property(machines, workloads, (machine, workload) => {
      const first = diagnoseWorkload(boot(machine), workload);
      for (const { id } of first.advice) seen.add(id);
      const limits = first.advice.flatMap(({ change }) => change.match(/pages_limit=\d+/g) ?? []);
      expect(new Set(limits).size).toBeLessThanOrEqual(1);

      const [changed, shrunk] = follow(first, machine, workload);
      const second = diagnoseWorkload(boot(changed), shrunk);
      expect(second.advice).toEqual([]);
      expect(first.plan.limit?.bytes ?? 0).toBeLessThan(second.reading.ramBytes);
      if (shrunk?.weightBytes > 0)
        expect(
          Math.max(...second.devices.map(({ ceilingBytes }) => ceilingBytes)),
        ).toBeGreaterThanOrEqual(second.model.totalBytes);
    }),
  );
  expect([...seen].sort()).toEqual(
    'gttExceedsRam gttInUse lowTtmLimit mappedLoad misspeltGttSize mixedGpus smallCarveOut tooLarge ttmChangedLate unusedCarveOut wrongTtmModule zeroMeansOn'.split(
      ' ',
    ),
  );
});
