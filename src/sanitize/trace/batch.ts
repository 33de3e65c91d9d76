import { addon, type Handle } from '../../addon.js';
import { Packet } from '../../packet.js';
import { type CheckedRange, putRange } from '../packed-range.js';
import { type GuardKind, guardKinds } from '../report.js';
import type { AccessNotes, TraceCall, TraceRange } from './events.js';

/** native/addon/replay_glue.cpp reads what this file writes, and has the same codes. */
const codes = {
  alloc: 0,
  forget: 1,
  stream: 2,
  access: 3,
  free: 4,
  record: 5,
  wait: 6,
  sync: 7,
  syncAll: 8,
};

/**
 * Events on their way to the checker. Each is its code, its line and its fields, all as numbers. The
 * checker numbers buffers and streams from 1, in the order of their arrival; the host is 0.
 */
export class Batch {
  line = 0;
  // Names and calls last for one batch, so that a trace of distinct names takes no extra memory.
  #packet = new Packet();
  #callNumbers = new Map<string, number>();
  /** A name, then frames. The first has neither. */
  #calls: string[][] = [['']];

  alloc(size: number, name: string): void {
    this.#start(codes.alloc).#put(size).#text(name);
  }

  forget(buffer: number): void {
    this.#start(codes.forget).#put(buffer);
  }

  stream(name: string): void {
    this.#start(codes.stream).#text(name);
  }

  /** `range` must follow for each. */
  access(on: number, notes: AccessNotes, ranges: number): void {
    this.#start(codes.access).#notes(notes).#put(on).#put(ranges);
  }

  range(buffer: number, range: TraceRange): void {
    this.#buffer(buffer, range.guard);
    putRange(this.#packet, range as CheckedRange);
    this.#put(Number(range.tensor !== ''));
    if (range.tensor) this.#text(range.tensor);
  }

  free(on: number, buffer: number, guard: GuardKind, notes: AccessNotes): void {
    this.#start(codes.free).#put(on).#notes(notes).#buffer(buffer, guard);
  }

  order(op: 'record' | 'wait', on: number, event: string): void {
    this.#start(codes[op]).#put(on).#text(event);
  }

  sync(stream: number | undefined): void {
    if (stream === undefined) this.#start(codes.syncAll);
    else this.#start(codes.sync).#put(stream);
  }

  /** Checks and empties it. Returns whether it stopped at a limit, such as `mostFindings`. */
  play(replay: Handle<'replay'>, mostFindings: number): boolean {
    const [events, calls] = [this.#packet.contents, this.#calls];
    this.#packet = new Packet();
    this.#callNumbers = new Map();
    this.#calls = [['']];
    return addon().playBatch(replay, events, calls, mostFindings);
  }

  #put(word: number): this {
    this.#packet.put(word);
    return this;
  }

  #start(code: number): this {
    return this.#put(code).#put(this.line);
  }

  #text(text: string): this {
    this.#packet.item(text);
    return this;
  }

  #buffer(buffer: number, guard: GuardKind): this {
    return this.#put(buffer).#put(guardKinds.indexOf(guard));
  }

  #call(given: TraceCall | undefined): this {
    if (!given || (given.call === '' && given.stack.length === 0)) return this.#put(0);
    const lines = [given.call, ...given.stack];
    const key = JSON.stringify(lines);
    const number = this.#callNumbers.get(key) ?? this.#calls.push(lines) - 1;
    this.#callNumbers.set(key, number);
    return this.#put(number);
  }

  #notes(notes: AccessNotes): this {
    this.#call(notes).#call(notes.after);
    return this.#put(Number(notes.refused)).#put(Number(notes.raw));
  }
}
