/** The order is that of the kernels' `Type`. */
export const elementTypes = ['f32', 'f16', 'i32', 'bf16', 'u8'] as const;

export type ElementType = (typeof elementTypes)[number];

const arrays = {
  f32: Float32Array,
  f16: Uint16Array,
  i32: Int32Array,
  bf16: Uint16Array,
  u8: Uint8Array,
};

/** How the host sees each type. `f16` and `bf16` elements are their bit patterns. */
export type ElementArray<Type extends ElementType> = (typeof arrays)[Type]['prototype'];

export function elementSize(type: ElementType): number {
  return arrays[type].BYTES_PER_ELEMENT;
}

export function isElementArray(type: ElementType, value: unknown): boolean {
  return value instanceof arrays[type];
}

/** The same memory as `bytes`, as elements. */
export function asElements<Type extends ElementType>(
  type: Type,
  bytes: Uint8Array,
): ElementArray<Type> {
  const length = bytes.length / elementSize(type);
  const Elements: (typeof arrays)[ElementType] = arrays[type];
  return new Elements(bytes.buffer as ArrayBuffer, bytes.byteOffset, length) as ElementArray<Type>;
}
