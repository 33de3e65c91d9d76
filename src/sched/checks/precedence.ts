import type { Graph } from '../graph.js';
import type { Tensor } from '../tensor.js';

/** Which of a graph's tensors need which, through data or `after`. */
export class Precedence {
  readonly #places = new Map<Tensor, number>();
  /** For each place in the graph's order, the places of that tensor's dependencies, latest first. */
  readonly #dependencies: number[][] = [];
  /** A tensor needs all from this place up to its own, which settles most questions at once. */
  readonly #needsAllFrom: number[] = [];

  constructor({ tensors }: Graph) {
    for (const [place, tensor] of tensors.entries()) {
      // `after` may have added some since the graph was built, which it does not have.
      const dependencies = tensor.dependencies
        .flatMap((dependency) => this.#places.get(dependency) ?? [])
        .sort((a, b) => b - a);
      let from = place;
      for (const other of dependencies)
        if (other >= from - 1) from = Math.min(from, this.#needsAllFrom[other] as number);
      this.#places.set(tensor, place);
      this.#dependencies.push(dependencies);
      this.#needsAllFrom.push(from);
    }
  }

  needs(later: Tensor, earlier: Tensor): boolean {
    const wanted = this.#places.get(earlier) as number;
    // A set's loop also visits what is added during it.
    const reached = new Set([this.#places.get(later) as number]);
    for (const place of reached) {
      if ((this.#needsAllFrom[place] as number) <= wanted) return true;
      for (const other of this.#dependencies[place] as number[])
        if (other >= wanted) reached.add(other);
    }
    return false;
  }
}
