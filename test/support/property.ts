import fc from 'fast-check';

/** Seeded, so that CI repeats itself. PROPERTY_SEED explores other cases. */
export function checkProperty(runs, property) {
  const numRuns = Math.ceil(runs * Number(process.env.PROPERTY_SCALE ?? 1));
  return fc.assert(property, { numRuns, seed: Number(process.env.PROPERTY_SEED ?? 1) });
}

export const timings = fc.oneof(
  fc.constantFrom('late', 'threaded'),
  fc.nat().map((seed) => `random:${seed}`),
);
