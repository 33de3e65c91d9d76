// Holds the virtual runtime's rules against a real one. TEST_RUNTIME names its library, as in
// `TEST_RUNTIME=/usr/local/cuda/lib64/libcudart.so.12`.
import { describe, expect, test } from 'vitest';
import { cudaPrefix } from '../../scripts/tools.mjs';
import { openDevice } from '../../src/index.js';
import { execute } from '../support/processes.js';
import { inputOf, program, runCalls } from './calls.js';
import { rules, twinsOf } from './rules.js';

async function usualLibrary() {
  await using device = openDevice(process.env.TEST_DEVICE);
  return device.name.startsWith('CUDA') ? `${cudaPrefix()}/lib/libcudart.so.13` : 'libamdhip64.so';
}

const library = process.env.TEST_RUNTIME ?? (await usualLibrary());
const vendor = library.includes('libcudart') ? 'cuda' : 'hip';

describe.each(Object.entries(rules))('%s', (_, rule) => {
  // The stream that the script gives work first is made late, as the virtual device would make it.
  const [, late] = rule.script.match(/(?:copy|fill|gather|pooled \d) (-?\d)/);
  const alone = (script) =>
    execute(program, [vendor, library], {}, { input: inputOf(script) }).stdout.trim();

  test('the twin that we call clean gives the right result', () => {
    expect(alone(twinsOf(rule, `dawdle ${late}`)[1])).toBe(rule.right);
  });

  // A pass here shows that the runtime makes no wait which hostfence does not know of.
  if (rule.wrong && !rule.script.includes('capture')) {
    test('the twin that we call racy gives the wrong one', () => {
      expect(alone(twinsOf(rule, `dawdle ${late}`)[0])).toBe(rule.wrong);
    });
  }

  test('--check-runtime tells the two apart', () => {
    const [racy, clean] = twinsOf(rule).map((script) =>
      runCalls(vendor, script, { flags: ['--check-runtime'], library: [library] }),
    );
    expect(racy.findings).toMatchObject(rule.needsTrap ? [] : [rule.finding]);
    expect(clean).toMatchObject({ status: 0, printed: rule.right, findings: [] });
  });
});
