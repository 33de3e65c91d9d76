import { counted } from '../text.js';

/** @internal The order is that of the addon's numbers. */
export const guardKinds = ['none', 'compare', 'trap'] as const;

/** What watches host memory for raw accesses. */
export type GuardKind = 'trap' | 'compare' | 'none';

/** One of the two accesses of a finding. */
export interface FindingSide {
  /** `host`, or a stream's name. */
  on: string;
  access: 'read' | 'write' | 'free';
  /** The data, usually a tensor's name. */
  label: string;
  op?: string;
  /** For a tensor of ggml's in host memory or in a transfer: its type, shape and use, in words. */
  tensor?: string;
  /** The span of the whole access. */
  offset: number;
  size: number;
  /** The call that made the access. For a raw access with `after`, the first call that followed. */
  call?: string;
  stack: string[];
  /** The position in `stack` of the first frame that is no mere wrapper, unless that is 0. */
  caller?: number;
  /** The position of the line that the finding's group goes by, unless that is 0. */
  site?: number;
  /** The last call before a raw access that has no stack of its own. */
  after?: { call: string; stack: string[] };
  /** For a raw access to a scheduler's tensor: its name, and the latest `map` of it. */
  view?: { label: string; call: string; stack: string[] };
  /** On the earlier side: which submit of its stream it was, from 1. */
  submit?: number;
  /** On the later side: the last of those submits that it had waited for, or 0. */
  waitedFor?: number;
  /** The access's line in the finding's `trace`. */
  line?: number;
}

export interface Finding {
  kind:
    | 'write-after-read'
    | 'read-after-write'
    | 'write-after-write'
    | 'free-in-flight'
    | 'use-after-free';
  buffer: string;
  /** The span of the bytes that both sides touch. */
  offset: number;
  size: number;
  count: number;
  /** Findings with one cause have the same `group`. */
  group: string;
  /** It names the cause in a way that survives a rebuild and moved lines. */
  fingerprint: string;
  guard: GuardKind;
  /** A guard saw the later side; no call declared it. */
  raw: boolean;
  /** One side counts as its enclosing span, so the two may not really meet. */
  approximate: boolean;
  earlier: FindingSide;
  later: FindingSide;
  /** For a race between two callers or within one graph: why the two sides have no order. */
  cause?: string;
  /** The advice, if there is better than to wait for an event. */
  fix?: string;
  /** The trace that has its first occurrence, if one was written or read. */
  trace?: string;
  /** Parts of the text report. Users' names in them are printable, but escaped for no format. */
  sentences: Record<'headline' | 'later' | 'earlier' | 'order' | 'fix' | 'approximate', string>;
}

/** The findings that have one cause. */
export interface Group {
  group: string;
  fingerprint: string;
  /** Their positions in the report's `findings`. */
  findings: number[];
  /** The sum of their counts. */
  count: number;
  /** The tests, programs with their models, or traces that had them. */
  hitBy: string[];
  /** With a baseline: whether that lacks the group. */
  isNew?: boolean;
}

export interface Report {
  version: 1;
  findings: Finding[];
  /** Only the commands list these. */
  groups?: Group[];
  /** With a baseline: the first finding of each of its groups that this report lacks. */
  gone?: Finding[];
  stats: {
    submits: number;
    /** Host waits that had pending work to wait for. */
    waits: number;
    /** This count and the other counts of bytes are peaks. */
    ringBytes: number;
    trapBytes: number;
    compareBytes: number;
    unguardedBytes: number;
    /** Bytes under a pending device write in which an early read would have gone unseen. */
    unseenDownloadBytes?: number;
    /** Waits on a virtual device that ended while another thread that uses it was still busy. */
    waitsBesideBusyThread?: number;
  };
  /** How many findings are known to have happened, although their details were lost. */
  lostFindings?: number;
  /** The functions of which some calls could not be checked, each with the cause and stack of the first. */
  dropped?: { call: string; cause: string; count: number; stack: string[] }[];
  /** Each line of the suppressions file, and with `line` 0 each built-in rule that had a hit. */
  suppressions?: { rule: string; line: number; hits: number; sentence: string }[];
}

/** A finding with its text form, as the addon hands it over. */
export interface Hit {
  /** The finding's place in the report. A repeat has the same place, and a higher count. */
  position: number;
  finding: Finding;
  text: string;
}

// The whole text repeats every stack, so it stays out of a finding's JSON.
const texts = new WeakMap<Finding, string>();

export function parseHits(json: string): Hit[] {
  const hits: Hit[] = JSON.parse(json);
  for (const { finding, text } of hits) texts.set(finding, text);
  return hits;
}

/** The text report of a finding that was thrown or claimed. */
export function formatFinding(finding: Finding): string {
  return texts.get(finding) ?? JSON.stringify(finding);
}

export const suppressionLines = ({ suppressions = [] }: Report): string[] =>
  suppressions.map(({ sentence }) => sentence);

/** What a report admits to be missing from it, one sentence each. */
export function gapsIn({ lostFindings, dropped = [] }: Report): string[] {
  const lost = lostFindings ? [`the details of ${counted(lostFindings, 'finding')} were lost`] : [];
  const ignored = dropped.map(
    ({ call, cause, count, stack: [frame] }) =>
      `the check is incomplete: ${call} was ignored ${counted(count, 'time')}${frame ? `, first in ${frame}` : ''}: ${cause}`,
  );
  return [...lost, ...ignored];
}
