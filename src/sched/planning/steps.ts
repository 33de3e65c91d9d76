import { type Launch, type Operand, Program } from '../../device/program.js';
import type { Backend } from '../backend.js';
import { byteSpanOf, inBytes, kernelCallOf, type Span } from '../kernel-call.js';
import { Region } from '../memory/region.js';
import type { Home } from '../memory/storage.js';
import { type Touch, touchOf } from '../memory/touch.js';
import type { Tensor } from '../tensor.js';
import { isWeight } from './placement.js';
import type { Copy, Node, Split, Value } from './splits.js';

/** Enough for a few rings that turn at different rates. */
const programsKept = 16;

/** @internal One submit, with all the memory that it touches. */
export interface Step {
  readonly backend: Backend;
  readonly touches: ReadonlyMap<Home, Touch>;
  /** Queues it, on the slots that are current. */
  queue(): void;
}

/** Where some of a root's bytes are in the home of `value`. */
function spanIn(value: Value, { begin, end }: Span): Span {
  const shift = value.offset - value.begin;
  return { begin: begin + shift, end: end + shift };
}

function touchesOf(accesses: readonly (readonly [keyof Touch, Value, Span])[]): Map<Home, Touch> {
  const spans = new Map<Home, Record<keyof Touch, Span[]>>();
  for (const [mode, value, span] of accesses) {
    const inHome = spans.get(value.home) ?? { reads: [], writes: [] };
    inHome[mode].push(spanIn(value, span));
    spans.set(value.home, inHome);
  }
  return new Map([...spans].map(([home, touch]) => [home, touchOf(touch)]));
}

/** @internal */
export function copyStep({ by, from, to }: Copy): Step {
  const range = {
    fromOffset: spanIn(from, to).begin,
    toOffset: to.offset,
    size: to.end - to.begin,
  };
  return {
    backend: by,
    touches: touchesOf([
      ['reads', from, to],
      ['writes', to, to],
    ]),
    queue: () => by.stream.copy(from.home.current.buffer, to.home.current.buffer, range),
  };
}

function labelOf({ name, root }: Tensor): string {
  return name.startsWith(root.name) ? name : `${name} (view of ${root.name})`;
}

function launchOf({ result, inputs, output }: Node): Launch {
  const { operation } = result;
  const { indexed, reads, writes } = operation;
  const operand = (tensor: Tensor, layout = inBytes(tensor)): Operand => {
    const value = tensor === result ? output : inputs.find(({ root }) => root === tensor.root);
    const { home, offset, begin } = value as Value;
    return {
      ...layout,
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
    ...call,
    reads: reads?.map((part) => operand(part)) ?? call.inputs,
    writes: writes?.map((part) => operand(result, inBytes(result, part))) ?? [call.output],
  };
}

/** @internal */
export function launchStep({ backend, nodes }: Split): Step {
  const accesses = nodes.flatMap(({ result, inputs, output }) => [
    ...result.operation.inputs.map(
      (input, i) => ['reads', inputs[i] as Value, byteSpanOf(input)] as const,
    ),
    ['writes', output, byteSpanOf(result)] as const,
  ]);
  const isFixed = ({ root, home }: Value): boolean => isWeight(root) && !(home instanceof Region);
  const moving = [
    ...new Set(accesses.flatMap(([, value]) => (isFixed(value) ? [] : [value.home]))),
  ];
  const programs = new Map<string, Program>();
  return {
    backend,
    touches: touchesOf(accesses),
    queue(): void {
      // Keyed by every buffer that can move, so that no program replays an old slot.
      const key = moving.map(({ current }) => current.buffer.serial).join();
      let program = programs.get(key);
      if (!program) {
        if (programs.size === programsKept) programs.clear();
        program = new Program(backend.device.context, nodes.map(launchOf));
        programs.set(key, program);
      }
      backend.stream.launch(program);
    },
  };
}
