import type { Fence } from '../../device/fence.js';
import { type Launch, type Operand, Program } from '../../device/program.js';
import type { Span } from '../../numbers.js';
import type { Operand as GraphOperand } from '../graph.js';
import { kernelCallOf, layoutInBytes } from '../kernel-call.js';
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

/** The bytes that one job touches, in each home. */
class Uses {
  readonly list: { home: Home; touch: Record<keyof Touch, Span[]> }[] = [];
  readonly #touches = new Map<Home, Record<keyof Touch, Span[]>>();

  /** `span` is of the value's root. */
  add(mode: keyof Touch, value: Value, span: Span): void {
    const { home } = value;
    let touch = this.#touches.get(home);
    if (!touch) {
      touch = { reads: [], writes: [] };
      this.#touches.set(home, touch);
      this.list.push({ home, touch });
    }
    const shift = value.offset - value.begin;
    const [begin, end] = [span.begin + shift, span.end + shift];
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

function launchOf({ result, inputs, output }: Node): Launch {
  const { operation } = result;
  const { indexed, reads, writes } = operation;
  const operand = (tensor: Tensor, layout = layoutInBytes(tensor)): Operand => {
    const value = tensor === result ? output : inputs.find(({ root }) => root === tensor.root);
    const { home, offset, begin } = value as Value;
    return {
      type: layout.type,
      shape: layout.shape,
      strides: layout.strides,
      buffer: home.current.buffer,
      offset: offset - begin + layout.offset,
      label: labelOf(tensor),
      indexed:
        indexed === 'all' ||
        (indexed === 'result' && tensor === result) ||
        (indexed === 'first input' && tensor === operation.inputs[0]),
    };
  };
  const call = kernelCallOf(result, operand);
  return {
    kernel: call.kernel,
    custom: call.custom,
    params: call.params,
    items: call.items,
    inputs: call.inputs,
    output: call.output,
    reads: reads?.map((part) => operand(part)) ?? call.inputs,
    writes: writes?.map((part) => operand(result, layoutInBytes(result, part))) ?? [call.output],
  };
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
  const moving = uses.list.map(({ home }) => home).filter((home) => home.canMove);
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
        program = new Program(backend.device, nodes.filter(hasWork).map(launchOf));
        programs.set(key, program);
      }
      return backend.stream.launch(program);
    },
  };
}
