// Version 1 of the trace format, which docs/traces.md describes: from one line to one event.
import { UsageError } from '../../errors.js';
import { mustBe, requireChoice, requireCount, requireString, show } from '../../validate.js';
import type { CheckedRange } from '../packed-range.js';
import { type GuardKind, guardKinds } from '../report.js';
import { type Fields, requireSpelling } from './misspellings.js';
import { withTracebackTidied } from './traceback.js';

const mostPieces = 2 ** 32;
const mostStrides = 4;
const mostFrames = 1000;
/** JSON.parse takes any depth, at a cost in memory. An event has five levels. */
const deepestNesting = 1000;

export interface TraceCall {
  call: string;
  stack: readonly string[];
}

export interface TraceRange extends Omit<CheckedRange, 'size'> {
  buffer: string;
  /** The size of one piece. Unset, it is the rest of the buffer. */
  size: number | undefined;
  /** The tensor's type and shape in words, or empty. */
  tensor: string;
  guard: GuardKind;
}

/** How an access or a free was made. */
export interface AccessNotes extends TraceCall {
  refused: boolean;
  raw: boolean;
  after: TraceCall | undefined;
}

/** An actor is the host, or a stream. */
export interface TraceActor {
  on: string;
  onName: string | undefined;
}

export type TraceEvent =
  | { op: 'header'; version: number }
  | { op: 'alloc'; buffer: string; size: number; name: string }
  | { op: 'access'; actor: TraceActor; ranges: TraceRange[]; label: string; notes: AccessNotes }
  | { op: 'free'; actor: TraceActor; buffer: string; guard: GuardKind; notes: AccessNotes }
  | { op: 'record' | 'wait'; actor: TraceActor; event: string }
  | { op: 'sync'; stream: string | undefined };

/** A line that stops before its JSON does. */
export class UnfinishedLine extends UsageError {}

const none: readonly never[] = [];

function objectOf(what: string, value: unknown): Fields {
  if (typeof value !== 'object' || value === null || Array.isArray(value))
    throw mustBe(what, 'a JSON object', value);
  return value as Fields;
}

function fieldsOf(what: string, value: unknown, kind = ''): Fields {
  const fields = objectOf(what, value);
  requireSpelling(kind, fields);
  return fields;
}

// Throughout, null counts as absent: it is what most languages write for that.

function nameAt(fields: Fields, key: string): string {
  const value = fields[key];
  if (typeof value === 'string') return value;
  if (value == null) throw new UsageError(`"${key}" is missing`);
  // Past 2^53, two handles could round to one number.
  if (Number.isSafeInteger(value)) return String(value);
  throw mustBe(`"${key}"`, 'a string or a whole number below 2^53', value);
}

function textAt(fields: Fields, key: string, fallback: string): string {
  return fields[key] == null ? fallback : nameAt(fields, key);
}

function countAt(fields: Fields, key: string): number {
  const value = fields[key] as number;
  if (Number.isSafeInteger(value) && value >= 0) return value;
  if (value == null) throw new UsageError(`"${key}" is missing`);
  if (value > Number.MAX_SAFE_INTEGER) throw new UsageError(`"${key}" must be below 2^53`);
  return requireCount(`"${key}"`, value);
}

function flagAt(fields: Fields, key: string): boolean {
  return fields[key] != null && requireChoice(`"${key}"`, fields[key] as boolean, [true, false]);
}

function listAt(fields: Fields, key: string): readonly unknown[] {
  const value = fields[key] ?? none;
  if (Array.isArray(value)) return value;
  throw mustBe(`"${key}"`, 'a list', value);
}

function guardOf({ guard }: Fields): GuardKind {
  return guard == null ? 'none' : requireChoice('"guard"', guard as GuardKind, guardKinds);
}

function actorNameAt(fields: Fields, key: string): string {
  const name = nameAt(fields, key);
  return name.length === 4 && name.toLowerCase() === 'host' ? 'host' : name;
}

function actorOf(fields: Fields): TraceActor {
  const onName = fields.onName == null ? undefined : nameAt(fields, 'onName');
  return { on: actorNameAt(fields, 'on'), onName };
}

function callOf(fields: Fields): TraceCall {
  const given = listAt(fields, 'stack') as string[];
  for (const frame of given) requireString('a frame of "stack"', frame);
  const stack = withTracebackTidied(given);
  const kept = stack.length > mostFrames ? stack.slice(0, mostFrames) : stack;
  return { call: textAt(fields, 'call', ''), stack: kept };
}

function notesOf(fields: Fields): AccessNotes {
  const { call, stack } = callOf(fields);
  const after = fields.after == null ? undefined : callOf(fieldsOf('"after"', fields.after));
  return { call, stack, refused: flagAt(fields, 'refused'), raw: flagAt(fields, 'raw'), after };
}

function stridesOf(range: Fields): TraceRange['strides'] {
  const hasOwn = range.stride != null || range.count != null;
  if (!hasOwn && range.strides == null) return none;
  const strides = [...(hasOwn ? [range] : []), ...listAt(range, 'strides')].map((dimension) => {
    const fields = fieldsOf('a stride', dimension);
    return { stride: countAt(fields, 'stride'), count: countAt(fields, 'count') };
  });
  if (strides.length > mostStrides) throw new UsageError(`a range has over ${mostStrides} strides`);
  if (strides.reduce((pieces, { count }) => pieces * count, 1) > mostPieces) {
    throw new UsageError(`a range has over ${mostPieces} pieces`);
  }
  return strides;
}

function rangeOf(value: unknown, write: boolean, label: string, by: string): TraceRange {
  const range = fieldsOf('a range', value, 'range');
  const strides = stridesOf(range);
  return {
    buffer: nameAt(range, 'buffer'),
    write,
    offset: range.offset == null ? 0 : countAt(range, 'offset'),
    size: range.size == null && strides.length === 0 ? undefined : countAt(range, 'size'),
    strides,
    approximate: flagAt(range, 'approximate'),
    label: textAt(range, 'label', label),
    by: textAt(range, 'by', by),
    tensor: typeof range.tensor === 'string' ? range.tensor : '',
    guard: guardOf(range),
  };
}

function rangesOf(fields: Fields, label: string): TraceRange[] {
  const by = textAt(fields, 'by', '');
  const ranges: TraceRange[] = [];
  for (const read of listAt(fields, 'reads')) ranges.push(rangeOf(read, false, label, by));
  const reads = ranges.length;
  for (const write of listAt(fields, 'writes')) ranges.push(rangeOf(write, true, label, by));
  if (fields.order == null) return ranges;

  const order = nameAt(fields, 'order');
  if (order.length !== ranges.length || order.replaceAll('w', '') !== 'r'.repeat(reads)) {
    throw new UsageError('"order" must have an r for each read and a w for each write');
  }
  let [nextRead, nextWrite] = [0, reads];
  return Array.from(order, (mode) => ranges[mode === 'r' ? nextRead++ : nextWrite++] as TraceRange);
}

function syncedStream(fields: Fields): string | undefined {
  if (fields.stream != null) return actorNameAt(fields, 'stream');
  // A sync with only "on" would be taken for a wait on every stream, and hide races.
  if (fields.on != null && actorNameAt(fields, 'on') !== 'host') {
    throw new UsageError('a sync names its stream in "stream", not in "on"');
  }
  return undefined;
}

function requireShallow(line: string): void {
  let [depth, inString] = [0, false];
  for (let i = 0; i < line.length; i++) {
    const letter = line[i];
    if (letter === '"') inString = !inString;
    else if (inString) i += Number(letter === '\\');
    else if (letter === ']' || letter === '}') depth -= 1;
    else if ((letter === '[' || letter === '{') && ++depth > deepestNesting) {
      throw new UsageError(`the line is nested over ${deepestNesting} levels deep`);
    }
  }
}

function parseJson(line: string): unknown {
  if (line.length > deepestNesting) requireShallow(line);
  try {
    return JSON.parse(line);
  } catch (error) {
    const { message } = error as SyntaxError;
    const position = /end of JSON/.test(message) ? Infinity : /position (\d+)/.exec(message)?.[1];
    const stopsShort = /^\s*\{/.test(line) && Number(position) >= line.length;
    const cause = `expected one JSON object on each line (${message})`;
    throw stopsShort ? new UnfinishedLine(cause) : new UsageError(cause);
  }
}

/** A blank line has no event. A bad one throws `UsageError` with the cause. */
export function parseEvent(line: string, version: number): TraceEvent | undefined {
  if (line[0] !== '{' && line.trim() === '') return undefined;
  const fields = objectOf('an event', parseJson(line));
  const op = textAt(fields, 'op', '').toLowerCase();
  requireSpelling(op, fields);
  switch (op) {
    case 'access': {
      const label = textAt(fields, 'label', '');
      const ranges = rangesOf(fields, label);
      return { op, actor: actorOf(fields), ranges, label, notes: notesOf(fields) };
    }
    case 'record':
    case 'wait':
      return { op, actor: actorOf(fields), event: nameAt(fields, 'event') };
    case 'sync':
      return { op, stream: syncedStream(fields) };
    case 'alloc': {
      const buffer = nameAt(fields, 'buffer');
      return { op, buffer, size: countAt(fields, 'size'), name: textAt(fields, 'name', buffer) };
    }
    case 'free':
      return {
        op,
        // Version 1 has the host make every free, and ignores an `on` there.
        actor:
          version > 1 && fields.on != null ? actorOf(fields) : { on: 'host', onName: undefined },
        buffer: nameAt(fields, 'buffer'),
        guard: guardOf(fields),
        notes: notesOf(fields),
      };
    case 'header': {
      const stated = countAt(fields, 'version');
      if (stated === 1 || stated === 2) return { op, version: stated };
      throw new UsageError(`this hostfence reads traces of versions 1 and 2, not ${stated}`);
    }
    default:
      throw new UsageError(
        `unknown op ${show(nameAt(fields, 'op'))}; the ops are header, alloc, access, record, wait, sync and free`,
      );
  }
}
