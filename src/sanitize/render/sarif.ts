import { createHash } from 'node:crypto';
import { relative, resolve } from 'node:path';
import { pathToFileURL } from 'node:url';
import { isSystemLibrary } from '../../platform/index.js';
import { printable } from '../../text.js';
import type { Finding, FindingSide, Report } from '../report.js';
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
  const path = relative(root, resolve(root, file));
  return /^(\.\.(\/|$)|$)/.test(path) ? undefined : path;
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

/** The innermost line of the user's own source; or the trace's line; or whatever there is. */
function siteOf(root: string, side: FindingSide, trace: string | undefined): object {
  const frames = side.stack.map(parseFrame);
  const own = frames.find(({ file, library = '' }) => {
    // A distribution's libraries give relative paths too.
    const isForeign =
      isSystemLibrary(library) || /(^|\/)(node_modules|site-packages)\//.test(file ?? '');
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

function resultOf(root: string, finding: Finding): object {
  const { kind, earlier, later, trace } = finding;
  const { headline, earlier: first, later: second, order, fix, approximate } = finding.sentences;
  const sentences = [
    `${headline}: the ${second} is not ordered against the earlier ${first}.`,
    later.after && `It happened after ${later.after.call}, and before this call.`,
  ];
  const stackOf = (title: string, { stack }: FindingSide): object => ({
    message: messageOf(title),
    frames: stack.map((text) => ({
      location: { ...locationOf(root, parseFrame(text)), message: messageOf(text) },
    })),
  });
  return {
    ruleId: kind,
    ruleIndex: Object.keys(rules).indexOf(kind),
    level: 'error',
    message: messageOf([...sentences, order, fix, approximate].filter(Boolean).join(' ')),
    locations: [siteOf(root, later, trace)],
    relatedLocations: [
      { id: 1, ...siteOf(root, earlier, trace), message: messageOf(`The earlier ${first}`) },
    ],
    stacks: [stackOf(`Later: ${second}`, later), stackOf(`Earlier: ${first}`, earlier)],
    occurrenceCount: finding.count,
    partialFingerprints: { 'hostfence/v1': fingerprintOf(finding) },
  };
}

export function toSarif({ findings }: Report, { version, root, problems }: SarifContext): object {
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
        results: findings.map((finding) => resultOf(root, finding)),
      },
    ],
  };
}
