import fc from 'fast-check';
import { expect, test } from 'vitest';
import { includes, union } from '../../src/sched/calls/bursts.js';

const sizeOf = (set) => 1 + (set?.halves ? sizeOf(set.halves[0]) + sizeOf(set.halves[1]) : 0);

test('a union has exactly the bursts with unused writes that either set has', () => {
  const steps = fc.array(fc.tuple(fc.nat(), fc.nat(), fc.nat(99)), { maxLength: 99, size: 'max' });
  const property = fc.property(fc.uniqueArray(fc.nat(64), { minLength: 1 }), steps, (ids, all) => {
    const bursts = ids.map((serial) => ({ serial, unusedWrites: 1 }));
    const sets = bursts.map((burst) => ({ trie: burst, model: new Set([burst]) }));
    for (const [i, j, spent] of all) {
      if (bursts[spent]) bursts[spent].unusedWrites = 0;
      const [a, b] = [sets[i % sets.length], sets[j % sets.length]];
      const [trie, model] = [union(a.trie, b.trie), new Set([...a.model, ...b.model])];
      for (const burst of bursts.filter(({ unusedWrites }) => unusedWrites > 0))
        expect(includes(trie, burst)).toBe(model.has(burst));
      sets.push({ trie, model });
    }
  });
  fc.assert(property);
});

test('a long run whose writes get used keeps a small set', () => {
  let set: ReturnType<typeof union>;
  for (let round = 0; round < 1000; round++) {
    const bursts = Array.from({ length: 20 }, (_, i) => ({
      serial: 21 * round + i,
      unusedWrites: 1,
    }));
    for (const burst of bursts) set = union(set, burst);
    for (const burst of bursts) burst.unusedWrites = 0;
  }
  expect(sizeOf(set)).toBeLessThan(100);
});
