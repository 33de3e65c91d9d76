import { seededModel } from '../../src/demo/seeded-model.js';
import { Graph, openDevice, ops, Scheduler } from '../../src/index.js';
import { encodeGguf } from '../../src/weights/gguf-writer.js';

/** The seeded model's file, with some metadata and tensors replaced. `undefined` removes one. */
export function modelWith({ metadata = {}, tensors = {} } = {}) {
  const model = seededModel();
  const merged = (base, changes) =>
    Object.fromEntries(Object.entries({ ...base, ...changes }).filter(([, value]) => value));
  return encodeGguf({
    metadata: merged(model.metadata, metadata),
    tensors: merged(model.tensors, tensors),
  });
}

/** The seeded model's matrices, as F16. */
export async function halfMatrices() {
  const device = openDevice('virtual');
  const scheduler = new Scheduler(device);
  const halves = {};
  for (const [name, { shape, data }] of Object.entries(seededModel().tensors)) {
    if (shape.length === 1) continue;
    const [full, half] = ['f32', 'f16'].map((type) => scheduler.tensor(name, type, shape));
    await full.write((elements) => elements.set(data));
    await scheduler.compute(new Graph([ops.copy(full, half)]));
    halves[name] = { shape, data: await scheduler.read(half) };
  }
  await device.dispose();
  return halves;
}
