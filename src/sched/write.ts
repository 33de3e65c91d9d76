import {
  asElements,
  type ElementArray,
  type ElementType,
  elementSize,
  isElementArray,
} from '../device/elements.js';
import { ShapeError, TypeMismatchError } from '../errors.js';
import { product } from '../numbers.js';
import { outsideCall } from '../sanitize/call.js';
import {
  mustBe,
  requireOptions,
  requireSynchronousFill,
  requireWithin,
  show,
} from '../validate.js';
import type { Tensor } from './tensor.js';

export interface ElementRange {
  /** @defaultValue 0 */
  offset?: number;
  /** By default, the rest of the tensor. */
  length?: number;
}

/** One number for each element, or a callback that fills a zeroed array and must not be async. */
export type Values<Type extends ElementType = ElementType> =
  ArrayLike<number> | ((elements: ElementArray<Type>) => void);

/** A typed array takes any value and wraps it round, which would make a bad token id a good one. */
const holds: Partial<Record<ElementType, (value: number) => boolean>> = {
  f32: () => true,
  i32: (value) => (value | 0) === value,
  u8: (value) => (value & 0xff) === value,
};

function requireElements(leaf: Tensor, values: ArrayLike<number>, length: number): void {
  if (typeof values !== 'object' || typeof values?.length !== 'number')
    throw mustBe(`the values of ${leaf}`, 'an array or a function', values);
  if (values.length !== length) {
    throw new ShapeError(
      `the write to ${leaf} needs ${length} values, not ${values.length}; a callback may leave some zero`,
    );
  }
  if (isElementArray(leaf.type, values)) return;
  const fits = holds[leaf.type];
  if (!fits) throw new TypeMismatchError(`${leaf} takes bit patterns, in a Uint16Array`);
  for (let i = 0; i < length; i++) {
    const value = values[i];
    if (typeof value !== 'number' || !fits(value))
      throw new TypeMismatchError(
        `${leaf} cannot hold ${show(value)}, at position ${i} of the values`,
      );
  }
}

/**
 * The values of one write. They are taken during the user's call: straight into the leaf's memory
 * if that is free by then, and otherwise into a copy that waits for it.
 *
 * @internal
 */
export class Write {
  /** The offset and the size count bytes. */
  readonly offset: number;
  readonly size: number;
  readonly isWhole: boolean;
  /** The callback is dropped once it has run, so that no write is made twice. */
  #fill: ((bytes: Uint8Array) => void) | undefined;

  constructor(leaf: Tensor, values: Values, range: ElementRange = {}) {
    const total = product(leaf.shape);
    requireOptions(range, ['offset', 'length'], 'a range');
    const { offset = 0, length = Math.max(0, total - offset) } = range;
    requireWithin(`the elements of ${leaf}`, offset, length, total);
    if (typeof values !== 'function') requireElements(leaf, values, length);
    this.offset = offset * elementSize(leaf.type);
    this.size = length * elementSize(leaf.type);
    this.isWhole = length === total;
    this.#fill =
      typeof values === 'function'
        ? // Unless it is zeroed, an element that the callback skips depends on the policy and the slot.
          (bytes) => requireSynchronousFill(values(asElements(leaf.type, bytes.fill(0))))
        : (bytes) => asElements(leaf.type, bytes).set(values);
  }

  fill(bytes: Uint8Array): void {
    const fill = this.#fill;
    this.#fill = undefined;
    fill?.(bytes);
  }

  /** Call before the user's call returns. A callback's failure is kept for the write's turn. */
  copyIfWaiting(): void {
    if (!this.#fill) return;
    try {
      const lent = new Uint8Array(this.size);
      let kept: ArrayBuffer;
      try {
        outsideCall(() => this.fill(lent));
      } finally {
        // This detaches the callback's view, as it would be from a slot, and copies nothing.
        kept = structuredClone(lent.buffer, { transfer: [lent.buffer] });
      }
      this.#fill = (bytes) => bytes.set(new Uint8Array(kept));
    } catch (error) {
      this.#fill = () => {
        throw error;
      };
    }
  }
}
