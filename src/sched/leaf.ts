import {
  asElements,
  type ElementArray,
  type ElementType,
  elementSize,
} from '../device/elements.js';
import { DisposedError, GraphError } from '../errors.js';
import { requireFunction, requireOptions, requireWithin } from '../validate.js';
import type { Backend } from './backend.js';
import { product } from './layout.js';
import type { Storage } from './storage/storage.js';
import { type Definition, Tensor } from './tensor.js';

export interface ElementRange {
  /** @defaultValue 0 */
  offset?: number;
  /** By default, the rest of the tensor. */
  length?: number;
}

/** @internal */
export interface Home {
  backend: Backend;
  storage: Storage;
  isInput: boolean;
  /** Whether ops may write into it. */
  acceptsResults: boolean;
}

/** A tensor with memory of its own: an input, a weight, or state such as a cache. */
export class Leaf<Type extends ElementType = ElementType> extends Tensor<Type> {
  readonly #home: Home;
  #freed = false;
  /** An input starts with no value. Other leaves start as zeros. */
  #hasValue: boolean;
  /** A `fill` did not finish, so some elements are neither old nor new. */
  #damaged = false;

  /** @internal */
  constructor(definition: Definition<Type>, home: Home) {
    super(definition);
    this.#home = home;
    this.#hasValue = !home.isInput;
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
    const { backend } = this.#home;
    return backend.call(
      'Leaf.isSafeToWrite',
      () => !this.#storage().fence?.pending && backend.idle,
    );
  }

  /** Resolves once that is so. Only raw views need this: `write` waits by itself. */
  async whenSafeToWrite(): Promise<void> {
    await this.#enqueue('Leaf.whenSafeToWrite', async ({ fence }) => {
      if (fence?.pending) await fence.wait();
    });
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
      if (storage.lastUse?.pending) await storage.lastUse.wait();
      this.#home.backend.storages.delete(storage);
      this.#freed = true;
      storage.free();
    });
  }

  /** @internal */
  get acceptsResults(): boolean {
    return this.#home.acceptsResults;
  }

  /** @internal Checks that work on `backend` can use it now. */
  storageOn(backend: Backend): Storage {
    const storage = this.#storage();
    if (backend !== this.#home.backend)
      throw new GraphError(`${this} belongs to another scheduler`);
    if (this.#damaged) throw new GraphError(`a write to ${this} failed; write all of it again`);
    if (!this.#hasValue) throw new GraphError(`input ${this} has not been written`);
    return storage;
  }

  #storage(): Storage {
    if (this.#freed) throw new DisposedError(`${this} is freed`);
    return this.#home.storage;
  }

  #enqueue<T>(name: string, task: (storage: Storage) => Promise<T>): Promise<T> {
    return this.#home.backend.enqueue(name, () => task(this.#storage()));
  }
}
