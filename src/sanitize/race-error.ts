import { HostfenceError } from '../errors.js';
import type { Finding } from './report.js';

/** A finding. The message is its text report, with both sides and their stacks. */
export class RaceError extends HostfenceError {
  readonly #finding: Finding;

  constructor(finding: Finding, text: string) {
    super(text.trimEnd());
    this.#finding = finding;
  }

  // A getter, so that Node does not print the whole report a second time as a property.
  get finding(): Finding {
    return this.#finding;
  }
}
