import type { Packet } from '../packet.js';
import type { KernelCall, Location, OperandLayout } from './adapter.js';
import { elementTypes } from './elements.js';

/** A launch with two inputs and a parameter takes this many. */
export const usualLaunchWords = 39;

/** Writes a launch as `readLaunch` in native/addon/launch_glue.cpp reads it. */
export function putLaunch<Memory>(
  packet: Packet,
  { kernel, items, params, output, inputs }: KernelCall<OperandLayout & Location<Memory>>,
  nativeOf: (memory: Memory) => unknown,
): void {
  packet.item(kernel).put(items).put(params.length);
  for (const param of params) packet.put(param);
  packet.put(inputs.length);
  for (let i = -1; i < inputs.length; i++) {
    const { type, shape, strides, memory, offset } = i < 0 ? output : (inputs[i] as typeof output);
    packet.put(elementTypes.indexOf(type));
    for (let axis = 0; axis < 4; axis++)
      packet.put(strides[axis] as number).put(shape[axis] as number);
    packet.item(nativeOf(memory)).put(offset);
  }
}
