import type { OperandLayout } from '../device/adapter.js';
import { type ElementType, elementSize } from '../device/elements.js';
import type { Span } from '../numbers.js';
import { type Axes, isDense, type Layout, spanOf } from './layout.js';

/** A layout as kernels take it. `offset` is from the start of the tensor's root. */
export type ByteLayout = OperandLayout & { readonly offset: number };

/**
 * All that follows from a tensor's type, rank and layout. A graph of thousands of tensors has only
 * dozens of forms, so tensors share them, and nothing may change one.
 */
export interface Form {
  readonly type: ElementType;
  /** Users get this array, so it is frozen. */
  readonly shape: readonly number[];
  readonly layout: Layout;
  readonly inBytes: ByteLayout;
  /** The bytes of the root from the tensor's first element to its last. */
  readonly span: Span;
  readonly isDense: boolean;
}

export function layoutInBytes(type: ElementType, { offset, extents, strides }: Layout): ByteLayout {
  const size = elementSize(type);
  return {
    type,
    shape: extents,
    strides: [strides[0] * size, strides[1] * size, strides[2] * size, strides[3] * size],
    offset: offset * size,
  };
}

function createForm(type: ElementType, rank: number, layout: Layout): Form {
  const inBytes = layoutInBytes(type, layout);
  return {
    type,
    shape: Object.freeze(layout.extents.slice(0, rank)),
    layout,
    inBytes,
    span: { begin: inBytes.offset, end: inBytes.offset + spanOf(layout) * elementSize(type) },
    isDense: isDense(layout),
  };
}

const slotBits = 10;
/** The latest form of each hash. A form that is pushed out is only made again. */
const recent = new Array<Form | undefined>(2 ** slotBits).fill(undefined);

const mix = (hash: number, value: number): number => Math.imul(hash ^ value, 0x9e3779b1);
const mixAxes = (hash: number, axes: Axes): number =>
  mix(mix(mix(mix(hash, axes[0]), axes[1]), axes[2]), axes[3]);
const areEqual = (a: Axes, b: Axes): boolean =>
  a[0] === b[0] && a[1] === b[1] && a[2] === b[2] && a[3] === b[3];

/** The form may keep `layout`. */
export function formOf(type: ElementType, rank: number, layout: Layout): Form {
  const { extents, strides, offset } = layout;
  const start = mix(mix(type.charCodeAt(0) + type.charCodeAt(1), rank << 8), offset);
  const slot = mixAxes(mixAxes(start, extents), strides) >>> (32 - slotBits);
  const known = recent[slot];
  const isSame =
    known?.type === type &&
    known.shape.length === rank &&
    known.layout.offset === offset &&
    areEqual(known.layout.extents, extents) &&
    areEqual(known.layout.strides, strides);
  if (!isSame) recent[slot] = createForm(type, rank, layout);
  return recent[slot] as Form;
}
