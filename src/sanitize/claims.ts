// How tests claim findings as expected. What the others do to the process is decided in
// native/process/reporter.cpp.
import { isMainThread } from 'node:worker_threads';
import { addon, type Handle } from '../addon.js';
import { RaceError } from './race-error.js';
import type { Finding, Hit } from './report.js';

let lastHit = 0;

/** The findings of one sanitizer that no test has claimed. */
export class Unclaimed {
  readonly #handle: Handle<'sanitizer'>;
  readonly #hits = new Map<number, Hit & { serial: number }>();

  constructor(handle: Handle<'sanitizer'>) {
    this.#handle = handle;
  }

  add(hit: Hit): void {
    this.#hits.set(hit.position, { ...hit, serial: ++lastHit });
    outstanding.add(this);
  }

  /** Gives the findings that were last hit after the mark `since`. */
  hitSince(since = 0): Hit[] {
    const hits = [...this.#hits.values()].filter(({ serial }) => serial > since);
    return hits.sort((a, b) => a.position - b.position);
  }

  claim(hits: readonly Hit[] = this.hitSince()): Finding[] {
    for (const { position } of hits) {
      this.#hits.delete(position);
      addon().claim(this.#handle, position);
    }
    if (this.#hits.size === 0) outstanding.delete(this);
    return hits.map((hit) => hit.finding);
  }

  /** No test can claim them after this, so they decide the process's exit code. */
  giveUp(): Finding[] {
    const findings = this.hitSince().map((hit) => hit.finding);
    this.#hits.clear();
    outstanding.delete(this);
    return findings;
  }

  markShown(finding: Finding): void {
    for (const { position, finding: own } of this.#hits.values()) {
      if (own === finding) addon().markShown(this.#handle, position);
    }
  }
}

interface Watched {
  look(name: string): void;
  finish(): void;
}

// This set holds them strongly, because a finding must outlive a sanitizer that was dropped.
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

export const giveUpAll = (): Finding[] =>
  [...outstanding].flatMap((unclaimed) => unclaimed.giveUp());

function onExit(): void {
  for (const sanitizer of sanitizers) sanitizer.deref()?.finish();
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
