import fc from 'fast-check';
import { expect, test } from 'vitest';
import { Graph, openDevice, ops, Sanitizer, Scheduler } from '../../src/index.js';
import { deviceUnderTest } from '../support/devices.js';
import { checkProperty, timings } from '../support/property.js';

test('steps of any number of callers, some refused and some aborted, each get their own outputs', async () => {
  const cases = fc.record({
    callers: fc.array(
      fc.record({ row: fc.nat(4), gain: fc.nat(9), aborts: fc.boolean(), awaits: fc.boolean() }),
      { maxLength: 12, size: 'max' },
    ),
    inputs: fc.constantFrom('ring', 'ring', 'sync', 'copy'),
    ringDepth: fc.integer({ min: 1, max: 3 }),
    timing: timings,
  });
  await checkProperty(
    60,
    fc.asyncProperty(cases, async ({ callers, timing, ...options }) => {
      const sanitizer = new Sanitizer({ keepGoing: true });
      const device = openDevice(deviceUnderTest, { sanitizer, timing, hostCompute: true });
      const scheduler = new Scheduler(device, options);
      const table = scheduler.tensor('table', 'f32', [1, 4]);
      await table.write([1, 10, 100, 1000]);
      const [row, gain] = [scheduler.input('row', 'i32', [1]), scheduler.input('gain', 'f32', [1])];
      const picked = ops.getRows(table, row);
      const graph = new Graph([picked, ops.mul(picked, gain).on('cpu')]);

      const outcomes = [];
      for (const caller of callers) {
        const controller = new AbortController();
        const inputs = [
          [row, [caller.row]],
          [gain, (view) => view.fill(caller.gain)],
        ];
        const step = scheduler.step(graph, inputs, { signal: controller.signal });
        outcomes.push(step.then(String, ({ name }) => name));
        if (caller.aborts) controller.abort();
        if (caller.awaits) await outcomes.at(-1);
      }
      await device.dispose();
      expect(await Promise.all(outcomes)).toEqual(
        callers.map(({ row, gain, aborts }) =>
          aborts ? 'AbortError' : row === 4 ? 'GraphError' : `${10 ** row},${gain * 10 ** row}`,
        ),
      );
      expect(sanitizer.claimFindings()).toEqual([]);
    }),
  );
});
