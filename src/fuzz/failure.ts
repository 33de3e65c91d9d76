import { HostfenceError } from '../errors.js';
import { type Finding, formatFinding } from '../sanitize/report.js';

/** Why a case failed. Where several apply, the first of these. */
export type FailureKind = 'finding' | 'error' | 'wrong-result' | 'broken-rule';

export interface Failure {
  kind: FailureKind;
  message: string;
  /** The first finding, if there is one. */
  finding?: Finding;
}

/** A fuzzed case failed. The message has the case and the cause. */
export class FuzzError extends HostfenceError {
  readonly #failure: Failure;

  /** @internal */
  constructor(message: string, failure: Failure) {
    super(message);
    this.#failure = failure;
  }

  get failure(): Failure {
    return this.#failure;
  }
}

/** @internal */
export interface Symptoms {
  findings: readonly Finding[];
  /** What was thrown. */
  errors: readonly unknown[];
  wrongResults: readonly string[];
  brokenRules?: readonly string[];
}

/**
 * A finding comes first: it follows from the order of calls alone, while the rest may depend on who
 * wins the race. So `wrong-result` is one that the checker did not explain.
 *
 * @internal
 */
export function failureOf(symptoms: Symptoms): Failure | undefined {
  const { findings, errors, wrongResults, brokenRules = [] } = symptoms;
  const [[finding], [error], [wrong], [rule]] = [findings, errors, wrongResults, brokenRules];
  if (finding) return { kind: 'finding', message: formatFinding(finding).trimEnd(), finding };
  if (errors.length > 0) {
    return { kind: 'error', message: (error instanceof Error && error.stack) || String(error) };
  }
  if (wrong) return { kind: 'wrong-result', message: `a wrong result, with no finding: ${wrong}` };
  return rule === undefined ? undefined : { kind: 'broken-rule', message: rule };
}
