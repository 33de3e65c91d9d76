import { addon, type Handle } from '../../addon.js';
import { UsageError } from '../../errors.js';
import type { Report } from '../report.js';
import { Batch } from './batch.js';
import { parseEvent, UnfinishedLine } from './events.js';
import { type Lines, linesOf, TraceError, type TraceSource } from './lines.js';
import { Names } from './names.js';

/** After this many distinct findings the verdict is known, and more would only take memory. */
export const mostFindings = 10_000;

export interface TraceOutcome {
  /** A header does not count as an event. */
  events: number;
  /** Whether any of them is an access on a stream. Without one, no two accesses can race. */
  hasStreamWork: boolean;
  /** The number of a last line that was cut off. */
  cutAt?: number;
  /** Reading stopped at `mostFindings`, or at a limit on the findings' size or cost. */
  isFull: boolean;
}

class TraceReader {
  readonly outcome: TraceOutcome = { events: 0, hasStreamWork: false, isFull: false };
  readonly #batch = new Batch();
  #version = 1;
  readonly #names = new Names(this.#batch);
  readonly #replay: Handle<'replay'>;
  readonly #name: string;

  constructor(replay: Handle<'replay'>, name: string) {
    this.#replay = replay;
    this.#name = name;
    addon().startTrace(replay, name);
  }

  read({ first, texts, unterminated }: Lines): void {
    let failure: UsageError | undefined;
    try {
      for (let i = 0; i < texts.length; i++) this.#readLine(first + i, texts[i] as string);
    } catch (error) {
      if (!(error instanceof UsageError)) throw error;
      failure = error;
    }
    // The lines before a bad one are still checked.
    try {
      this.outcome.isFull = this.#batch.play(this.#replay, mostFindings);
    } catch (error) {
      const { line, message } = error as UsageError & { line?: number };
      throw line ? new TraceError(this.#name, line, message) : error;
    }
    if (failure instanceof UnfinishedLine && unterminated) this.outcome.cutAt = first;
    else if (failure) throw new TraceError(this.#name, this.#batch.line, failure.message);
  }

  #readLine(line: number, text: string): void {
    this.#batch.line = line;
    const event = parseEvent(text, this.#version);
    if (!event) return;
    if (event.op === 'header') {
      this.#version = event.version;
      if (this.outcome.events === 0) return;
      throw new UsageError('a header must come first; give each trace as a file of its own');
    }
    this.#names.pass(event);
    this.outcome.events += 1;
    this.outcome.hasStreamWork ||= event.op === 'access' && event.actor.on !== 'host';
  }
}

/** Checks traces, each on its own, and merges their findings. */
export class TraceChecker {
  readonly #replay: Handle<'replay'>;

  /** `suppressions` is a file, or empty. */
  constructor(suppressions: string) {
    this.#replay = addon().createReplay(suppressions);
  }

  /** Throws `FileError` at bad input. The findings up to there are kept. */
  async check(source: TraceSource): Promise<TraceOutcome> {
    const reader = new TraceReader(this.#replay, source.name);
    for await (const lines of linesOf(source)) {
      reader.read(lines);
      if (reader.outcome.isFull) break;
    }
    return reader.outcome;
  }

  /** The report, and each finding's text for standard error. */
  result(): { report: Report; texts: string[] } {
    return JSON.parse(addon().replayResult(this.#replay));
  }
}
