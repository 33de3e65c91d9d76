import { elementSize } from '../../device/elements.js';
import type { Fence } from '../../device/fence.js';
import { type LocatedCall, Program } from '../../device/program.js';
import type { Span } from '../../numbers.js';
import type { Access, Footprint, TrackedBuffer } from '../../sanitize/tracked.js';
import type { Backend } from '../backend.js';
import { type ByteLayout, layoutInBytes } from '../form.js';
import type { Operand as GraphOperand } from '../graph.js';
import { kernelCallOf } from '../kernel-call.js';
import { isEmpty } from '../layout.js';
import { copyBetween, type Job } from '../memory/fenced-buffer.js';
import type { Home } from '../memory/storage.js';
import { type Touch, withSpan } from '../memory/touch.js';
import type { Tensor } from '../tensor.js';
import type { Copy, Node, Split, Value } from './splits.js';

/** A job keeps enough programs for a few rings that turn at different rates. */
const programsKept = 16;

/** One submit of a plan. It queues its work on the slots that are current. */
export type PlannedJob = Job<Home>;

/** `withSpan` never changes an empty list, so all can share this one. */
const noSpans: Span[] = [];

/** The bytes that one job touches, in each home. */
class Uses {
  readonly list: { home: Home; touch: Record<keyof Touch, Span[]> }[] = [];
  readonly #touches = new Map<Home, Record<keyof Touch, Span[]>>();

  /** `span` is of the value's root. */
  add(mode: keyof Touch, value: Value, span: Span): void {
    const { home } = value;
    let touch = this.#touches.get(home);
    if (!touch) {
      touch = { reads: noSpans, writes: noSpans };
      this.#touches.set(home, touch);
      this.list.push({ home, touch });
    }
    const shift = value.offset - value.begin;
    const begin = span.begin + shift;
    const end = span.end + shift;
    if (mode === 'reads') touch.reads = withSpan(touch.reads, begin, end);
    else touch.writes = withSpan(touch.writes, begin, end);
  }
}

export function copyJob({ by, from, to }: Copy): PlannedJob {
  const source = { memory: from.home, offset: from.offset + to.begin - from.begin };
  return copyBetween(by, source, { memory: to.home, offset: to.offset }, to.end - to.begin);
}

/** How reports name a tensor. */
export function labelOf({ name, root }: Tensor): string {
  return name.startsWith(root.name) ? name : `${name} (view of ${root.name})`;
}

/** The offset in its buffer of a part of the value's root. */
const offsetOf = ({ offset, begin }: Value, layout: ByteLayout): number =>
  offset - begin + layout.offset;

function callOf({ result, inputs, output }: Node): LocatedCall {
  return kernelCallOf(result, (_, layout, position) => {
    const value = position < 0 ? output : (inputs[position] as Value);
    const { type, shape, strides } = layout;
    const memory = value.home.current.buffer.requireLive();
    return { type, shape, strides, memory, offset: offsetOf(value, layout) };
  });
}

/** What the checker is told of an op. */
function accessOf({ result, inputs, output }: Node): Access {
  const { operation } = result;
  const { kernel, indexed, reads = operation.inputs, writes } = operation;
  const footprintOf = (tensor: Tensor, layout = tensor.form.inBytes): Footprint => {
    const value = tensor === result ? output : inputs.find(({ root }) => root === tensor.root);
    return {
      buffer: value?.home.current.buffer.tracked as TrackedBuffer,
      offset: offsetOf(value as Value, layout),
      size: elementSize(layout.type),
      strides: layout.shape.map((count, axis) => ({ count, stride: layout.strides[axis] ?? 0 })),
      approximate:
        indexed === 'all' ||
        (indexed === 'result' && tensor === result) ||
        (indexed === 'first input' && tensor === operation.inputs[0]),
      label: labelOf(tensor),
    };
  };
  const written = writes?.map((part) => layoutInBytes(result.type, part)) ?? [result.form.inBytes];
  return {
    op: kernel,
    reads: reads.map((part) => footprintOf(part)),
    writes: written.map((part) => footprintOf(result, part)),
  };
}

function programOf(backend: Backend, nodes: readonly Node[], homes: readonly Home[]): Program {
  const working = nodes.filter(hasWork);
  const last = working.at(-1)?.result;
  return new Program(backend.device, {
    description: `the graph that ends in '${last ? labelOf(last) : ''}'`,
    buffers: homes.map(({ current }) => current.buffer),
    calls: working.map(callOf),
    listAccesses: () => working.map(accessOf),
  });
}

/** A GPU refuses a launch of no threads, and no kernel has to expect an empty result. */
export function hasWork({ result }: Node): boolean {
  return !isEmpty(result.layout) && result.operation.items !== 0;
}

export function launchJob({ backend, nodes }: Split): PlannedJob {
  const uses = new Uses();
  for (const { result, operands, inputs, output } of nodes) {
    for (let i = 0; i < inputs.length; i++)
      uses.add('reads', inputs[i] as Value, (operands[i] as GraphOperand).tensor.span);
    uses.add('writes', output, result.span);
  }
  const homes = uses.list.map(({ home }) => home);
  const moving = homes.filter((home) => home.canMove);
  const programs = new Map<string, Program>();
  return {
    backend,
    uses: uses.list,
    queue(): Fence {
      // The key names every buffer that can move, so that no program replays an old slot.
      const key = moving.map(({ current }) => current.buffer.serial).join();
      let program = programs.get(key);
      if (!program) {
        if (programs.size === programsKept) programs.clear();
        program = programOf(backend, nodes, homes);
        programs.set(key, program);
      }
      return backend.stream.launch(program);
    },
  };
}
