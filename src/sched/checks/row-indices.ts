import { GraphError } from '../../errors.js';
import type { DeclaredRace } from '../../sanitize/declared-race.js';
import { counted } from '../../text.js';
import { nameOfSpace } from '../backend.js';
import type { Node } from '../planning/splits.js';
import type { Tensor } from '../tensor.js';
import type { GraphIndices, HostIndices, Origin } from './host-indices.js';
import { rowOf } from './pieces.js';
import { sideOf } from './sides.js';

/** The matrix whose rows a built-in op picks, and the indices by which it does. */
export function rowsPickedBy({ result }: Node): { matrix: Tensor; indices: Tensor } | undefined {
  const { indexed, inputs } = result.operation;
  if (indexed !== 'first input' && indexed !== 'result') return undefined;
  return {
    matrix: indexed === 'result' ? result : (inputs[0] as Tensor),
    indices: inputs[1] as Tensor,
  };
}

/** Two of the ops that share one vector of indices speak for the rest. */
interface Users {
  fewestRows: { node: Node; matrix: Tensor };
  writer: Node | undefined;
}

const rowsOf = ({ layout }: Tensor): number => layout.extents[1];

function repeatIn(values: readonly (number | undefined)[]): [number, number] | undefined {
  const seen = new Map<number, number>();
  for (const [i, value] of values.entries()) {
    if (value === undefined) continue;
    const first = seen.get(value);
    if (first !== undefined) return [first, i];
    seen.set(value, i);
  }
  return undefined;
}

/** Checks the indices of a graph's `getRows` and `setRows`, as far as the host has them. */
export class RowIndices {
  readonly #users = new Map<HostIndices, Users>();

  constructor(nodes: readonly Node[], graphIndices: GraphIndices) {
    for (const node of nodes) {
      const picked = rowsPickedBy(node);
      if (!picked) continue;
      const indices = graphIndices.of(picked.indices);
      const own = { node, matrix: picked.matrix };
      const users = this.#users.get(indices) ?? { fewestRows: own, writer: undefined };
      if (rowsOf(own.matrix) < rowsOf(users.fewestRows.matrix)) users.fewestRows = own;
      if (own.matrix === node.result) users.writer ??= node;
      this.#users.set(indices, users);
    }
  }

  /** On the device, an index out of range would fail the stream, and with it every later call. */
  requireInRange(): void {
    for (const [indices, { fewestRows }] of this.#users) {
      const { node, matrix } = fewestRows;
      const rows = rowsOf(matrix);
      const values = indices.values();
      const bad = values.findIndex((value) => value !== undefined && (value < 0 || value >= rows));
      if (bad < 0) continue;
      const { leaf, position } = indices.origins[bad] as Origin;
      throw new GraphError(
        `${node.result.operation.kernel}: ${leaf} has ${values[bad]} at position ${position}, ` +
          `and ${matrix} has ${counted(rows, 'row')}`,
      );
    }
  }

  /** A GPU writes the rows of one `setRows` at once, so two for one place mix. */
  *repeats(): Iterable<DeclaredRace> {
    for (const [indices, { writer }] of this.#users) {
      if (!writer) continue;
      const values = indices.values();
      const repeat = repeatIn(values);
      if (!repeat) continue;
      const row = values[repeat[0]] as number;
      const [first, second] = repeat.map((i) => {
        const { leaf, position } = indices.origins[i] as Origin;
        return `position ${position} of '${leaf.name}'`;
      });
      const side = sideOf(writer, 'write', writer.result, rowOf(writer.result.layout, row));
      yield {
        buffer: nameOfSpace(writer.output.home.space),
        begin: side.begin,
        end: side.end,
        earlier: side,
        later: side,
        cause: `${first} and ${second} both name row ${row}, and a GPU writes the rows of one op at once`,
        fix: 'give each row an index of its own',
      };
    }
  }
}
