// The commands and the checker in Node, under Wine.
import { copyFileSync, readdirSync } from 'node:fs';
import { describe, expect, test } from 'vitest';
import { hostfence as onLinux } from '../support/processes.js';
import { drive, onDrive, winePrefix } from './paths.js';
import { file, hostfence, readJson, runModule } from './wine.js';

test('the machine has no drive Z:', () => {
  expect(readdirSync(`${winePrefix}/dosdevices`)).toEqual(expect.not.arrayContaining(['z:']));
  expect(
    runModule("import { existsSync } from 'node:fs'; console.log(existsSync('/proc/meminfo'))")
      .stdout,
  ).toBe('false\n');
});

test("the demo has Linux's table, and leaves nothing behind", () => {
  // The last digits depend on the C library's exp and sin.
  const tableOf = ({ stdout }) =>
    stdout.match(/^(direct|copy|sync|ring) .*/gm).map((row) => row.replace(/(\d+\.\d)\d+/, '$1'));
  const result = hostfence(['demo'], { TMP: '.', TEMP: '.' });
  expect(result.status, result.stderr).toBe(0);
  expect(tableOf(result)).toEqual(tableOf(onLinux(['demo', '--device', 'virtual'])));
  expect(result.stdout).toMatch(/Later: write of 'inp_tokens'.*\n +#0 Prefill.setInputs/);
  expect(readdirSync(file('.')).filter((name) => name.startsWith('hostfence-'))).toEqual([]);
});

test('selftest passes on the virtual device, and names the one check that needs a compiler', () => {
  const { status, stdout } = hostfence(['selftest', '--device', 'virtual']);
  expect(status, stdout).toBe(0);
  expect(stdout).toMatch(/14 of 15 checks pass\s+Not run: a user's op .* g\+\+.*direct corrupts/s);
});

test('the fuzzer passes the ring, and fails direct', () => {
  const fuzz = (inputs) =>
    hostfence(['fuzz', '--runs', '20', '--seed', '1', '--workers', '2', '--inputs', inputs]);
  expect(fuzz('ring').status).toBe(0);
  expect(fuzz('direct')).toMatchObject({ status: 66 });
});

test('check reads CRLF from standard input, and gives SARIF addresses with forward slashes', () => {
  const stack = (file) => [`step (${file}:7:1)`];
  const range = [{ buffer: 'p' }];
  const traceOf = (...between) =>
    [
      { op: 'alloc', buffer: 'p', size: 8 },
      { op: 'access', on: 's', reads: range, stack: stack('C:\\elsewhere\\up load.js') },
      ...between,
      { op: 'access', on: 'host', writes: range, stack: stack(onDrive(file('src/é/fill.js'))) },
    ]
      .map((event) => `${JSON.stringify(event)}\r\n`)
      .join('');
  const check = (input) => hostfence(['check', '--sarif', 'out.sarif'], {}, { input }).status;
  expect(check(traceOf({ op: 'sync' }))).toBe(0);
  expect(check(traceOf())).toBe(66);
  const [{ locations, relatedLocations }] = readJson('out.sarif').runs[0].results;
  expect(
    [locations[0], relatedLocations[0]].map(
      ({ physicalLocation }) => physicalLocation.artifactLocation,
    ),
  ).toEqual([
    { uri: 'src/%C3%A9/fill.js', uriBaseId: '%SRCROOT%' },
    { uri: 'file:///C:/elsewhere/up%20load.js' },
  ]);
});

const upload = (twin) => `
  import { openDevice } from 'hostfence';
  const device = openDevice('virtual');
  const [source, target] = ['pinned', 'device'].map((type) => device.allocate(type, 8, type));
  const [stream, view] = [device.createStream('uploads'), source.map()];
  stream.copy(source, target, { size: 4 });
  view[4] = 1; // This store is beside the pending bytes, on their page.
  ${twin === 'clean' ? 'await stream.synchronize();' : ''}
  view[0] = 2;
  try { await stream.synchronize(); } catch (error) { console.log(error.name); }
  // The guard must leave WebAssembly its own traps.
  const bytes = '0061736d010000000105016000017f0302010005030100010705010166' + '00000a0b010900418080042802000b';
  try { new WebAssembly.Instance(new WebAssembly.Module(Buffer.from(bytes, 'hex'))).exports.f(); }
  catch (error) { console.log(error.name); }
  process.exit(0);`;

describe.each(['trap', 'compare'])('the guard %s', (guard) => {
  const run = (twin, program) => {
    const HOSTFENCE_OPTIONS = `report=${onDrive(file('报告 1.json'))}:guard=${guard}`;
    return {
      ...runModule(upload(twin), { SANITIZE: '1', HOSTFENCE_OPTIONS }, program),
      ...readJson('报告 1.json'),
    };
  };

  test('sees a raw store, whose finding is the exit code though the error was caught', () => {
    expect(run('racy')).toMatchObject({
      status: 66,
      stdout: 'RaceError\nRuntimeError\n',
      findings: [
        {
          kind: 'write-after-read',
          guard,
          offset: 0,
          earlier: { on: 'uploads' },
          later: { on: 'host' },
        },
      ],
    });
  });

  test('passes the clean twin, also in an executable of another name', () => {
    copyFileSync(`${drive}/node/node.exe`, file('server.exe'));
    expect(run('clean', onDrive(file('server.exe')))).toMatchObject({
      status: 0,
      stdout: 'RuntimeError\n',
      findings: [],
    });
  });
});

test('env writes settings for PowerShell by default', () => {
  expect(hostfence(['env', '--library', 'C:/hostfence/hostfence_preload.dll']).stdout).toBe(
    '$env:GGML_BACKEND_PATH = "C:\\hostfence\\hostfence_preload.dll"\n$env:HOSTFENCE_OPTIONS = "inputs=ring:sanitize=0:protect=1"\n',
  );
});
