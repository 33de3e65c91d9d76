import type { CustomKernel } from '../../device/kernels/source.js';
import { entryOf } from '../../maps.js';
import type { Backend } from '../backend.js';
import type { Graph } from '../graph.js';
import { Leaf } from '../leaf.js';
import type { Region } from '../memory/region.js';
import type { Storage } from '../memory/storage.js';
import type { Tensor } from '../tensor.js';
import { copyJob, launchJob, type PlannedJob } from './jobs.js';
import { assignOffsets } from './lifetimes.js';
import type { Machine } from './machine.js';
import { place } from './placement.js';
import { type Split, split, type Value } from './splits.js';

/** A split, ready to submit. */
export interface Stage {
  readonly split: Split;
  readonly copies: readonly PlannedJob[];
  /** The one of `copies` that the host waits for before the launch, if any. */
  readonly blocking: PlannedJob | undefined;
  readonly launch: PlannedJob;
}

/** All that a graph needs in order to run, worked out once. */
export interface Schedule {
  readonly leaves: readonly Leaf[];
  readonly stages: readonly Stage[];
  readonly sizes: ReadonlyMap<Region, number>;
  /** The users' kernels that each backend needs, and `undefined` for the built-in ones. */
  readonly kernels: ReadonlyMap<Backend, ReadonlySet<CustomKernel | undefined>>;
  /** Where each output is, unless it is in a leaf's memory. */
  readonly outputs: ReadonlyMap<Tensor, Value>;
}

function stageOf(machine: Machine, cut: Split): Stage {
  const copies = cut.copies.map(copyJob);
  const lastUpload = copies.findLast(({ backend }) => backend === cut.backend);
  const blocking = machine.uploadsBlock ? lastUpload : undefined;
  return { split: cut, copies, blocking, launch: launchJob(cut) };
}

export function schedule(machine: Machine, graph: Graph): Schedule {
  const leaves: Leaf[] = [];
  const storages: (Storage | undefined)[] = [];
  for (const { tensor: root } of graph.roots) {
    if (root instanceof Leaf) leaves.push(root);
    storages.push(root instanceof Leaf ? machine.storageOf(root) : undefined);
  }
  const places = place(machine, storages, graph.ops);
  const { splits, originals } = split(machine, storages, graph.ops, places);
  const outputs = new Map(
    graph.outputOperands
      .filter(({ root }) => root.tensor.computed)
      .map(({ tensor, root }) => [tensor, originals[root.number] as Value]),
  );
  const sizes = assignOffsets(splits, outputs.values());

  const kernels = new Map<Backend, Set<CustomKernel | undefined>>();
  for (const { backend, nodes } of splits) {
    const needed = entryOf(kernels, backend, () => new Set());
    for (const { result } of nodes) needed.add(result.operation.custom);
  }
  return { leaves, stages: splits.map((cut) => stageOf(machine, cut)), sizes, kernels, outputs };
}
