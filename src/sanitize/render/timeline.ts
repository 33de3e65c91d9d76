// An excerpt of a trace as a picture. Each lane is a column, and the host's calls run downwards.
import { counted, printable } from '../../text.js';
import { callerOf } from '../groups.js';
import type { Finding, FindingSide } from '../report.js';
import type { Entry, Excerpt } from '../trace/excerpts.js';
import { detailsOf, titleOf } from './entry-text.js';
import { parseFrame } from './frames.js';
import { html, type Markup } from './markup.js';

const [margin, laneWidth, boxWidth, rowHeight, boxHeight, top] = [64, 300, 220, 30, 22, 44];
const [longestTitle, longestSource] = [30, 40];

interface Box {
  lane: string;
  kind: 'access' | 'order' | 'racing' | 'missing';
  title: string;
  details: string;
  entry?: Entry;
}

/** A row of its own under a racing access, which says where in the source that is. */
interface Source {
  lane: string;
  source: string;
}

/** A number stands for that many entries that are left out. */
type Row = Box | Source | number;

function sourceOf(side: FindingSide): string | undefined {
  const { name, file, line } = parseFrame(callerOf(side) ?? '');
  return file ? `${file.replace(/.*[\\/]/, '')}:${line}` : name?.replace(/\(.*/, '');
}

function rowsOf({ entries, total }: Excerpt, finding: Finding | undefined): Row[] {
  const rows: Row[] = [];
  // Only a use after free has no wait that would mend it.
  const fix = finding?.earlier.submit && finding.sentences.fix;
  let next = 0;
  for (const entry of entries) {
    if (entry.index > next) rows.push(entry.index - next);
    next = entry.index + 1;
    const { lane, line, event } = entry;
    const side = [finding?.earlier, finding?.later].find((candidate) => candidate?.line === line);
    const isLater = side !== undefined && side === finding?.later;
    const missing = (title: string): void => {
      if (side && fix) rows.push({ lane, kind: 'missing', title, details: fix });
    };
    if (isLater) missing('missing wait');
    const isRaw = isLater && finding.raw;
    rows.push({
      lane,
      entry,
      kind: side ? 'racing' : 'notes' in event ? 'access' : 'order',
      title: !side
        ? titleOf(entry)
        : isRaw
          ? printable(`raw ${side.access}${finding.earlier.tensor ? ` ${side.label}` : ''}`)
          : printable(`${side.access} ${side.label || finding?.buffer}`),
      details: `${side ? `${isLater ? `Later: ${finding.sentences.later}` : `Earlier: ${finding?.sentences.earlier}`}\n\n` : ''}${detailsOf(entry)}`,
    });
    const source = side && sourceOf(side);
    if (source) rows.push({ lane, source: printable(source) });
    if (!isLater) missing('record an event here');
  }
  if (total > next) rows.push(total - next);
  return rows;
}

function shortened(text: string): string {
  const letters = [...text.slice(0, 2 * longestTitle + 1)];
  return letters.length > longestTitle ? `${letters.slice(0, longestTitle - 1).join('')}…` : text;
}

class Drawing {
  readonly #rows: Row[];
  readonly #boxes: Box[];
  /** The lanes' names, in order from the left. */
  readonly #lanes = new Map([['host', 'host']]);

  constructor(excerpt: Excerpt, finding: Finding | undefined) {
    this.#rows = rowsOf(excerpt, finding);
    this.#boxes = this.#rows.filter((row) => typeof row !== 'number' && 'kind' in row);
    for (const { lane, laneName } of excerpt.entries) this.#lanes.set(lane, laneName);
  }

  toMarkup(): Markup {
    const width = margin + this.#lanes.size * laneWidth;
    const height = top + this.#rows.length * rowHeight;
    return html`<svg class="timeline" width="${width}" height="${height}" role="group" aria-label="Timeline">
      <text class="line" x="${margin - 12}" y="20">line</text>
      ${[...this.#lanes].map(([lane, name]) => this.#lane(lane, name, height))}
      ${this.#rows.map((row, i) => typeof row === 'number' && this.#gap(row, i, width))}
      ${this.#rows.map((row, i) => typeof row !== 'number' && 'source' in row && this.#source(row, i))}
      ${this.#boxes.map((box) => this.#waits(box))}
      ${this.#joining('missing')}${this.#joining('racing')}
      ${this.#boxes.map((box) => this.#box(box))}
    </svg>`;
  }

  #x(lane: string): number {
    return margin + ([...this.#lanes.keys()].indexOf(lane) + 0.5) * laneWidth;
  }

  #y(row: number | Box): number {
    return top + ((typeof row === 'number' ? row : this.#rows.indexOf(row)) + 0.5) * rowHeight;
  }

  #lane(lane: string, name: string, height: number): Markup {
    const x = this.#x(lane);
    return html`<g class="lane"><line x1="${x}" x2="${x}" y1="30" y2="${height}"/>
      <text x="${x}" y="20">${shortened(printable(name))}</text></g>`;
  }

  #gap(entries: number, row: number, width: number): Markup {
    const y = this.#y(row);
    return html`<g class="gap"><rect x="0" y="${y - 10}" width="${width}" height="20"/>
      <text x="${width / 2}" y="${y}">${counted(entries, 'event')} not shown</text></g>`;
  }

  #source({ lane, source }: Source, row: number): Markup {
    const tail = source.length > longestSource ? `…${source.slice(1 - longestSource)}` : source;
    return html`<text class="source" x="${this.#x(lane)}" y="${this.#y(row) - 6}">${tail}</text>`;
  }

  #box(box: Box): Markup {
    const [x, y] = [this.#x(box.lane), this.#y(box)];
    return html`<text class="line" x="${margin - 12}" y="${y}">${box.entry?.line}</text>
      <g class="box ${box.kind}" tabindex="0" role="button" data-details="${box.details}">
      <rect x="${x - boxWidth / 2}" y="${y - boxHeight / 2}" width="${boxWidth}" height="${boxHeight}" rx="${box.kind === 'order' || box.kind === 'missing' ? 11 : 3}"/>
      <text x="${x}" y="${y}">${shortened(box.title)}</text></g>`;
  }

  /** An arrow runs from the side of one box, or from a bare lane, to the side of another. */
  #arrow(kind: string, from: Box | string, to: Box): Markup {
    const isBox = typeof from !== 'string';
    const [start, end] = [this.#x(isBox ? from.lane : from), this.#x(to.lane)];
    const leaving = Math.sign(end - start) || 1;
    const arriving = start === end ? leaving : -leaving;
    const [x1, x2] = [
      start + (isBox ? (leaving * boxWidth) / 2 : 0),
      end + (arriving * boxWidth) / 2,
    ];
    const [y1, y2] = [this.#y(isBox ? from : to), this.#y(to)];
    return html`<path class="arrow ${kind}" marker-end="url(#${kind})"
      d="M${x1} ${y1} C${x1 + 45 * leaving} ${y1} ${x2 + 45 * arriving} ${y2} ${x2} ${y2}"/>`;
  }

  #waits(box: Box): Markup[] {
    const { event, record } = box.entry ?? {};
    if (event?.op === 'sync') {
      const lanes = [...this.#lanes.keys()].filter(
        (lane) => lane !== 'host' && lane === (event.stream ?? lane),
      );
      return lanes.map((lane) => this.#arrow('wait', lane, box));
    }
    const recorded = record && this.#boxes.find(({ entry }) => entry === record);
    return recorded ? [this.#arrow('wait', recorded, box)] : [];
  }

  #joining(kind: Box['kind']): Markup | undefined {
    const [from, to] = this.#boxes.filter((box) => box.kind === kind);
    return from && to && this.#arrow(kind, from, to);
  }
}

export function drawTimeline(excerpt: Excerpt, finding?: Finding): Markup {
  return new Drawing(excerpt, finding).toMarkup();
}
