import { isDense } from '../layout.js';
import { Region } from '../memory/region.js';
import { haveSameShape } from '../ops/checks.js';
import { Allocator } from './allocator.js';
import type { Copy, Node, Split, Value } from './splits.js';

type Step = Copy | Node;

const sizeOf = ({ begin, end }: Value): number => end - begin;
const targetOf = (step: Step): Value => ('to' in step ? step.to : step.output);
const sourcesOf = (step: Step): readonly Value[] => ('from' in step ? [step.from] : step.inputs);

/** Whether the result of `node` can take the memory of `parent`, which nothing needs afterwards. */
function canOverwrite({ result, inputs, output }: Node, parent: Value): boolean {
  const { operation } = result;
  if (!operation.inPlace || parent.home !== output.home || sizeOf(parent) !== sizeOf(output)) {
    return false;
  }
  // Another view of the parent, such as a row that repeats, would see elements already overwritten.
  return operation.inputs.every(
    (input, i) =>
      inputs[i] !== parent ||
      (input.type === result.type && haveSameShape(input, result) && isDense(input.layout)),
  );
}

/**
 * Gives every result and copy its offset, reusing memory as though the steps ran one by one. Where
 * two backends would then meet on the same bytes, `submit` orders them. Returns each region's size.
 *
 * @internal
 */
export function assignOffsets(
  splits: readonly Split[],
  outputs: readonly Value[],
): Map<Region, number> {
  const steps = splits.flatMap(({ copies, nodes }): Step[] => [...copies, ...nodes]);
  const valuesOf = (step: Step): Value[] => [...sourcesOf(step), targetOf(step)];
  const lastUser = new Map<Value, Step>();
  for (const step of steps) for (const value of valuesOf(step)) lastUser.set(value, step);
  for (const output of outputs) lastUser.delete(output);

  const allocators = new Map<Region, Allocator>();
  const allocatorOf = ({ home }: Value): Allocator | undefined => {
    if (!(home instanceof Region)) return undefined;
    if (!allocators.has(home)) allocators.set(home, new Allocator());
    return allocators.get(home);
  };

  for (const step of steps) {
    const ending = new Set(valuesOf(step).filter((value) => lastUser.get(value) === step));
    const target = targetOf(step);
    if ('to' in step || step.result === target.root) {
      const parent =
        'to' in step
          ? undefined
          : step.inputs.find((input) => ending.has(input) && canOverwrite(step, input));
      if (parent) ending.delete(parent);
      target.offset = parent?.offset ?? (allocatorOf(target) as Allocator).allocate(sizeOf(target));
    }
    for (const value of ending) allocatorOf(value)?.release(value.offset, sizeOf(value));
  }
  return new Map([...allocators].map(([region, { peak }]) => [region, peak]));
}
