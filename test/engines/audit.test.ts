// `hostfence audit` on unmodified builds of llama.cpp.
import { mkdirSync, readFileSync, symlinkSync } from 'node:fs';
import { beforeAll, describe, expect, inject, test } from 'vitest';
import { cliPath, execute, root } from '../support/processes.js';
import { readSarif } from '../support/sarif.js';
import { file, prefix } from './engine.js';

function shell(folder, script, env = {}) {
  mkdirSync(file(folder), { recursive: true });
  const commands = `hostfence() { "$NODE" "$CLI" "$@"; }; npx() { "$@"; }; ${script}`;
  return execute(
    'bash',
    ['-c', commands],
    { NODE: process.execPath, CLI: cliPath, ...env },
    { cwd: file(folder), timeout: 400_000, maxBuffer: Infinity },
  );
}

const workflow = readFileSync(`${root}examples/github-actions/hostfence.yml`, 'utf8');
const [command] = workflow.replaceAll('\\\n', '').match(/^ +npx hostfence audit.*/m);

/** Runs the example workflow's command in a checkout whose `build` is `engine`. */
function inWorkflow(folder, engine, baseline) {
  mkdirSync(file(`${folder}/.github`), { recursive: true });
  symlinkSync(engine, file(`${folder}/build`));
  file(`${folder}/.github/hostfence.json`, baseline);
  const result = shell(folder, command);
  const text = readFileSync(file(`${folder}/hostfence.json`), 'utf8');
  return {
    ...result,
    ...JSON.parse(text),
    text,
    sarif: readSarif(file(`${folder}/hostfence.sarif`)),
  };
}

const rowsOf = ({ races }) =>
  races.map(({ name, profiles, resultsChanged, ringMends }) => [
    name,
    profiles.join(),
    resultsChanged,
    ringMends,
  ]);

let newer = {};
beforeAll(() => {
  newer = inWorkflow('9222', prefix, '{"version": 1, "findings": []}');
}, 400_000);

describe('llama.cpp 9222', () => {
  test('has four races, each with its backends, its effect and what the ring does', () => {
    expect(newer).toMatchObject({ status: 66, failed: [], cases: 69 });
    expect(rowsOf(newer)).toEqual([
      ['inputs', 'hip-apu', true, true],
      ['copy-source', 'vulkan', true, true],
      ['all-reduce', 'hip-apu', true, false],
      ['free', 'vulkan', false, true],
    ]);
    expect(newer.stdout).toMatch(/^This build is affected: 4 races in 69 cases/);
    expect(newer.stdout).toContain('upstream avoids the race on HIP by refusing host buffers');
    expect(newer.stdout).toMatch(/fallback all-reduce.* HIP's default.* not CUDA's/);
    expect(newer.stderr).toContain('hostfence: [6/6] saving state\n');
    expect(newer.skipped).toEqual([
      {
        mode: '-sm tensor',
        models: ['recurrent'],
        reason: expect.stringContaining('SPLIT_AXIS_UNKNOWN'),
      },
    ]);
  });

  test("each race's command reproduces it", () => {
    for (const { name, command: reproduce, groups } of newer.races) {
      const { status } = shell(name, reproduce, { HOSTFENCE_OPTIONS: 'report=found.json' });
      const { findings } = JSON.parse(readFileSync(file(`${name}/found.json`), 'utf8'));
      expect([name, status, groups.includes(findings[0]?.group)]).toEqual([name, 66, true]);
    }
  });

  test('SARIF and the page have each group once, and the races have timelines', () => {
    expect(newer.groups.length).toBeLessThan(newer.findings.length / 4);
    expect(newer.sarif.results).toHaveLength(newer.groups.length);
    const page = readFileSync(file('9222/hostfence.html'), 'utf8');
    expect(page.match(/<section /g)).toHaveLength(newer.groups.length);
    expect(page.match(/<svg class="timeline"/g).length).toBeGreaterThanOrEqual(4);
  });
});

test("against that baseline, only 7880's pipeline race is new, and what it lacks is named", {
  timeout: 400_000,
}, () => {
  const older = inWorkflow('7880', inject('llama 7880'), newer.text);
  expect(older).toMatchObject({ status: 66, failed: [] });
  expect(rowsOf(older)).toContainEqual(['pipeline', 'hip-apu,cuda', true, false]);
  const pipeline = older.races.find(({ name }) => name === 'pipeline');
  expect(older.groups.filter(({ isNew }) => isNew).map(({ group }) => group)).toEqual(
    pipeline.groups,
  );
  expect(older.sarif.results.filter(({ level }) => level === 'error')).toHaveLength(1);
  expect(older.stdout).toMatch(/of the baseline is gone: .*ggml_backend_meta_graph_compute/);
  expect(older.stdout).toMatch(
    /^skipped every mode on hybrid: .*unknown model architecture: 'qwen35'$/m,
  );
  expect(older.stdout).toMatch(/^skipped -sm tensor on dense, moe, recurrent: /m);
});
