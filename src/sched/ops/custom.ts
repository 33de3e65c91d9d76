import { type ElementType, elementTypes } from '../../device/elements.js';
import { reservedOps } from '../../device/kernels/source.js';
import { UsageError } from '../../errors.js';
import {
  mustBe,
  requireChoice,
  requireCount,
  requireFunction,
  requireInstance,
  requireOptions,
  requireString,
  show,
} from '../../validate.js';
import { checkedShape } from '../layout.js';
import { type Operation, Tensor } from '../tensor.js';
import { haveSameShape, requireFinite, requireShapes, requireTensor } from './checks.js';
import { writeInto } from './moves.js';

/** The sizes of the arrays in the kernels' `Args`. */
const mostInputs = 4;
const mostParams = 8;

export interface OpDefinition<Type extends ElementType = ElementType> {
  /** The name of the kernel in `source`, and of the op in reports. */
  name: string;
  /**
   * C++ that defines `HOSTFENCE_KERNEL Status NAME(const Args& args, Index item)`. Without it,
   * only a device from `createDevice` whose `ops` have this name can run the op.
   */
  source?: string;
  /** The result for these inputs. Throw here on inputs that the kernel cannot take. */
  result(...inputs: Tensor[]): { type: Type; shape: readonly number[] };
  /** How many items the kernel runs. By default, one for each row of the result. */
  items?(...inputs: Tensor[]): number;
  /** The views of the inputs that the kernel reads. By default, all of each. */
  reads?(...inputs: Tensor[]): Tensor[];
  /** The views of the result that it writes. By default, all of it. */
  writes?(result: Tensor<Type>): Tensor[];
  /** The kernel touches only some of the declared ranges, chosen by values. */
  approximate?: boolean;
}

export type CustomOp<Type extends ElementType = ElementType> = (
  inputs: readonly Tensor[],
  options?: {
    /** Up to eight numbers, which the kernel gets as floats. */
    params?: readonly number[];
    /** Writes into this tensor instead of a new one. */
    into?: Tensor<Type>;
  },
) => Tensor<Type>;

function checkedList<T>(what: string, list: readonly T[], most: number): T[] {
  requireInstance(what, list, Array);
  if (list.length > most) throw new UsageError(`${what} are at most ${most}, not ${list.length}`);
  return [...list];
}

function checkedViews(what: string, views: Tensor[], operands: readonly Tensor[]): Tensor[] {
  requireInstance(what, views, Array);
  for (const view of views) {
    requireTensor(what, view);
    if (!operands.some(({ root }) => root === view.root)) {
      throw new UsageError(`${what} has ${view}, which is no view of ${operands.join(' or ')}`);
    }
  }
  return [...views];
}

/**
 * Adds an op. Its one source is compiled for whichever device first computes it, the virtual one
 * included. The checker believes the declared ranges, and a kernel that strays outside its
 * operands can crash the process.
 */
export function defineOp<Type extends ElementType>(definition: OpDefinition<Type>): CustomOp<Type> {
  const keys = ['name', 'source', 'result', 'items', 'reads', 'writes', 'approximate'] as const;
  requireOptions(definition, keys, 'an op');
  const { name, source, result, items, reads, writes, approximate } = definition;
  if (!/^[A-Za-z_]\w*$/.test(requireString("an op's name", name)))
    throw mustBe("an op's name", 'a C identifier', name);
  requireFunction("an op's result", result);
  if (reservedOps.includes(name)) throw new UsageError(`'${name}' is the name of a built-in op`);
  if (source !== undefined) requireString("an op's source", source);
  const custom = Object.freeze({ name, source });

  return (operands, options = {}) => {
    const { params = [], into } = requireOptions(options, ['params', 'into']);
    const inputs = checkedList(`the inputs of ${name}`, operands, mostInputs);
    for (const input of inputs) requireTensor(name, input);
    const numbers = checkedList(`the params of ${name}`, params, mostParams);
    for (const param of numbers) requireFinite(name, 'param', param);

    const made = result(...inputs);
    const type = requireChoice<ElementType>('an element type', made.type, elementTypes) as Type;
    const blank = new Tensor({ name, type, shape: checkedShape(made.shape) });
    if (into !== undefined) {
      requireTensor(name, into, [type]);
      requireShapes(name, haveSameShape(into, blank), `a target shaped ${show(blank.shape)}`, into);
    }
    const target = into ?? blank;
    const operation: Operation = {
      kernel: name,
      custom,
      inputs,
      params: numbers,
      items: items && requireCount(`the items of ${name}`, items(...inputs)),
      reads: reads && checkedViews(`the reads of ${name}`, reads(...inputs), inputs),
      writes:
        writes &&
        checkedViews(`the writes of ${name}`, writes(target), [target]).map(({ layout }) => layout),
      indexed: approximate ? 'all' : undefined,
    };
    return into
      ? writeInto(name, into, operation)
      : new Tensor({ name, type, shape: blank.shape, operation });
  };
}
