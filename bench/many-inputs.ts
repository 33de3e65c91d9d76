// node many-inputs.js COUNT: writes that many inputs of one scheduler, computes their sum and reads
// it, twice over, and prints the seconds that this took.
import assert from 'node:assert/strict';
import { Graph, openDevice, ops, Scheduler, type Tensor } from '../dist/index.js';
import { secondsOf } from './measure.js';

const count = Number(process.argv[2]);
const scheduler = new Scheduler(openDevice('virtual'));
const seconds = await secondsOf(async () => {
  const inputs = Array.from({ length: count }, (_, i) => scheduler.input(`x${i}`, 'f32', [4]));
  const sum = (inputs as Tensor[]).reduce((total, input) => ops.add(total, input));
  const graph = new Graph([sum]);
  for (const value of [1, 2]) {
    for (const input of inputs) await input.write((elements) => elements.fill(value));
    await scheduler.compute(graph);
  }
  assert.equal((await scheduler.read(sum))[0], 2 * count);
  await scheduler.dispose();
});
console.log(seconds);
