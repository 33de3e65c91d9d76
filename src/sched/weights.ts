import type { ElementType } from '../device/elements.js';
import { ShapeError } from '../errors.js';
import { product } from '../numbers.js';
import { show } from '../validate.js';
import type { Model } from '../weights/model.js';
import type { TensorInfo } from '../weights/tensor-info.js';

const typesByDtype = new Map<string, ElementType>([
  ['F32', 'f32'],
  ['F16', 'f16'],
  ['BF16', 'bf16'],
  ['I32', 'i32'],
]);

/**
 * What a model's tensor is as a leaf, whose innermost axis comes first. Any other type than those
 * above, such as quantized blocks, becomes rows of bytes.
 */
export function leafFor(
  { path, format }: Model,
  { name, dtype, shape: given, bytes }: TensorInfo,
): { name: string; type: ElementType; shape: number[] } {
  const tensor = `${path}: tensor ${show(name)} is ${dtype} ${show(given)}`;
  if (given.length > 4) throw new ShapeError(`${tensor}, and a leaf has at most four axes`);
  const [width = 1, ...outer] = format === 'gguf' ? given : given.toReversed();
  const type = typesByDtype.get(dtype);
  if (type) return { name, type, shape: [width, ...outer] };
  const rowBytes = bytes === 0 ? 0 : bytes / product(outer);
  if (!Number.isInteger(rowBytes)) throw new ShapeError(`${tensor}, whose rows are no whole bytes`);
  return { name, type: 'u8', shape: [rowBytes, ...outer] };
}
