// An unmodified llama-perplexity.
import { expect, test } from 'vitest';
import { sampleText } from '../../src/demo/sample-text.js';
import { modelWith } from '../support/models.js';
import { execute, hostfence } from '../support/processes.js';
import { file, prefix, underHostfence, withWholeLog } from './engine.js';

const command = [
  `${prefix}/bin/llama-perplexity`,
  ...['-m', file('model.gguf', modelWith()), '-f', file('text', sampleText.repeat(4))],
  ...'-c 1024 -b 1024 -ub 128 --chunks 3'.split(' '),
];

const wholeLog = withWholeLog();
const perplexitiesIn = (stdout) =>
  [...stdout.matchAll(/\[\d\]([\d.]+),/g)].map(([, value]) => Number(value));

function run(flags, args = [], env = {}) {
  const result = underHostfence(flags, [...command, ...args], { ...wholeLog, ...env });
  return { ...result, perplexities: perplexitiesIn(result.stdout) };
}

const sync = run(['--inputs', 'sync']);
const right = { status: 0, findings: [], perplexities: sync.perplexities };

test("sync has no finding, and gives the perplexity of llama.cpp's CPU backend", () => {
  const onCpu = perplexitiesIn(execute(command[0], command.slice(1), wholeLog).stdout);
  expect(onCpu).toHaveLength(3);
  expect(sync).toMatchObject({
    ...right,
    perplexities: onCpu.map((value) => expect.closeTo(value, 2)),
  });
});

test('unchecked, direct gives a wrong perplexity, the same on every run', () => {
  const [first, ...others] = [0, 1, 2].map(() => run([], [], { SANITIZE: '0' }));
  expect(first.status).toBe(0);
  expect(first.perplexities[2]).toBeGreaterThan(2 * sync.perplexities[2]);
  for (const other of others) expect(other.perplexities).toEqual(first.perplexities);
});

test('checked, direct stops in set_inputs, and the report is written', () => {
  const result = run([]);
  expect(result).toMatchObject({
    status: 66,
    perplexities: [],
    version: 1,
    findings: [
      {
        kind: 'write-after-read',
        buffer: 'Virtual_Host',
        size: 512,
        count: 1,
        guard: 'trap',
        approximate: false,
        earlier: { on: 'Virtual0', access: 'read', op: 'ROPE' },
        later: { on: 'host', access: 'write' },
      },
    ],
    stats: { ringBytes: 0, unguardedBytes: 0 },
  });
  const [{ earlier, later }] = result.findings;
  expect(later.stack[0]).toMatch(/^llm_graph_result::set_inputs\(llama_ubatch const\*\) /);
  expect(earlier.stack.join()).toContain('llama_context::graph_compute');
  expect(result.stderr).toContain(`#0 ${later.stack[0]}`);
});

test("with --keep-going, llama.cpp's raw stores to the mask are found as well", () => {
  const { status, findings } = run(['--keep-going']);
  expect(status).toBe(66);
  const mask = findings.find(({ earlier }) => earlier.label.includes('kq_mask'));
  expect(mask).toMatchObject({
    kind: 'write-after-read',
    raw: true,
    earlier: { on: 'Virtual0' },
    later: { on: 'host' },
  });
  expect(mask.later.stack.join()).toContain('set_inputs');
});

test.each(['late', 'threaded', 'random:1'])(
  'ring under %s equals sync, with fewer waits',
  (timing) => {
    const ring = run(['--inputs', 'ring', '--timing', timing]);
    expect(ring).toMatchObject(right);
    expect(ring.stats.ringBytes).toBeGreaterThan(0);
    expect(ring.stats.waits).toBeLessThan(sync.stats.waits);
  },
);

test('copy and an unchunked prompt are right, with no finding', () => {
  const close = {
    ...right,
    perplexities: sync.perplexities.map((value) => expect.closeTo(value, 2)),
  };
  expect(run(['--inputs', 'copy'])).toMatchObject(close);
  expect(run([], ['-ub', '1024'])).toMatchObject(close);
});

test('with no asynchronous backend, the run exits 69 and says what to add', () => {
  const { status, stdout, stderr } = hostfence(
    ['run', '--', ...command, '--device', 'none'],
    wholeLog,
  );
  expect([status, perplexitiesIn(stdout).length]).toEqual([69, 3]);
  expect(stderr).toContain('ggml ran no asynchronous work; with no GPU, add --virtual-igpu');
});

test.each([[[]], [['--keep-going']]])(
  'with %j, checking its trace gives the live findings',
  (flags) => {
    const trace = file('live.jsonl');
    const { findings } = run([...flags, '--trace', trace]);
    expect(findings[0].kind).toBe('write-after-read');
    expect(JSON.parse(hostfence(['check', trace, '--json']).stdout).findings).toEqual(findings);
  },
);
