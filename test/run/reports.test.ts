import { readFileSync } from 'node:fs';
import { expect, test } from 'vitest';
import { Graph, ops, Sanitizer, Scheduler } from '../../src/index.js';
import { mergeReports } from '../../src/run/reports.js';
import { summarize } from '../../src/run/summary.js';
import { toHtml } from '../../src/sanitize/render/page.js';
import { toSarif } from '../../src/sanitize/render/sarif.js';
import { checkedDevice } from '../support/devices.js';

// One process's report, as hostfence wrote it before findings carried their sentences.
const stored = JSON.parse(readFileSync('test/run/report-without-sentences.json', 'utf8'));
const rules = stored.suppressions.map((rule) => ({ ...rule, hits: 0 }));
const merged = () => mergeReports([stored, stored], rules);

test('a report without sentences is summarized in full, with the sums of its counts', () => {
  expect(summarize(merged(), true).slice(0, -1)).toEqual([
    'found write-after-read on ROCm_Host, bytes [8, 16), 4 times',
    "  later: write of 'tokens' on the host, in server.mjs:7:30",
    "  earlier: read of '<b>[x]{0}\\x1b' by get_rows on gpu<0>, in server.mjs:6:3",
    '  group a246ba251677: 1 finding, 4 times in all; hit by node',
    'found use-after-free on ROCm_Host, bytes [0, 64), 2 times',
    '  later: read on the host, in server.mjs:9:43',
    "  earlier: free of 'ROCm_Host' on the host, in server.mjs:9:28",
    '  group f23a8f01d09d: 1 finding, 2 times in all; hit by node',
    'found write-after-read on Virtual_Host, bytes [0, 1), 2 times',
    "  later: raw write on the host, through the view of 'x', in server.mjs:12:92",
    "  earlier: read of 'x' by scale on Virtual0, in server.mjs:12:36",
    '  group ffe39e6355ce: 1 finding, 2 times in all; hit by node',
    'suppression race:known (line 1) had 2 hits',
    'unused suppression race:nothing (line 2)',
  ]);
});

test("its SARIF and its page have the order and the fix, and users' names stay text", async () => {
  const order = 'The read is in submit 2 of gpu<0>, and the host had waited for submit 1 only.';
  const fix =
    'Before the write, make the host wait for an event recorded on gpu<0> after submit 2.';
  const [{ results }] = toSarif(merged(), { version: '1.0.0', root: '/', problems: [] }).runs;
  expect(results[0].message.text).toContain(`'<b>\\[x\\]{{0}}\\\\x1b'`);
  expect(results[0].message.text).toContain(
    `${order} ${fix} One side counts as its enclosing span`,
  );
  expect(results[1].message.text).toMatch(
    /on the host\]\(1\)\. Free the buffer after its last use\.$/,
  );
  const page = await toHtml(merged(), [], []);
  for (const text of [order, fix]) expect(page).toContain(text.replace('<0>', '&lt;0&gt;'));
  expect(page).not.toContain('<b>');
});

test('a finding that has lost its sentences gets back the very same', async () => {
  const device = checkedDevice({ keepGoing: true });
  const scheduler = new Scheduler(device);
  const cache = scheduler.tensor('cache', 'f32', [1]);
  const input = scheduler.input('input', 'f32', [1]);
  const view = await input.map();
  await scheduler.compute(new Graph([ops.copy(input, cache), ops.scale(cache, 2)]));
  view[0] = 1;
  const sanitizer = new Sanitizer({ keepGoing: true });
  const buffer = sanitizer.buffer('buffer', 8);
  sanitizer.stream('first').access({ writes: [{ buffer }] });
  sanitizer.stream('second').access({ reads: [{ buffer, offset: 4 }] });
  buffer.free();

  const findings = [...device.sanitizer.claimFindings(), ...sanitizer.claimFindings()];
  expect(findings.map(({ kind, cause, raw }) => (cause ? 'cause' : raw ? 'raw' : kind))).toEqual(
    expect.arrayContaining(['cause', 'raw', 'read-after-write', 'free-in-flight']),
  );
  const bare = findings.map(({ sentences: _, ...finding }) => finding);
  expect(mergeReports([{ ...stored, findings: bare }]).findings).toEqual(findings);
});
