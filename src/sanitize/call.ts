import { AsyncLocalStorage } from 'node:async_hooks';
import { join, sep } from 'node:path';
import { pathToFileURL } from 'node:url';
import { addon, type Handle, packageRoot } from '../addon.js';
import { entryOf } from '../maps.js';

const framesKept = 16;
const ownFolders = ['src', 'dist']
  .flatMap((tree) =>
    ['device', 'sanitize', 'sched'].map((part) => join(packageRoot, tree, part, sep)),
  )
  // A test runner may write a path of Windows with forward slashes.
  .flatMap((folder) => [folder, folder.replaceAll(sep, '/'), pathToFileURL(folder).href]);

export function isUsersFrame(frame: string): boolean {
  return !/(^|\(|async )node:/.test(frame) && !ownFolders.some((folder) => frame.includes(folder));
}

/** The frames of a stack trace that are neither hostfence's nor Node's. */
export function usersFramesOf(stack: unknown): string[] {
  return String(stack)
    .split(/\n\s*at /)
    .slice(1)
    .filter(isUsersFrame)
    .slice(0, framesKept);
}

/** A program comes by the same few paths again and again, and a native call can be shared. */
const knownCalls = new Map<string, Handle<'call'>>();
const mostKnownCalls = 256;

function captureCall(name: string): Handle<'call'> {
  const limit = Error.stackTraceLimit;
  Error.stackTraceLimit = 2 * framesKept;
  const { stack } = new Error();
  Error.stackTraceLimit = limit;
  if (knownCalls.size === mostKnownCalls) knownCalls.clear();
  return entryOf(knownCalls, name + stack, () => addon().createCall(name, usersFramesOf(stack)));
}

// One call by the user may wait, and then make several checked steps. By then its stack is gone,
// so it is captured once on entry and travels with the asynchronous context.
const current = new AsyncLocalStorage<Handle<'call'> | undefined>();

/** Runs `body` as the user's call `name`, or as part of the call that is already under way. */
export function asCall<T>(name: string, body: (call: Handle<'call'>) => T): T {
  const outer = current.getStore();
  if (outer) return body(outer);
  const call = captureCall(name);
  return current.run(call, body, call);
}

/** Runs a user's callback, whose own calls into the library are new calls. */
export function outsideCall<T>(callback: () => T): T {
  return current.getStore() ? current.run(undefined, callback) : callback();
}
