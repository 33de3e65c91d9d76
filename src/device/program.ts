import { addon, type Handle, type NativeOperand } from '../addon.js';
import { type Footprint, prepareAccesses, type TrackedBuffer } from '../sanitize/tracked.js';
import type { DeviceBuffer } from './buffer.js';
import type { Context } from './context.js';
import { type ElementType, elementSize, elementTypes } from './elements.js';

/** A tensor with an address. */
export interface Operand {
  buffer: DeviceBuffer;
  offset: number;
  type: ElementType;
  /** Four dimensions, innermost first. */
  shape: readonly number[];
  /** In bytes. */
  strides: readonly number[];
  label: string;
  /** The kernel picks its rows through indices. */
  indexed: boolean;
}

/** One kernel over operands whose shapes and types have been checked to suit it. */
export interface Launch {
  kernel: string;
  items: number;
  params: readonly number[];
  inputs: Operand[];
  output: Operand;
}

function footprintOf({ buffer, offset, type, shape, strides, label, indexed }: Operand): Footprint {
  return {
    buffer: buffer.tracked as TrackedBuffer,
    offset,
    size: elementSize(type),
    strides: shape.map((count, axis) => ({ count, stride: strides[axis] ?? 0 })),
    approximate: indexed,
    label,
  };
}

/** Launches with their addresses fixed, so that submitting them again is one native call. */
export class Program {
  readonly handle: Handle<'program'>;
  readonly buffers: ReadonlySet<DeviceBuffer>;
  /** Set when checking is on. */
  readonly accesses: Handle<'accesses'> | undefined;

  constructor(context: Context, launches: readonly Launch[]) {
    const buffers = new Set<DeviceBuffer>();
    const toNative = ({ buffer, offset, type, shape, strides }: Operand): NativeOperand => {
      buffers.add(buffer);
      return {
        ...buffer.locate(context, offset, 0),
        type: elementTypes.indexOf(type),
        shape,
        strides,
      };
    };
    this.handle = addon().createProgram(
      launches.map((launch) => ({
        ...launch,
        inputs: launch.inputs.map(toNative),
        output: toNative(launch.output),
      })),
    );
    this.buffers = buffers;
    this.accesses =
      context.sanitizer &&
      prepareAccesses(
        context.sanitizer.session,
        launches.map(({ kernel, inputs, output }) => ({
          op: kernel,
          reads: inputs.map(footprintOf),
          writes: [footprintOf(output)],
        })),
      );
  }
}
