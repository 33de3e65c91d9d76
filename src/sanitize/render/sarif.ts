import { createHash } from 'node:crypto';
import { isAbsolute, relative, resolve, sep } from 'node:path';
import { pathToFileURL } from 'node:url';
import { isSystemLibrary } from '../../platform/index.js';
import { printable } from '../../text.js';
import { describeGroup, leadersOf, partingOf } from '../groups.js';
import type { Finding, FindingSide, Group, Report } from '../report.js';
import { type Frame, parseFrame } from './frames.js';

const rules: Record<Finding['kind'], string> = {
  'write-after-read': 'Memory is written while pending work has yet to read it.',
  'read-after-write': 'Memory is read while pending work has yet to write it.',
  'write-after-write': 'Memory is written while pending work has yet to write it.',
  'free-in-flight': 'Memory is freed while pending work uses it.',
  'use-after-free': 'Memory is used after it was freed.',
};

export interface SarifContext {
  version: string;
  /** Files under this folder get relative addresses, which is what code scanning annotates. */
  root: string;
  /** Why the check was not complete, if it was not. */
  problems: readonly string[];
}

/** In a message, brackets make links and braces make placeholders. */
function messageOf(text: string): { text: string } {
  return {
    text: printable(text)
      .replace(/[\\[\]]/g, '\\$&')
      .replace(/[{}]/g, '$&$&'),
  };
}

function pathWithin(root: string, file: string): string | undefined {
  const path = relative(root, resolve(root, file)).replaceAll(sep, '/');
  // A file on another drive has no relative path.
  return isAbsolute(path) || /^(\.\.(\/|$)|$)/.test(path) ? undefined : path;
}

function placeOf(root: string, file: string, line: number | undefined): object {
  const path = pathWithin(root, file);
  // The path goes by way of bytes, because half a surrogate pair cannot be encoded.
  const parts = path && Buffer.from(path).toString().split('/').map(encodeURIComponent);
  const artifactLocation = parts
    ? { uri: parts.join('/'), uriBaseId: '%SRCROOT%' }
    : { uri: pathToFileURL(resolve(root, file)).href };
  return { artifactLocation, region: line && { startLine: line } };
}

function locationOf(root: string, { name, file, line }: Frame): object {
  return {
    physicalLocation: file && placeOf(root, file, line),
    logicalLocations: name ? [{ fullyQualifiedName: name, kind: 'function' }] : undefined,
  };
}

/** The innermost line of the user's own source that is no wrapper; or the trace's line; or whatever there is. */
function siteOf(root: string, side: FindingSide, trace: string | undefined): object {
  const frames = side.stack.slice(side.caller).map(parseFrame);
  const own = frames.find(({ file, library = '' }) => {
    // A distribution's libraries give relative paths too.
    const isForeign =
      isSystemLibrary(library) || /(^|[\\/])(node_modules|site-packages)[\\/]/.test(file ?? '');
    return file && !isForeign && pathWithin(root, file);
  });
  if (own) return locationOf(root, own);
  const [innermost = { text: '' }] = frames;
  const lined = innermost.file ? innermost : { ...innermost, file: trace, line: side.line };
  // Code scanning refuses a result with no file at all.
  return locationOf(
    root,
    lined.file ? lined : { ...innermost, file: innermost.library || 'unknown' },
  );
}

/** Stays the same when lines move, so that an alert is not closed and opened again. */
function fingerprintOf({ kind, buffer, earlier, later }: Finding): string {
  const sides = [earlier, later].map(({ on, label, stack }) => [
    on,
    label,
    stack.map((frame) => parseFrame(frame).name),
  ]);
  return createHash('sha256')
    .update(JSON.stringify([kind, buffer, sides]))
    .digest('hex');
}

/** Code scanning shows these steps as a path: from where the stacks part to one access, and then to the other. */
function flowOf(root: string, { earlier, later, trace, sentences }: Finding): object {
  const stepsOf = (side: FindingSide, title: string): object[] => {
    const { stack, caller = 0, site = 0 } = side;
    const calls = stack
      .slice(caller + 1, site + 1)
      .reverse()
      .map(parseFrame);
    const steps = calls
      .filter(({ file }) => file)
      .map((frame) => ({
        ...locationOf(root, frame),
        message: messageOf(frame.name ?? frame.text),
      }));
    return [...steps, { ...siteOf(root, side, trace), message: messageOf(title) }];
  };
  const steps = [
    ...stepsOf(earlier, `Earlier: ${sentences.earlier}`),
    ...stepsOf(later, `Later: ${sentences.later}`),
  ];
  return { threadFlows: [{ locations: steps.map((location) => ({ location })) }] };
}

function messageFor(group: Group, finding: Finding): { text: string } {
  const { headline, earlier, later, order, fix, approximate } = finding.sentences;
  const parting = partingOf(finding);
  const sentences = [
    finding.later.after && `It happened after ${finding.later.after.call}, and before this call.`,
    parting && `${parting}.`,
    order,
    fix,
    approximate,
    group.findings.length > 1 && `Its group has ${describeGroup(group)}.`,
  ];
  const [before, link, after] = [
    `${headline}: the ${later} is not ordered against`,
    `the earlier ${earlier}`,
    sentences.filter(Boolean).join(' '),
  ].map((text) => messageOf(text).text);
  // The link is to the related location with that id, which code scanning shows only if it is linked.
  return { text: `${before} [${link}](1). ${after}` };
}

function resultOf(root: string, group: Group, finding: Finding): object {
  const { kind, earlier, later, trace } = finding;
  const { earlier: first, later: second } = finding.sentences;
  const stackOf = (title: string, { stack }: FindingSide): object => ({
    message: messageOf(title),
    frames: stack.map((text) => ({
      location: { ...locationOf(root, parseFrame(text)), message: messageOf(text) },
    })),
  });
  return {
    ruleId: kind,
    ruleIndex: Object.keys(rules).indexOf(kind),
    level: group.isNew === false ? 'warning' : 'error',
    baselineState: group.isNew === undefined ? undefined : group.isNew ? 'new' : 'unchanged',
    message: messageFor(group, finding),
    locations: [siteOf(root, later, trace)],
    relatedLocations: [
      { id: 1, ...siteOf(root, earlier, trace), message: messageOf(`The earlier ${first}`) },
    ],
    stacks: [stackOf(`Later: ${second}`, later), stackOf(`Earlier: ${first}`, earlier)],
    codeFlows: [flowOf(root, finding)],
    occurrenceCount: group.count,
    partialFingerprints: {
      'hostfence/v1': fingerprintOf(finding),
      'hostfence/v2': group.fingerprint,
    },
  };
}

export function toSarif(report: Report, { version, root, problems }: SarifContext): object {
  const component = {
    name: 'hostfence',
    semanticVersion: version,
    rules: Object.entries(rules).map(([id, text]) => ({
      id,
      shortDescription: { text },
      fullDescription: { text },
      help: {
        text: 'Order the two accesses with a wait, or give the later one memory of its own.',
      },
      defaultConfiguration: { level: 'error' },
    })),
  };
  const invocation = {
    executionSuccessful: problems.length === 0,
    toolExecutionNotifications: problems.map((text) => ({
      level: 'error',
      message: messageOf(text),
    })),
  };
  return {
    $schema: 'https://json.schemastore.org/sarif-2.1.0.json',
    version: '2.1.0',
    runs: [
      {
        tool: { driver: component },
        originalUriBaseIds: { '%SRCROOT%': { uri: pathToFileURL(`${root}/`).href } },
        invocations: [invocation],
        results: leadersOf(report).map(([group, leader]) => resultOf(root, group, leader)),
      },
    ],
  };
}
