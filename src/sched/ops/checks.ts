import type { ElementType } from '../../device/elements.js';
import { ShapeError, TypeMismatchError, UsageError } from '../../errors.js';
import { mustBe, show } from '../../validate.js';
import { Tensor } from '../tensor.js';

export const floats: readonly ElementType[] = ['f32', 'f16', 'bf16'];

export function requireTensor(op: string, tensor: Tensor, types?: readonly ElementType[]): void {
  if (!(tensor instanceof Tensor)) throw mustBe(`an operand of ${op}`, 'a Tensor', tensor);
  if (types && !types.includes(tensor.type)) {
    throw new TypeMismatchError(`${op} needs ${types.join(' or ')}, not ${tensor}`);
  }
}

/** Floats convert to each other, and integers to nothing else. */
export function requireConvertible(op: string, from: Tensor, to: ElementType): void {
  requireTensor(op, from, floats.includes(to) ? floats : [to]);
}

export function requireShapes(op: string, holds: boolean, rule: string, ...got: Tensor[]): void {
  if (!holds) throw new ShapeError(`${op} needs ${rule}, not ${got.join(' and ')}`);
}

export function requireFinite(op: string, what: string, value: number): void {
  if (!Number.isFinite(value))
    throw new UsageError(`${op} needs a finite ${what}, not ${show(value)}`);
}

/** Whether `part` repeats a whole number of times in `extent`. Anything does, in an empty axis. */
export function divides(part: number, extent: number): boolean {
  return extent === 0 || extent % part === 0;
}

/** Whether all axes from `rank` on have extent 1. */
export function fitsRank(tensor: Tensor, rank: number): boolean {
  for (let axis = rank; axis < 4; axis++) if (tensor.layout.extents[axis] !== 1) return false;
  return true;
}

/** Trailing axes of extent 1 make no difference. */
export function haveSameShape(a: Tensor, b: Tensor): boolean {
  if (a.shape === b.shape) return true;
  const [some, others] = [a.layout.extents, b.layout.extents];
  for (let axis = 0; axis < 4; axis++) if (some[axis] !== others[axis]) return false;
  return true;
}
