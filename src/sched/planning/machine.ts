import { UsageError } from '../../errors.js';
import type { Backend } from '../backend.js';
import type { Leaf } from '../leaf.js';
import type { Workspace } from '../memory/region.js';
import type { Storage } from '../memory/storage.js';
import type { BackendChoice } from '../tensor.js';

/** What a plan is made for. */
export interface Machine {
  /** The backends are in order of priority, with the CPU last. */
  readonly backends: readonly Backend[];
  readonly cpu: Backend;
  readonly offloadRows: number;
  /** The `copy` policy: the host waits for each split's uploads. */
  readonly uploadsBlock: boolean;
  /** The `sync` policy: the host waits for each graph. */
  readonly computesBlock: boolean;
  workspaceOf(backend: Backend): Workspace;
  storageOf(leaf: Leaf): Storage;
}

export function backendFor({ backends, cpu }: Machine, choice: BackendChoice): Backend {
  if (choice === 'cpu') return cpu;
  const backend = backends.find(({ device }) => device === choice);
  if (!backend) throw new UsageError(`${choice.name} is not one of this scheduler's devices`);
  return backend;
}
