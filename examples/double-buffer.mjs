// A hand-written double buffer with a bug, and the call that finds it.
// Run it with `node examples/double-buffer.mjs`.
import { Graph, ops, Scheduler } from 'hostfence';
import { FuzzError, fuzzGraph } from 'hostfence/fuzz';

const samples = Float32Array.from({ length: 24 }, (_, i) => i + 1);

/** Triples the samples in chunks, filling one input while the device reads the other. */
async function triple({ device, chunks, chunkSize }, { chunksInFlight }) {
  // With `direct` the scheduler protects nothing: the two buffers are meant to.
  const scheduler = new Scheduler(device, { inputs: 'direct' });
  const buffers = ['ping', 'pong'].map((name) => scheduler.input(name, 'f32', [chunkSize]));
  const inFlight = [];
  const results = [];

  for (const [i, { start, length }] of chunks.entries()) {
    if (inFlight.length > chunksInFlight) results.push(...(await inFlight.shift().read()));
    const input = buffers[i % 2];
    await input.write((view) => view.set(samples.subarray(start, start + length)));
    const tripled = ops.scale(ops.slice(input, 0, 0, length), 3);
    await scheduler.compute(new Graph([tripled]));
    inFlight.push(scheduler.download(tripled));
  }
  for (const download of inFlight) results.push(...(await download.read()));
  return results;
}

// Two buffers seem to allow two chunks in flight. But one of them is being filled.
for (const chunksInFlight of [2, 1]) {
  try {
    const { runs } = await fuzzGraph({ length: samples.length }, (trial) =>
      triple(trial, { chunksInFlight }),
    );
    console.log(`With ${chunksInFlight} in flight it passes ${runs} runs.`);
  } catch (error) {
    if (!(error instanceof FuzzError)) throw error;
    console.log(`With ${chunksInFlight} in flight it ${error.message}\n`);
  }
}
