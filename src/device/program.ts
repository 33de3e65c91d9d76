import { addon, type Handle, type NativeOperand } from '../addon.js';
import { type Footprint, prepareAccesses, type TrackedBuffer } from '../sanitize/tracked.js';
import type { DeviceBuffer } from './buffer.js';
import type { Context } from './context.js';
import { type ElementType, elementSize, elementTypes } from './elements.js';
import type { CustomKernel } from './kernels/source.js';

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
  /** For a user's op. */
  custom: CustomKernel | undefined;
  items: number;
  params: readonly number[];
  inputs: Operand[];
  output: Operand;
  /** What the checker is told. */
  reads: Operand[];
  writes: Operand[];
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
  readonly description: string;
  /** Set when checking is on. */
  readonly accesses: Handle<'accesses'> | undefined;

  /** The launches' kernels must be loaded. */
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
        module: context.modules.get(launch.custom),
        inputs: launch.inputs.map(toNative),
        output: toNative(launch.output),
      })),
    );
    this.buffers = buffers;
    this.description = `the graph that ends in '${launches.at(-1)?.output.label ?? ''}'`;
    this.accesses =
      context.sanitizer &&
      prepareAccesses(
        context.sanitizer.session,
        launches.map(({ kernel, reads, writes }) => ({
          op: kernel,
          reads: reads.map(footprintOf),
          writes: writes.map(footprintOf),
        })),
      );
  }
}
