import { entryOf } from '../../maps.js';
import { Region } from '../memory/region.js';
import { haveSameShape } from '../ops/checks.js';
import { OffsetPlanner } from './offset-planner.js';
import type { Copy, Node, Split, Value } from './splits.js';

const sizeOf = ({ begin, end }: Value): number => end - begin;

/** Whether the result of `node` can take the memory of `parent`, which nothing needs afterwards. */
function canOverwrite({ result, operands, inputs, output }: Node, parent: Value): boolean {
  if (parent.home !== output.home || sizeOf(parent) !== sizeOf(output)) return false;
  // Another view of the parent, such as a row that repeats, would see elements already overwritten.
  return operands.every(
    ({ tensor }, i) =>
      inputs[i] !== parent ||
      (tensor.type === result.type && tensor.isDense && haveSameShape(tensor, result)),
  );
}

function noteLastUsers({ copies, nodes }: Split): void {
  for (const copy of copies) copy.from.lastUser = copy.to.lastUser = copy;
  for (const node of nodes) {
    for (const input of node.inputs) input.lastUser = node;
    node.output.lastUser = node;
  }
}

class Offsets {
  readonly planners = new Map<Region, OffsetPlanner>();

  addCopy(copy: Copy): void {
    this.#allocate(copy.to);
    this.#releaseAfter(copy, copy.from);
  }

  addNode(node: Node): void {
    const { result, inputs, output } = node;
    let parent: Value | undefined;
    if (result === output.root) {
      if (result.operation.inPlace)
        parent = inputs.find((input) => input.lastUser === node && canOverwrite(node, input));
      if (parent) output.offset = parent.offset;
      else this.#allocate(output);
    }
    for (const input of inputs) if (input !== parent) this.#releaseAfter(node, input);
    this.#releaseAfter(node, output);
  }

  #allocate(value: Value): void {
    const planner = entryOf(this.planners, value.home as Region, () => new OffsetPlanner());
    value.offset = planner.allocate(sizeOf(value));
  }

  #releaseAfter(job: Copy | Node, value: Value): void {
    if (value.lastUser !== job || !(value.home instanceof Region)) return;
    value.lastUser = undefined; // A job can have one value twice.
    this.planners.get(value.home)?.release(value.offset, sizeOf(value));
  }
}

/**
 * Gives every result and copy its offset, reusing memory as though the jobs ran one by one. Where
 * two backends would then meet on the same bytes, `submit` orders them. Returns each region's size.
 */
export function assignOffsets(
  splits: readonly Split[],
  outputs: Iterable<Value>,
): Map<Region, number> {
  for (const split of splits) noteLastUsers(split);
  for (const output of outputs) output.lastUser = undefined;

  const offsets = new Offsets();
  for (const { copies, nodes } of splits) {
    for (const copy of copies) offsets.addCopy(copy);
    for (const node of nodes) offsets.addNode(node);
  }
  return new Map([...offsets.planners].map(([region, { peak }]) => [region, peak]));
}
