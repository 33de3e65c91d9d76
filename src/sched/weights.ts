import type { ElementType } from '../device/elements.js';
import { ShapeError, TypeMismatchError } from '../errors.js';
import { show } from '../validate.js';
import type { Model } from '../weights/model.js';
import type { TensorInfo } from '../weights/tensor-info.js';

const typesByDtype = new Map<string, ElementType>([
  ['F32', 'f32'],
  ['F16', 'f16'],
  ['I32', 'i32'],
]);

/** @internal What a model's tensor is as a leaf, whose innermost axis comes first. */
export function leafFor(
  { path, format }: Model,
  { name, dtype, shape: given }: TensorInfo,
): { name: string; type: ElementType; shape: number[] } {
  const type = typesByDtype.get(dtype);
  const tensor = `${path}: tensor ${show(name)}`;
  if (!type)
    throw new TypeMismatchError(`${tensor} is ${dtype}, and a scheduler has only F32, F16 and I32`);
  if (given.length > 4 || given.includes(0))
    throw new ShapeError(
      `${tensor} is ${show(given)}, and a leaf has at most four axes, none of them empty`,
    );
  const shape = format === 'gguf' ? given : given.toReversed();
  return { name, type, shape: shape.length > 0 ? shape : [1] };
}
