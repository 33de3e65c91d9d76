// hostfence/vitest: import it in a test, or name it in `setupFiles`.
import { afterAll, beforeEach, expect } from 'vitest';
import { UsageError } from './errors.js';
import { claimAll, lookEverywhere } from './sanitize/claims.js';
import { RaceError } from './sanitize/race-error.js';
import { type Finding, type FindingSide, formatFinding } from './sanitize/report.js';
import { checkedCalls } from './sanitize/session.js';
import { forceChecking } from './sanitize/shared.js';
import { throwUnclaimed, watchTest } from './sanitize/test-runner.js';
import { requireFunction } from './validate.js';

/** A kind, or the fields that a finding must have. */
export type ExpectedRace =
  | Finding['kind']
  | (Partial<Omit<Finding, 'earlier' | 'later'>> & {
      earlier?: Partial<FindingSide>;
      later?: Partial<FindingSide>;
    });

// Vitest's own `Matchers` has other type parameters in each version, and a declaration must repeat them.
declare global {
  namespace Chai {
    interface Assertion {
      /**
       * Calls the function, and passes if it races, even if it swallows the error. Devices that it opens
       * are checked whatever `SANITIZE` says. If nothing was checked, it fails with and without `not`.
       */
      toRace(expected?: ExpectedRace): Promise<void>;
    }
  }
}

function matches(finding: Finding, expected: ExpectedRace = {}): boolean {
  try {
    expect(finding).toMatchObject(typeof expected === 'string' ? { kind: expected } : expected);
    return true;
  } catch {
    return false;
  }
}

/** Returns the mark after which findings are its own. */
async function runChecked(body: () => unknown): Promise<number> {
  const since = lookEverywhere('the start of toRace');
  const stopForcing = forceChecking();
  const callsBefore = checkedCalls();
  try {
    await body();
  } catch (error) {
    if (!(error instanceof RaceError)) throw error;
  } finally {
    stopForcing();
  }
  if (checkedCalls() === callsBefore) {
    throw new UsageError(
      'toRace checked nothing: open the device inside the function, or set SANITIZE=1',
    );
  }
  lookEverywhere('the end of toRace');
  return since;
}

expect.extend({
  async toRace(body: () => unknown, expected?: ExpectedRace) {
    requireFunction('what toRace is given', body);
    const since = await runChecked(body);
    // Any other race stays unclaimed, and fails the test at its end.
    const isExpected = (finding: Finding): boolean => matches(finding, expected);
    const findings = claimAll(since, isExpected);
    const wanted = expected === undefined ? 'race' : `race like ${JSON.stringify(expected)}`;
    const found = findings.map(formatFinding).join('\n') || 'none';
    return {
      pass: findings.some(isExpected),
      message: () => `expected ${this.isNot ? 'no' : 'a'} ${wanted}, and found ${found}`,
    };
  },
});

beforeEach((context) => watchTest(context));
afterAll(() => throwUnclaimed('the end of the file'));
