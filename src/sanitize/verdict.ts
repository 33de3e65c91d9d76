import { writeSync } from 'node:fs';
import { isMainThread, threadId } from 'node:worker_threads';
import { addon } from '../addon.js';
import { exitCodes } from '../exit-codes.js';
import { RaceError } from './race-error.js';
import type { Finding, Hit } from './report.js';

let lastId = 0;
let lastHit = 0;

/** The findings of one sanitizer that no test has claimed. They make the exit code 66. */
export class Unclaimed {
  readonly #id = ++lastId;
  readonly #hits = new Map<number, Hit & { serial: number }>();
  readonly #shown = new Set<number>();

  add(hit: Hit): void {
    this.#hits.set(hit.position, { ...hit, serial: ++lastHit });
    this.#tellProcess(hit.position, this.#shown.has(hit.position) ? '' : hit.forTerminal);
    outstanding.add(this);
  }

  /** Those that were last hit after the mark `since`. */
  hitSince(since = 0): Hit[] {
    const hits = [...this.#hits.values()].filter(({ serial }) => serial > since);
    return hits.sort((a, b) => a.position - b.position);
  }

  claim(hits: readonly Hit[] = this.hitSince()): Finding[] {
    for (const { position } of hits) {
      this.#hits.delete(position);
      this.#shown.delete(position);
      this.#tellProcess(position, undefined);
    }
    if (this.#hits.size === 0) outstanding.delete(this);
    return hits.map((hit) => hit.finding);
  }

  /** Prints those that the user has not seen yet. */
  show(): void {
    for (const { position, finding, forTerminal } of this.#hits.values()) {
      if (this.#shown.has(position)) continue;
      writeSync(2, `hostfence: ${forTerminal}\n`);
      this.markShown(finding);
    }
  }

  markShown(finding: Finding): void {
    for (const { position, finding: own } of this.#hits.values()) {
      if (own !== finding) continue;
      this.#shown.add(position);
      this.#tellProcess(position, '');
    }
  }

  /** A worker's exit code is not the process's, so the addon keeps its findings too. */
  #tellProcess(position: number, unshownText: string | undefined): void {
    if (!isMainThread) addon().setUnclaimed(`${threadId} ${this.#id} ${position}`, unshownText);
  }
}

interface Watched {
  look(name: string): void;
  finish(): void;
}

// Strong, because a finding must outlive a sanitizer that the program has dropped.
const outstanding = new Set<Unclaimed>();
const sanitizers = new Set<WeakRef<Watched>>();
const collected = new FinalizationRegistry<WeakRef<Watched>>((ref) => sanitizers.delete(ref));
let listening = false;

/** Has every sanitizer of this thread take in its raw accesses. Returns a mark for `claimAll`. */
export function lookEverywhere(name: string): number {
  for (const sanitizer of sanitizers) sanitizer.deref()?.look(name);
  return lastHit;
}

/** Gives every sanitizer's unclaimed findings since a mark, and claims those that are `wanted`. */
export function claimAll(since = 0, wanted = (_: Finding): boolean => true): Finding[] {
  return [...outstanding].flatMap((unclaimed) => {
    const hits = unclaimed.hitSince(since);
    unclaimed.claim(hits.filter(({ finding }) => wanted(finding)));
    return hits.map(({ finding }) => finding);
  });
}

function onExit(): void {
  for (const sanitizer of sanitizers) sanitizer.deref()?.finish();
  for (const unclaimed of outstanding) unclaimed.show();
  if (outstanding.size > 0) process.exitCode = exitCodes.finding;
}

function onUncaught(error: unknown): void {
  // Node is about to print it, unless a handler, or a worker's parent, may swallow it.
  const isPrinted = isMainThread && process.listenerCount('uncaughtException') === 0;
  if (!(error instanceof RaceError) || !isPrinted) return;
  for (const unclaimed of outstanding) unclaimed.markShown(error.finding);
}

/** Gives `sanitizer` a last look at its guards when a test ends, and when the process does. */
export function watchOver(sanitizer: Watched): void {
  const ref = new WeakRef(sanitizer);
  sanitizers.add(ref);
  collected.register(sanitizer, ref);
  if (listening) return;
  listening = true;
  process.on('exit', onExit).on('uncaughtExceptionMonitor', onUncaught);
}
