import { declareRace } from '../../sanitize/declared-race.js';
import type { Session } from '../../sanitize/session.js';
import type { Graph } from '../graph.js';
import { Leaf } from '../leaf.js';
import { hasWork } from '../planning/jobs.js';
import type { Schedule } from '../planning/schedule.js';
import type { Node } from '../planning/splits.js';
import { GraphIndices } from './host-indices.js';
import type { KnownIndices } from './known-indices.js';
import { LeafOrder } from './leaf-order.js';
import { RowIndices } from './row-indices.js';

/** What is checked before each submit of one graph. Races need a session. */
export class GraphChecks {
  readonly #session: Session | undefined;
  readonly #rowIndices: RowIndices;
  readonly #leafOrder: LeafOrder | undefined;
  readonly #writtenIndices: KnownIndices[];

  constructor(graph: Graph, { stages }: Schedule, session: Session | undefined) {
    const nodes: Node[] = [];
    for (const { split } of stages) for (const node of split.nodes) nodes.push(node);
    const indices = new GraphIndices(graph);
    this.#session = session;
    this.#rowIndices = new RowIndices(nodes, indices);
    this.#leafOrder = session && new LeafOrder(graph, nodes.filter(hasWork), indices);
    this.#writtenIndices = [...indices.written].flatMap(
      (root) => (root instanceof Leaf && root.knownIndices) || [],
    );
  }

  /** If this returns, the caller submits the graph. */
  beforeSubmit(): void {
    this.#rowIndices.requireInRange();
    if (this.#session && this.#leafOrder) {
      for (const race of [...this.#rowIndices.repeats(), ...this.#leafOrder.races()])
        declareRace(this.#session, race);
    }
    for (const known of this.#writtenIndices) known.noteDeviceWrite();
  }
}
