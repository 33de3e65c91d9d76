import {
  asElements,
  type ElementArray,
  type ElementType,
  elementSize,
} from '../device/elements.js';
import { DisposedError, GraphError } from '../errors.js';
import { requireFunction, requireOptions, requireWithin } from '../validate.js';
import type { CallQueue } from './call-queue.js';
import { product } from './layout.js';
import type { Storage } from './memory/storage.js';
import { type Definition, Tensor } from './tensor.js';

export interface ElementRange {
  /** @defaultValue 0 */
  offset?: number;
  /** By default, the rest of the tensor. */
  length?: number;
}

/** @internal */
export interface Ownership {
  /** Its scheduler's. */
  calls: CallQueue;
  storage: Storage;
  isInput: boolean;
}

/** A tensor with memory of its own: an input, a weight, or state such as a cache. */
export class Leaf<Type extends ElementType = ElementType> extends Tensor<Type> {
  readonly #owned: Ownership;
  #freed = false;
  /** An input starts with no value. Other leaves start as zeros. */
  #hasValue: boolean;
  /** A `fill` did not finish, so some elements are neither old nor new. */
  #damaged = false;

  /** @internal */
  constructor(definition: Definition<Type>, owned: Ownership) {
    super(definition);
    this.#owned = owned;
    this.#hasValue = !owned.isInput;
  }

  /**
   * Waits until there is memory that the device is not using, and lends it to `fill`, which must
   * not be async. The array starts zeroed, covers `range` (all elements by default), and is
   * detached when `fill` returns. Elements outside `range` keep their values.
   */
  async write(
    fill: (elements: ElementArray<Type>) => void,
    range: ElementRange = {},
  ): Promise<void> {
    requireFunction('fill', fill);
    const total = product(this.shape);
    requireOptions('a range', range, ['offset', 'length']);
    const { offset = 0, length = Math.max(0, total - offset) } = range;
    requireWithin(`the elements of ${this}`, offset, length, total);

    const size = elementSize(this.type);
    await this.#enqueue('Leaf.write', (storage) =>
      storage.write(offset * size, length * size, (bytes) => {
        const wasDamaged = this.#damaged;
        this.#damaged = true;
        // Otherwise an element that `fill` skips would depend on the policy and on the ring's slot.
        const result: unknown = fill(asElements(this.type, bytes.fill(0)));
        this.#damaged = result instanceof Promise || (wasDamaged && length < total);
        this.#hasValue = true;
        return result;
      }),
    );
  }

  /** Whether the host has waited for all work that uses the tensor's present memory. */
  isSafeToWrite(): boolean {
    const { calls } = this.#owned;
    return calls.call('Leaf.isSafeToWrite', () => !this.#storage().written?.pending && calls.idle);
  }

  /** Resolves once that is so. Only raw views need this: `write` waits by itself. */
  async whenSafeToWrite(): Promise<void> {
    await this.#enqueue('Leaf.whenSafeToWrite', async ({ written }) => written?.wait());
  }

  /**
   * A lasting raw view of a tensor in host memory. Its address is then fixed, so a ring no longer
   * moves it. Await `whenSafeToWrite` before each use.
   */
  async map(): Promise<ElementArray<Type>> {
    return this.#enqueue('Leaf.map', async (storage) => {
      const elements = asElements(this.type, storage.map());
      this.#hasValue = true;
      this.#damaged = false;
      return elements;
    });
  }

  /** Waits for the work that uses it, then frees its memory. */
  async free(): Promise<void> {
    await this.#enqueue('Leaf.free', async (storage) => {
      await storage.free();
      this.#freed = true;
    });
  }

  /** @internal */
  get isInput(): boolean {
    return this.#owned.isInput;
  }

  /** @internal Checks that it belongs to the scheduler whose queue is `calls`. */
  storageIn(calls: CallQueue): Storage {
    const storage = this.#storage();
    if (calls !== this.#owned.calls) throw new GraphError(`${this} belongs to another scheduler`);
    return storage;
  }

  /** @internal Checks that work can read it now. */
  requireValue(): void {
    this.#requireLive();
    if (this.#damaged) throw new GraphError(`a write to ${this} failed; write all of it again`);
    if (!this.#hasValue) throw new GraphError(`input ${this} has not been written`);
  }

  #requireLive(): void {
    if (this.#freed) throw new DisposedError(`${this} is freed`);
  }

  #storage(): Storage {
    this.#requireLive();
    return this.#owned.storage;
  }

  #enqueue<T>(name: string, task: (storage: Storage) => Promise<T>): Promise<T> {
    return this.#owned.calls.enqueue(name, () => task(this.#storage()));
  }
}
