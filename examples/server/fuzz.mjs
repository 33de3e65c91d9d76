// node examples/server/fuzz.mjs [RUNS] [SEED]
import { fuzzServer } from 'hostfence/fuzz';
import { tinyCheckpoint } from './checkpoint.mjs';
import { startServer } from './server.mjs';

const [runs, seed] = process.argv.slice(2).map(Number);
const { folder, remove } = tinyCheckpoint();
const requests = [
  { prompt: [7], count: 3 },
  { prompt: [3, 1, 4, 1, 5], count: 2 },
  { prompt: [9, 2, 6, 5, 3, 5, 8, 9, 7, 9, 3], count: 4 },
];

try {
  // Sums run over the cells in another order for each client, and so round differently.
  const options = { requests, tolerance: 1e-4, runs, seed };
  const { answers, cancellations } = await fuzzServer(options, ({ device, chunkSize }) =>
    // The cache is small, so that clients wait for cells and inherit used ones.
    startServer(device, folder, { chunkSize, cacheSize: 24 }),
  );
  console.log(`${answers} answers were right, and ${cancellations} clients cancelled`);
} catch (error) {
  console.error(error instanceof Error ? error.message : error);
  process.exitCode = 1;
} finally {
  remove();
}
