import { asElements, type ElementArray, type ElementType } from '../device/elements.js';
import { DisposedError, GraphError } from '../errors.js';
import type { CallQueue } from './calls/call-queue.js';
import type { Turn } from './calls/callers.js';
import { KnownIndices } from './checks/known-indices.js';
import { UnusedWrite } from './checks/unused-write.js';
import { isEmpty } from './layout.js';
import type { Storage } from './memory/storage.js';
import { type Definition, Tensor } from './tensor.js';
import { type ElementRange, type Values, Write } from './write.js';

/** @internal */
export interface Ownership {
  /** The queue of the scheduler that owns the leaf. */
  calls: CallQueue;
  storage: Storage;
  isInput: boolean;
}

let losses = 0;

/** @internal Leaves that all had a value have one for as long as this count stays the same. */
export const valuesLostSoFar = (): number => losses;

/** A tensor with memory of its own: an input, a weight, or state such as a cache. */
export class Leaf<Type extends ElementType = ElementType> extends Tensor<Type> {
  readonly #owned: Ownership;
  readonly #knownIndices: KnownIndices | undefined;
  #unusedWrite: UnusedWrite | undefined;
  #freed = false;
  #isMapped = false;
  /** An input starts with no value. Other leaves start as zeros. */
  #hasValue: boolean;
  /** A `fill` did not finish, so some elements are neither old nor new. */
  #damaged = false;
  #isFromStep = false;

  /** @internal */
  constructor(definition: Definition<Type>, owned: Ownership) {
    super(definition);
    this.#owned = owned;
    this.#hasValue = !owned.isInput || isEmpty(this.layout);
    this.#knownIndices = this.type === 'i32' ? new KnownIndices(owned.storage) : undefined;
  }

  /**
   * Sets the elements of `range`, by default all of them, without disturbing earlier work. The
   * others keep their values.
   *
   * The values are taken during the call, so an array can be reused as soon as it returns. A callback
   * is lent a zeroed array, which is detached when it returns. That array is the tensor's own memory,
   * unless the write has to wait for the device or for an earlier call.
   */
  write(values: Values<Type>, range: ElementRange = {}): Promise<void> {
    const { calls } = this.#owned;
    return calls.callAsync('Leaf.write', (turn) => {
      const write = new Write(this, values as Values, range);
      const written = calls.enqueue(() => this.apply(write, turn, false));
      write.copyIfWaiting();
      return written;
    });
  }

  /** Whether the host has waited for all work that uses the tensor's present memory. */
  isSafeToWrite(): boolean {
    const { calls } = this.#owned;
    return calls.call('Leaf.isSafeToWrite', () => !this.#storage().written?.pending && calls.idle);
  }

  /** Resolves once the tensor is safe to write. Only raw views need this: `write` waits by itself. */
  whenSafeToWrite(): Promise<void> {
    return this.#enqueue('Leaf.whenSafeToWrite', async ({ written }) => written?.wait());
  }

  /**
   * A lasting raw view of a tensor in host memory. Its address is then fixed, so a ring no longer
   * moves it. Await `whenSafeToWrite` before each use.
   */
  map(): Promise<ElementArray<Type>> {
    return this.#enqueue('Leaf.map', async (storage) => {
      const bytes = storage.map();
      const fix = `await whenSafeToWrite() on '${this.name}' before each use of its view`;
      storage.current.buffer.tracked?.noteView(this.name, fix);
      this.#knownIndices?.noteView(storage.map());
      this.#isMapped = true;
      this.#hasValue = true;
      this.#damaged = false;
      this.noteUse();
      return asElements(this.type, bytes);
    });
  }

  /** Waits for the work that uses it, then frees its memory. */
  free(): Promise<void> {
    return this.#enqueue('Leaf.free', async (storage) => {
      await storage.free();
      this.#freed = true;
      losses += 1;
      this.noteUse();
      this.#knownIndices?.release();
    });
  }

  /** @internal */
  get isInput(): boolean {
    return this.#owned.isInput;
  }

  /** @internal Whether its value is one that a step gave it. A raw view may change that unseen. */
  get isFromStep(): boolean {
    return this.#isFromStep && !this.#isMapped;
  }

  /** @internal Only an `i32` leaf can hold indices. */
  get knownIndices(): KnownIndices | undefined {
    return this.#knownIndices;
  }

  /** @internal Makes a write whose turn has come. Gives nothing to wait for if it is done. */
  apply(write: Write, turn: Turn | undefined, isForStep: boolean): Promise<void> | undefined {
    const storage = this.#storage();
    if (turn && write.isWhole) this.#unusedWrite?.reportIfLost(turn);
    const { offset, size } = write;
    // A step uses its inputs itself.
    const isWatched = turn && this.isInput && !isForStep && size > 0;
    if (isWatched || write.isWhole) this.noteUse();
    if (isWatched) {
      const bytes = { begin: offset, end: offset + size };
      this.#unusedWrite = new UnusedWrite(this, storage, turn.burst, bytes);
    }
    return storage.write(offset, size, (bytes) => {
      const wasDamaged = this.#damaged;
      this.#damaged = true;
      try {
        write.fill(bytes);
      } catch (error) {
        losses += 1;
        this.noteUse(); // No compute will follow a write that failed.
        throw error;
      }
      this.#damaged = wasDamaged && !write.isWhole;
      this.#hasValue = true;
      this.#isFromStep = isForStep && this.isInput;
      this.#knownIndices?.noteHostWrite(offset, bytes);
    });
  }

  /** @internal Notes that no caller still counts on the leaf's value, as when a compute has had it. */
  noteUse(): void {
    this.#unusedWrite?.end();
    this.#unusedWrite = undefined;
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
    const { calls } = this.#owned;
    return calls.callAsync(name, () => calls.enqueue(() => task(this.#storage())));
  }
}
