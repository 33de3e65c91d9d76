import type { Handle } from '../addon.js';
import { type Footprint, prepareAccesses, type TrackedBuffer } from '../sanitize/tracked.js';
import type { KernelCall, Location, OperandLayout } from './adapter.js';
import type { DeviceBuffer } from './buffer.js';
import type { Context } from './context.js';
import { elementSize } from './elements.js';

/** A tensor with an address. */
export interface Operand extends OperandLayout {
  buffer: DeviceBuffer;
  offset: number;
  label: string;
  /** The kernel picks its rows through indices. */
  indexed: boolean;
}

export interface Launch extends KernelCall<Operand> {
  /** What the checker is told. */
  reads: readonly Operand[];
  writes: readonly Operand[];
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
  readonly prepared: unknown;
  readonly buffers: readonly DeviceBuffer[];
  readonly description: string;
  /** The checker's accesses are prepared only when checking is on. */
  readonly accesses: Handle<'accesses'> | undefined;

  /** The launches' kernels must be loaded. */
  constructor(context: Context, launches: readonly Launch[]) {
    const buffers = new Set<DeviceBuffer>();
    const located = (operand: Operand): OperandLayout & Location => {
      const { buffer, offset, type, shape, strides } = operand;
      const { memory } = buffer.locate(context, offset, 0);
      buffers.add(buffer);
      return { memory, offset, type, shape, strides };
    };
    this.prepared = context.adapter.prepare(
      launches.map(({ kernel, custom, params, items, inputs, output }) => ({
        kernel,
        custom,
        params,
        items,
        inputs: inputs.map(located),
        output: located(output),
      })),
    );
    this.buffers = [...buffers];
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
