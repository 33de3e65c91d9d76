import { describe, expect, test } from 'vitest';
import { comparedWith, readBaseline } from '../../src/sanitize/baseline.js';
import { callerOf, groupsOf, partingOf } from '../../src/sanitize/groups.js';
import { scratchFolder } from '../support/processes.js';
import { alloc, checkTrace, read, write } from '../support/traces.js';

const file = scratchFolder();
const native = (name, line, offset = line) =>
  `${name} at src/engine.cpp:${line} (libengine.so+0x${offset})`;
const wrapper = (name) => `ggml_backend_${name} at ggml/ggml-backend.cpp:1 (libggml-base.so+0x1)`;

/** Each race is `[earlier stack, later stack, label]`, on a buffer of its own. */
async function findingsOf(...races) {
  const events = races.flatMap(([earlier, later, label = ''], i) => [
    alloc(`b${i}`),
    read('gpu', { buffer: `b${i}` }, { stack: earlier, label, call: 'submit' }),
    write('host', { buffer: `b${i}` }, { stack: later, label, call: 'set' }),
  ]);
  return (await checkTrace(events)).findings;
}

const sizesOf = (findings) => groupsOf(findings).map((group) => group.findings.length);

/** `step` fills its inputs at one line and computes at another. `moved` lines are added above them. */
function inputRace(filler, { moved = 0, outer = 'main', fill = 10 } = {}) {
  const around = [native(`${outer}()`, 90 + moved)];
  return [
    [
      wrapper('graph_compute_async'),
      native('compute(Graph*)', 30 + moved),
      native('step(int)', 20 + moved),
      ...around,
    ],
    [
      wrapper('tensor_set'),
      native(`${filler}()`, 40 + moved),
      native('fillAll()', 50 + moved),
      native('step(int)', fill + moved),
      ...around,
    ],
    `${filler} ${fill}`,
  ];
}

describe('a group', () => {
  test('has every finding between two lines of one function, whatever leads there', async () => {
    const findings = await findingsOf(
      inputRace('fillMask'),
      inputRace('fillTokens'),
      inputRace('fillMask', { outer: 'serve' }),
    );
    expect(sizesOf(findings)).toEqual([3]);
    expect(partingOf(findings[0])).toBe(
      'step calls compute at src/engine.cpp:20, and later calls fillAll at src/engine.cpp:10',
    );
    expect(callerOf(findings[0].later)).toBe(native('fillMask()', 40));
  });

  test('does not have those of another line', async () => {
    expect(
      sizesOf(await findingsOf(inputRace('fillMask'), inputRace('fillMask', { fill: 12 }))),
    ).toEqual([1, 1]);
  });

  test('is not decided by a helper that both sides go through', async () => {
    const through = (caller) =>
      [1, 2].map((line) => [native('copy()', 5, line), native(caller, line)]);
    expect(sizesOf(await findingsOf(through('load()'), through('save()')))).toEqual([1, 1]);
  });

  test('with no function to go by has only findings about the same data', async () => {
    expect(sizesOf(await findingsOf([[], [], 'a'], [[], [], 'b']))).toEqual([1, 1]);
    const stripped = ['app+0x10'];
    expect(sizesOf(await findingsOf([stripped, stripped, 'a'], [stripped, stripped, 'b']))).toEqual(
      [1, 1],
    );
  });

  test.each([
    ['C++ with lines', (n) => native('ns::step(int) const', n)],
    [
      'C++ with none, and split by the compiler',
      (n) => `step${n > 5 ? '.part.0' : ''} (app+0x${n})`,
    ],
    [
      'a lambda',
      (n) => `(anonymous namespace)::step(int)::{lambda()#${n}}::operator()() (app+0x${n})`,
    ],
    ['Python', (n) => `step at /build ${n > 5}/run.py:${n}`],
    ["Python's traceback", (n) => `  File "/${n > 5}/run.py", line ${n}, in step\n    x = ${n}\n`],
    ['JavaScript', (n) => `Engine.step (file:///${n > 5}/run.js:${n}:3)`],
    ['a bare line', (n) => `src/main.rs:${n}:5`],
  ])(
    'in %s keeps its fingerprint when lines move, and not when the function changes',
    async (_, frame) => {
      const renamed = (n) => frame(n).replace(/step|main/, 'other');
      const [one, moved, other] = await findingsOf(
        [[frame(1)], [frame(2)]],
        [[frame(7)], [frame(9)]],
        [[renamed(1)], [renamed(2)]],
      );
      expect(moved.fingerprint).toBe(one.fingerprint);
      expect(other.fingerprint).not.toBe(one.fingerprint);
    },
  );
});

describe('a baseline', () => {
  const saved = (findings, change = (text) => text) =>
    readBaseline(file('baseline.json', change(JSON.stringify({ version: 1, findings }, null, 1))));
  const compare = (baseline, findings) => {
    const { groups, gone } = comparedWith(baseline, { findings });
    return { isNew: groups.map(({ isNew }) => isNew), gone: gone.map(({ later }) => later.label) };
  };

  test('knows its groups after they have moved, and tells a new one in the same function', async () => {
    const baseline = saved(await findingsOf(inputRace('fillMask')));
    const now = await findingsOf(
      inputRace('fillMask', { moved: 7, fill: 12 }),
      inputRace('fillMask', { moved: 7 }),
    );
    expect(compare(baseline, now)).toEqual({ isNew: [true, false], gone: [] });
  });

  test('lists the groups that are gone', async () => {
    const baseline = saved(
      await findingsOf(inputRace('fillMask'), inputRace('fillMask', { fill: 12 })),
    );
    expect(
      compare(baseline, await findingsOf(inputRace('fillMask', { moved: 3, fill: 12 }))),
    ).toEqual({ isNew: [false], gone: ['fillMask 10'] });
  });

  test.each([
    ['with a byte-order mark and CRLF', (text) => `\ufeff${text.replaceAll('\n', '\r\n')}\r\n`],
    [
      'by a release that had no groups',
      (text) => text.replace(/^ *"(group|fingerprint|caller|site)".*\n/gm, ''),
    ],
  ])('is the same if it was saved %s', async (_, change) => {
    const findings = await findingsOf(inputRace('fillMask'));
    expect(compare(saved(findings, change), findings)).toEqual({ isNew: [false], gone: [] });
  });

  test.each([
    ['', /is not JSON/],
    ['[]', /is not a report of hostfence's: version is undefined/],
    ['{"version": 2, "findings": []}', /version is 2, and should be 1/],
    [
      '{"version": 1, "findings": [{"kind": "x", "buffer": "b", "earlier": 3}]}',
      /findings.0.earlier is 3/,
    ],
  ])('%j is refused with the cause', (text, message) => {
    expect(() => readBaseline(file('bad.json', text))).toThrow(message);
  });
});
