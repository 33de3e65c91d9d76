import { openDevice } from 'hostfence';

/** Rewrites the source of a copy, and gives what arrived. */
export async function upload({ waits = false, device = openDevice('virtual') } = {}) {
  const [source, target] = ['source', 'target'].map((name) => device.allocate('pinned', 1, name));
  const stream = device.createStream();
  source.write((bytes) => bytes.fill(1));
  stream.copy(source, target);
  if (waits) await stream.synchronize();
  source.write((bytes) => bytes.fill(2));
  await stream.synchronize();
  return target.read()[0];
}
