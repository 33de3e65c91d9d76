import { writeSync } from 'node:fs';
import { exitCodes } from '../exit-codes.js';
import { RaceError } from './race-error.js';
import type { Finding, Hit } from './report.js';

/** The findings of one sanitizer that no test has claimed. They make the exit code 66. */
export class Unclaimed {
  readonly #hits = new Map<number, Hit>();
  readonly #shown = new Set<number>();

  add(hit: Hit): void {
    this.#hits.set(hit.position, hit);
    outstanding.add(this);
  }

  claim(): Finding[] {
    const hits = [...this.#hits.values()].sort((a, b) => a.position - b.position);
    this.#hits.clear();
    this.#shown.clear();
    outstanding.delete(this);
    return hits.map((hit) => hit.finding);
  }

  /** Prints those that the user has not seen yet. */
  show(): void {
    for (const { position, text } of this.#hits.values()) {
      if (!this.#shown.has(position)) writeSync(2, `hostfence: ${text}\n`);
      this.#shown.add(position);
    }
  }

  markShown(finding: Finding): void {
    for (const hit of this.#hits.values()) {
      if (hit.finding === finding) this.#shown.add(hit.position);
    }
  }
}

interface Finishable {
  finish(): void;
}

// Strong, because a finding must outlive a sanitizer that the program has dropped.
const outstanding = new Set<Unclaimed>();
const sanitizers = new Set<WeakRef<Finishable>>();
const collected = new FinalizationRegistry<WeakRef<Finishable>>((ref) => sanitizers.delete(ref));
let listening = false;

function onExit(): void {
  for (const sanitizer of sanitizers) sanitizer.deref()?.finish();
  for (const unclaimed of outstanding) unclaimed.show();
  if (outstanding.size > 0) process.exitCode = exitCodes.finding;
}

function onUncaught(error: unknown): void {
  // Node is about to print it, unless the program has a handler that may swallow it.
  if (!(error instanceof RaceError) || process.listenerCount('uncaughtException') > 0) return;
  for (const unclaimed of outstanding) unclaimed.markShown(error.finding);
}

/** Gives `sanitizer` a last look at its guards when the process exits. */
export function finishAtExit(sanitizer: Finishable): void {
  const ref = new WeakRef(sanitizer);
  sanitizers.add(ref);
  collected.register(sanitizer, ref);
  if (listening) return;
  listening = true;
  process.on('exit', onExit).on('uncaughtExceptionMonitor', onUncaught);
}
