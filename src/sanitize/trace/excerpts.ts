import { UsageError } from '../../errors.js';
import { parseEvent, type TraceEvent } from './events.js';
import { linesOf, TraceError, type TraceSource } from './lines.js';

/** How many events are kept on each side of a line of interest. */
const reach = 6;

/** One step can be in each of a page's timelines, and one label on each of its ranges. */
const [longestText, mostFrames] = [500, 100];

const clipped = (text: string): string =>
  text.length > longestText ? `${text.slice(0, longestText)}…` : text;

function clipTexts(step: Step): Step {
  const { event } = step;
  step.laneName = clipped(step.laneName);
  if (event.op === 'free') event.buffer = clipped(event.buffer);
  if (event.op === 'access') {
    event.label = clipped(event.label);
    for (const range of event.ranges)
      for (const key of ['buffer', 'label', 'by'] as const) range[key] = clipped(range[key]);
  }
  if ('touch' in event) {
    event.touch.call = clipped(event.touch.call);
    event.touch.stack = event.touch.stack.slice(0, mostFrames).map(clipped);
  }
  return step;
}

/** An event that has a place on a timeline. */
export interface Step {
  line: number;
  /** Its number among the trace's steps, by which a gap is measured. */
  index: number;
  /** Tells lanes apart, and is `host` for the host's. */
  lane: string;
  laneName: string;
  event: Exclude<TraceEvent, { op: 'header' | 'alloc' }>;
  /** For an access on a stream: which of its submits it is, from 1. */
  submit?: number;
  /** For a wait: the record that it binds to, if that is kept too. */
  record?: Step;
}

/** Steps in the order of the trace. */
export interface Excerpt {
  steps: Step[];
  /** How many the whole trace has. */
  total: number;
}

class Collector {
  readonly #anchors: ReadonlySet<number>;
  readonly #bufferNames = new Map<string, string>();
  readonly #submits = new Map<string, number>();
  /** Only records that are kept, or may yet be. */
  readonly #records = new Map<string, Step>();
  readonly #recent: Step[] = [];
  readonly excerpt: Excerpt = { steps: [], total: 0 };
  #toKeep: number;

  constructor(anchors: ReadonlySet<number>) {
    this.#anchors = anchors;
    this.#toKeep = anchors.size === 0 ? 5 * reach : 0;
  }

  add(line: number, event: TraceEvent): void {
    if (event.op === 'header') return;
    if (event.op === 'alloc') {
      if (event.name === event.buffer) this.#bufferNames.delete(event.buffer);
      else this.#bufferNames.set(event.buffer, event.name);
      return;
    }
    const step = this.#stepOf(line, event);
    this.#recent.push(step);
    if (this.#anchors.has(line)) this.#toKeep = Math.max(this.#toKeep, reach + 1);
    if (this.#toKeep > 0) {
      this.#toKeep -= 1;
      this.excerpt.steps.push(...this.#recent.splice(0).map(clipTexts));
    } else if (this.#recent.length > reach) {
      const { event: old } = this.#recent[0] as Step;
      const dropped = this.#recent.shift();
      if (old.op === 'record' && this.#records.get(old.event) === dropped)
        this.#records.delete(old.event);
    }
  }

  #stepOf(line: number, event: Step['event']): Step {
    const { on = 'host', onName = on } = 'lane' in event ? event.lane : {};
    const step: Step = { line, index: this.excerpt.total++, lane: on, laneName: onName, event };
    const named = event.op === 'access' ? event.ranges : event.op === 'free' ? [event] : [];
    for (const part of named) part.buffer = this.#bufferNames.get(part.buffer) ?? part.buffer;
    if (event.op === 'record') this.#records.set(event.event, step);
    if (event.op === 'wait') step.record = this.#records.get(event.event);
    if (event.op === 'access' && on !== 'host') {
      step.submit = (this.#submits.get(on) ?? 0) + 1;
      if (!event.touch.refused) this.#submits.set(on, step.submit);
    }
    return step;
  }
}

/**
 * The steps around each of the `anchors`, which are lines, or with none the trace's first steps. It
 * ends quietly at bad input, which checking has reported.
 */
export async function readExcerpt(
  source: TraceSource,
  anchors: ReadonlySet<number>,
): Promise<Excerpt> {
  const collector = new Collector(anchors);
  try {
    for await (const { first, texts } of linesOf(source)) {
      for (const [i, text] of texts.entries()) {
        const event = parseEvent(text);
        if (event) collector.add(first + i, event);
      }
    }
  } catch (error) {
    if (!(error instanceof UsageError || error instanceof TraceError)) throw error;
  }
  return collector.excerpt;
}

/** The part of an excerpt around some of its anchors. */
export function around({ steps, total }: Excerpt, lines: readonly (number | undefined)[]): Excerpt {
  const centres = steps.filter(({ line }) => lines.includes(line));
  const isNear = (step: Step): boolean =>
    centres.some(({ index }) => Math.abs(step.index - index) <= reach);
  return { steps: steps.filter(isNear), total };
}
