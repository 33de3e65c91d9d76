// The fuzzer can fail: with any one rule broken, it does so within CI's budget. The faults are made
// in a copy of the built package, so the shipped code has no switches for them.
import { cpSync, symlinkSync, writeFileSync } from 'node:fs';
import ts from 'typescript';
import { describe, expect, test } from 'vitest';
import { ciFuzz } from '../support/fuzz-budget.js';
import { execute, root, scratchFolder } from '../support/processes.js';
import { editedSources } from './edits.js';
import { ringMutants, safetyMutants } from './scheduler.js';

const file = scratchFolder();
let copies = 0;

function fuzzWith(edits) {
  const copy = file(`package-${++copies}`);
  for (const copied of ['dist', 'package.json'])
    cpSync(`${root}${copied}`, `${copy}/${copied}`, { recursive: true });
  for (const linked of ['build', 'node_modules'])
    symlinkSync(`${root}${linked}`, `${copy}/${linked}`);

  for (const [path, source] of editedSources('src', edits)) {
    const compilerOptions = { module: 'esnext', target: 'es2023', verbatimModuleSyntax: true };
    const { outputText } = ts.transpileModule(source, { compilerOptions });
    writeFileSync(`${copy}/dist/${path.replace(/ts$/, 'js')}`, outputText);
  }

  const command = [`${copy}/dist/cli/main.js`, ...ciFuzz];
  const { status, stdout, stderr } = execute(process.execPath, command, {}, { timeout: 300_000 });
  expect(stderr).toBe('');
  return { status, ...JSON.parse(stdout) };
}

test('a copy with a harmless edit is clean', () => {
  const edit = ['device/ring.ts', 'position < this.#depth', 'this.#depth > position'];
  expect(fuzzWith([edit])).toMatchObject({ status: 0, failures: 0 });
});

describe.each([
  ['safety', safetyMutants],
  ['the ring', ringMutants],
])('%s', (_, mutants) => {
  test.each(mutants.map((mutant) => [mutant.rule, mutant]))('%s', (_, { edits, shows }) => {
    const { status, failuresByKind } = fuzzWith(edits);
    expect(status).toBe(66);
    expect(failuresByKind[shows]).toBeGreaterThan(0);
    // No race gives a wrong result that the checker does not also report.
    if (shows === 'finding') expect(failuresByKind['wrong-result']).toBe(0);
  });
});
