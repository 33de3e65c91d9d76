import { elementSize } from '../../device/elements.js';
import type { DeclaredSide } from '../../sanitize/declared-race.js';
import { type Layout, spanOf } from '../layout.js';
import { labelOf } from '../planning/jobs.js';
import type { Node } from '../planning/splits.js';
import type { Tensor } from '../tensor.js';

/** An op's access to a part of `tensor`, for a report. Bytes count from its root's first. */
export function sideOf(
  { backend, result }: Node,
  access: DeclaredSide['access'],
  tensor: Tensor,
  part: Layout,
): DeclaredSide {
  const size = elementSize(tensor.type);
  return {
    on: backend.name,
    access,
    label: labelOf(tensor),
    op: result.operation.kernel,
    begin: part.offset * size,
    end: (part.offset + spanOf(part)) * size,
  };
}
