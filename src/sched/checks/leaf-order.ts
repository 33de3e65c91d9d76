// The scheduler runs a graph's ops one by one, but a backend may run at once any two of which
// neither needs the other. So two such ops must not meet on a leaf that one of them writes.
import { isDeepStrictEqual } from 'node:util';
import { elementSize } from '../../device/elements.js';
import { product, type Span } from '../../numbers.js';
import type { DeclaredRace } from '../../sanitize/declared-race.js';
import { nameOfSpace } from '../backend.js';
import type { Graph } from '../graph.js';
import type { Layout } from '../layout.js';
import { Leaf } from '../leaf.js';
import type { Node } from '../planning/splits.js';
import type { Tensor } from '../tensor.js';
import type { GraphIndices, HostIndices } from './host-indices.js';
import { enclosingSpan, piecesOf, rowOf } from './pieces.js';
import { Precedence } from './precedence.js';
import { rowsPickedBy } from './row-indices.js';
import { sideOf } from './sides.js';

interface Access {
  readonly node: Node;
  readonly mode: 'read' | 'write';
  readonly tensor: Tensor;
  readonly part: Layout;
  /** If this is set, the access touches only the rows that these indices name. */
  readonly rows: HostIndices | undefined;
}

interface Located {
  readonly access: Access;
  /** The pieces count elements. */
  readonly pieces: readonly Span[];
  readonly approximate: boolean;
}

interface Meeting extends Span {
  readonly earlier: Located;
  readonly later: Located;
}

function accessesOf(node: Node, indices: GraphIndices): Access[] {
  const { result } = node;
  const { inputs, reads = inputs, writes = [result.layout] } = result.operation;
  const picked = rowsPickedBy(node);
  const access = (mode: Access['mode'], tensor: Tensor, part: Layout): Access => {
    const rows = tensor === picked?.matrix ? indices.of(picked.indices) : undefined;
    return { node, mode, tensor, part, rows };
  };
  return [
    ...reads.map((tensor) => access('read', tensor, tensor.layout)),
    ...writes.map((part) => access('write', result, part)),
  ];
}

function locatedExactly(access: Access): Located {
  const { node, part, rows } = access;
  const parts = rows
    ? rows.values().map((row) => (row === undefined ? row : rowOf(part, row)))
    : [part];
  const pieces = parts.map((each) => each && piecesOf(each));
  return pieces.every((some) => some !== undefined)
    ? { access, pieces: pieces.flat(), approximate: node.result.operation.indexed === 'all' }
    : { access, pieces: [enclosingSpan(part)], approximate: true };
}

/** Whether one op can make both accesses, although its rows run at once. A user's op is trusted. */
function isSafeWithinOp(earlier: Access, later: Access): boolean {
  const { operation, shape } = later.node.result;
  const { custom, items = product(shape.slice(1)) } = operation;
  if (custom || items === 1 || earlier === later) return true;
  return !later.rows && isDeepStrictEqual(earlier.part, later.part);
}

/** Each access is compared with the last write to each of its elements, and the reads since. */
function firstMeeting(
  all: readonly Located[],
  isOrdered: (earlier: Access, later: Access) => boolean,
): Meeting | undefined {
  const ends = all.flatMap(({ pieces }) => pieces.flatMap(({ begin, end }) => [begin, end]));
  const bounds = [...new Set(ends)].sort((a, b) => a - b);
  const cellAt = new Map(bounds.map((bound, cell) => [bound, cell]));
  const cells = bounds.map(() => ({ writes: [] as Located[], reads: [] as Located[] }));
  for (const later of all) {
    const isWrite = later.access.mode === 'write';
    const ordered = new Set<Located>();
    for (const { begin, end } of later.pieces) {
      for (let i = cellAt.get(begin) as number; (bounds[i] as number) < end; i++) {
        const cell = cells[i] as (typeof cells)[number];
        for (const earlier of isWrite ? [...cell.reads, ...cell.writes] : cell.writes) {
          if (ordered.has(earlier)) continue;
          if (!isOrdered(earlier.access, later.access))
            return { earlier, later, begin: bounds[i] as number, end: bounds[i + 1] as number };
          ordered.add(earlier);
        }
        if (isWrite) cells[i] = { writes: [later], reads: [] };
        else cell.reads.push(later);
      }
    }
  }
  return undefined;
}

function raceOf({ earlier, later, begin, end }: Meeting): DeclaredRace {
  const [first, second] = [earlier.access, later.access];
  const side = ({ node, mode, tensor, part }: Access) => sideOf(node, mode, tensor, part);
  const { node, tensor } = second.mode === 'write' ? second : first;
  const size = elementSize(tensor.type);
  const advice =
    first.node === second.node
      ? {
          cause: 'one op makes both, and a GPU runs its rows at once',
          fix: 'read from ops.contiguous of the source',
        }
      : {
          cause:
            'both are in one graph, and neither op needs the other, so a GPU may run them in any order',
          fix: 'use the tensor that the write returns, or order the two ops with after()',
        };
  return {
    buffer: nameOfSpace(node.output.home.space),
    begin: begin * size,
    end: end * size,
    earlier: side(first),
    later: side(second),
    approximate: earlier.approximate || later.approximate,
    ...advice,
  };
}

/** Finds the first race on each leaf that a graph writes. */
export class LeafOrder {
  readonly #precedence: Precedence;
  /** These races do not depend on the values of indices. */
  readonly #fixedRaces: DeclaredRace[] = [];
  /** The accesses of each leaf on which that depends. */
  readonly #indexed: Access[][] = [];

  constructor(graph: Graph, nodes: readonly Node[], indices: GraphIndices) {
    this.#precedence = new Precedence(graph);
    const byLeaf = new Map<Tensor, Access[]>();
    for (const root of indices.written) if (root instanceof Leaf) byLeaf.set(root, []);
    for (const node of nodes)
      for (const access of accessesOf(node, indices)) byLeaf.get(access.tensor.root)?.push(access);

    for (const [{ layout }, accesses] of byLeaf) {
      // Mostly the ops are in order even if each touches all of the leaf.
      const whole = { pieces: [enclosingSpan(layout)], approximate: true };
      const roughly = accesses.map((access) => ({ access, ...whole }));
      if (!firstMeeting(roughly, this.#isOrdered)) continue;
      if (accesses.some(({ rows }) => rows)) this.#indexed.push(accesses);
      else this.#fixedRaces.push(...this.#raceAmong(accesses));
    }
  }

  /** Gives the races for the indices as they are now. */
  races(): DeclaredRace[] {
    return [...this.#fixedRaces, ...this.#indexed.flatMap((accesses) => this.#raceAmong(accesses))];
  }

  #raceAmong(accesses: readonly Access[]): DeclaredRace[] {
    const meeting = firstMeeting(accesses.map(locatedExactly), this.#isOrdered);
    return meeting ? [raceOf(meeting)] : [];
  }

  readonly #isOrdered = (earlier: Access, later: Access): boolean =>
    earlier.node === later.node
      ? isSafeWithinOp(earlier, later)
      : this.#precedence.needs(later.node.result, earlier.node.result);
}
