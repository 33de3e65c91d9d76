// What a finding does to a whole program.
import { readFileSync } from 'node:fs';
import { expect, test } from 'vitest';
import { runModule, scratchFolder } from '../support/processes.js';

const file = scratchFolder();
const on = { SANITIZE: '1' };
const prelude = `
  const { Graph, openDevice, ops, Scheduler } = await import('hostfence');
  const device = openDevice('virtual');
  const scheduler = new Scheduler(device);
  const input = scheduler.input('x', 'f32', [1]);
  const doubled = ops.scale(input, 2);
  const view = await input.map();
  view[0] = 1;
  await scheduler.compute(new Graph([doubled]));
`;
const finish = 'view[0] = 5; console.log(...(await scheduler.read(doubled)));';
const racy = prelude + finish;
const reportsIn = (text) => text.match(/write-after-read on/g)?.length ?? 0;

test('unchecked, a raw store over a pending read silently corrupts', () => {
  expect(runModule(racy)).toMatchObject({ status: 0, stdout: '10\n', stderr: '' });
});

test.each(['SANITIZE', 'GGML_SCHED_SANITIZE'])(
  '%s=1 stops it with one report of both sides',
  (name) => {
    const { status, stdout, stderr } = runModule(racy, { [name]: '1' });
    expect([status, stdout, reportsIn(stderr)]).toEqual([66, '', 1]);
    expect(stderr).toMatch(/raw write on the host, after Scheduler.compute:\r?\n +#0 .*eval/);
    expect(stderr).toMatch(/Earlier: read of 'x' by scale on Virtual0.*\r?\n +#0 .*eval/);
  },
);

test('its twin that waits is clean and right', () => {
  const result = runModule(`${prelude} await input.whenSafeToWrite(); ${finish}`, on);
  expect(result).toMatchObject({ status: 0, stdout: '2\n', stderr: '' });
});

test.each([
  ['the error is swallowed', `${prelude} try { ${finish} } catch {}`],
  ['the program then exits with 0', `${prelude} try { ${finish} } catch { process.exit(0); }`],
  ['a handler swallows it', `process.on('uncaughtException', () => {}); ${racy}`],
  ['no call follows the store', `${prelude} view[0] = 5;`],
])('the exit code is 66 when %s', (_, source) => {
  const { status, stderr } = runModule(source, on);
  expect([status, reportsIn(stderr)]).toEqual([66, 1]);
});

test('a claimed finding is silent, and leaves the exit code alone', () => {
  const source = `${prelude} try { ${finish} } catch { console.log(device.sanitizer.claimFindings().length); }`;
  expect(runModule(source, on)).toMatchObject({ status: 0, stdout: '1\n', stderr: '' });
});

test('keep_going finishes the program, writes the report and exits 66', () => {
  const env = { ...on, HOSTFENCE_OPTIONS: `keep_going=1:report=${file('report.json')}` };
  expect(runModule(racy, env)).toMatchObject({ status: 66, stdout: '10\n' });
  expect(JSON.parse(readFileSync(file('report.json'), 'utf8'))).toMatchObject({
    version: 1,
    findings: [{ kind: 'write-after-read', earlier: { on: 'Virtual0' }, later: { on: 'host' } }],
    stats: { submits: 2, ringBytes: 0 },
  });
});

test('abort_on_error raises SIGABRT after the report', () => {
  const { signal, stderr } = runModule(racy, { ...on, HOSTFENCE_OPTIONS: 'abort_on_error=1' });
  expect([signal, reportsIn(stderr)]).toEqual(['SIGABRT', 1]);
});

test("another tool's SANITIZE leaves checking off, and says so once", () => {
  const { status, stderr } = runModule(`${racy} openDevice('virtual');`, { SANITIZE: 'address' });
  expect(status).toBe(0);
  expect(stderr).toMatch(/^hostfence: SANITIZE=address [^\n]*checking is off[^\n]*\n$/);
});

test('WebAssembly traps still reach JavaScript while pages are guarded', () => {
  // A module with one page of memory, and a function that loads from the address it is given.
  const module =
    '0061736d0100000001060160017f017f030201000503010001070501016600000a0901070020002802000b';
  const source = `${prelude}
    const { instance } = await WebAssembly.instantiate(Buffer.from('${module}', 'hex'));
    try { instance.exports.f(1 << 20); } catch (error) { console.log(error.name); }`;
  expect(runModule(source, on)).toMatchObject({ status: 0, stdout: 'RuntimeError\n' });
});

test('views, and work in flight, survive the collection of everything else', () => {
  const source = `
    const view = await (async () => { ${prelude} return view; })();
    for (let i = 0; i < 5; i++) { gc(); await new Promise(setImmediate); }
    console.log(view[0]);`;
  expect(runModule(source, on, ['--expose-gc'])).toMatchObject({ status: 0, stdout: '1\n' });
});

test('a worker can be terminated in the middle of a wait', () => {
  const work = `(async () => { ${prelude}
    const big = scheduler.tensor('big', 'f32', [400, 400]);
    await scheduler.compute(new Graph([ops.add(ops.mulMat(big, big), input)]));
    scheduler.synchronize();
    (await import('node:worker_threads')).parentPort.postMessage(0);
  })()`;
  const source = `
    import { once } from 'node:events';
    import { Worker } from 'node:worker_threads';
    for (let i = 0; i < 3; i++) {
      const worker = new Worker(${JSON.stringify(work)}, { eval: true });
      await once(worker, 'message');
      await worker.terminate();
    }
    ${racy}`;
  const { status, stderr } = runModule(source, on);
  expect([status, reportsIn(stderr)]).toEqual([66, 1]);
});

test.each([
  ['swallows the error', `try { ${finish} } catch {}`, 66],
  ['dies of it, unheard', finish, 66],
  ['is terminated', `try { ${finish} } catch { parentPort.postMessage(0); for (;;); }`, 66],
  ['is terminated before its next call', 'view[0] = 5; parentPort.postMessage(0); for (;;);', 66],
  ['claims it', `try { ${finish} } catch { device.sanitizer.claimFindings(); }`, 0],
])('when a worker thread races and %s, the process knows', (_, ending, code) => {
  const work = `const { parentPort } = require('node:worker_threads'); (async () => { ${prelude} ${ending} })()`;
  const source = `
    import { Worker } from 'node:worker_threads';
    const worker = new Worker(${JSON.stringify(work)}, { eval: true, execArgv: [] });
    worker.on('error', () => {}).on('message', () => worker.terminate());`;
  const { status, stderr } = runModule(source, on);
  expect([status, reportsIn(stderr)]).toEqual([code, code === 0 ? 0 : 1]);
});
