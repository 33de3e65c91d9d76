import { createHash } from 'node:crypto';
import { counted, printable } from '../../text.js';
import { callerOf, describeGroup, goneLines, leadersOf, partingOf, shortFrame } from '../groups.js';
import {
  type Finding,
  type FindingSide,
  type Group,
  type Report,
  suppressionLines,
} from '../report.js';
import { around, type Excerpt, readExcerpt } from '../trace/excerpts.js';
import type { TraceSource } from '../trace/lines.js';
import { html, Markup } from './markup.js';
import { script, style } from './page-assets.js';
import { drawTimeline } from './timeline.js';

const mostTimelines = 100;

const linesOf = ({ earlier, later }: Finding): number[] => [earlier.line ?? 0, later.line ?? 0];

function picture(excerpt: Excerpt, finding?: Finding): Markup {
  return html`<div class="picture"><div class="scroll">${drawTimeline(excerpt, finding)}</div>
    <pre class="details" aria-live="polite">Click an event for its details.</pre></div>`;
}

function sideOf(side: FindingSide, described: string): Markup {
  const { call, stack, after } = side;
  const frames = (list: string[]): string[] => list.map((frame, i) => `#${i} ${frame}`);
  const lines = after
    ? [`after ${after.call}`, ...frames(after.stack), `and before ${call}`, ...frames(stack)]
    : frames(stack);
  const text = `${described}${call && !after ? `, in ${printable(call)}` : ''}`;
  if (lines.length === 0) return html`${text}`;
  const caller = callerOf(side);
  return html`<details><summary>${text}${caller && html`<br><code>${printable(shortFrame(caller))}</code>`}</summary><pre>${lines.map(printable).join('\n')}</pre></details>`;
}

function sectionOf(
  [group, finding]: [Group, Finding],
  position: number,
  excerpt: Excerpt | undefined,
): Markup {
  const { headline, later, earlier, order, fix, approximate } = finding.sentences;
  const parting = partingOf(finding);
  const window = excerpt && around(excerpt, linesOf(finding));
  return html`<section id="finding-${position + 1}"><h2>${headline}</h2><dl>
    <dt>Later</dt><dd>${sideOf(finding.later, later)}</dd>
    <dt>Earlier</dt><dd>${sideOf(finding.earlier, earlier)}</dd>
    ${parting && html`<dt>Cause</dt><dd>${printable(parting)}</dd>`}
    <dt>Group</dt><dd>${printable(describeGroup(group))}</dd>
    ${order && html`<dt>Order</dt><dd>${order}</dd>`}
    <dt>Fix</dt><dd>${fix}</dd>
    ${approximate && html`<dt>Approximate</dt><dd>${approximate}</dd>`}
    </dl>${window?.entries.length ? picture(window, finding) : html`<p class="note">No timeline is drawn for this finding.</p>`}</section>`;
}

function documentOf(title: string, body: Markup): string {
  const hashOf = (text: string): string =>
    `'sha256-${createHash('sha256').update(text).digest('base64')}'`;
  const policy = `default-src 'none'; style-src ${hashOf(style)}; script-src ${hashOf(script)}`;
  const markers = ['wait', 'racing', 'missing'].map(
    (
      id,
    ) => html`<marker id="${id}" viewBox="0 0 10 10" refX="10" refY="5" markerWidth="10" markerHeight="10"
      markerUnits="userSpaceOnUse" orient="auto"><path d="M0 0 10 5 0 10z"/></marker>`,
  );
  return html`<!doctype html>
<html lang="en"><head><meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy" content="${policy}">
<title>${title}</title><style>${new Markup(style)}</style></head>
<body><svg class="markers" aria-hidden="true">${markers}</svg><h1>${title}</h1>
${body}
<script>${new Markup(script)}</script></body></html>
`.text;
}

/**
 * One self-contained page. It reads again the `traces` that findings name, and with no finding shows
 * the start of the first. `problems` says why the check was not complete, if it was not.
 */
export async function toHtml(
  report: Report,
  traces: readonly TraceSource[],
  problems: readonly string[],
): Promise<string> {
  const { stats } = report;
  const leaders = leadersOf(report);
  const findings = leaders.map(([, leader]) => leader);
  const drawn = findings.slice(0, mostTimelines);
  const excerpts = new Map<string | undefined, Excerpt>();
  for (const source of traces) {
    const anchors = drawn.filter(({ trace }) => trace === source.name).flatMap(linesOf);
    const isWanted = anchors.length > 0 || (findings.length === 0 && excerpts.size === 0);
    if (isWanted) excerpts.set(source.name, await readExcerpt(source, new Set(anchors)));
  }

  const notes = [
    `${counted(stats.submits, 'submit')}, ${counted(stats.waits, 'wait')}`,
    ...suppressionLines(report),
    ...goneLines(report).map(printable),
  ];
  if (findings.length > drawn.length)
    notes.push(`Only the first ${mostTimelines} groups have a timeline.`);
  const contents = findings.map(
    ({ sentences }, i) =>
      html`<li><a href="#finding-${i + 1}">${sentences.headline}</a>: after the ${sentences.earlier}</li>`,
  );
  const [start] = excerpts.values();
  const isIncomplete = problems.length > 0 && findings.length === 0;
  const grouped =
    findings.length < report.findings.length ? ` in ${counted(findings.length, 'group')}` : '';
  return documentOf(
    `hostfence: ${isIncomplete ? 'the check is not complete' : `${counted(report.findings.length, 'finding')}${grouped}`}`,
    html`${problems.map((problem) => html`<p class="problem">${printable(problem)}</p>`)}
      ${notes.map((note) => html`<p class="note">${note}</p>`)}
      ${findings.length > 1 && html`<ol>${contents}</ol>`}
      ${leaders.map((leader, i) => sectionOf(leader, i, i < drawn.length ? excerpts.get(leader[1].trace) : undefined))}
      ${findings.length === 0 && start && start.total > 0 && html`<section>${picture(start)}</section>`}`,
  );
}
