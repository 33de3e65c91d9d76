// The addon, the GPU devices, the ggml hooks and the runtime layer run their own tests under the compiler's
// sanitizers. The C library's tests do so in projects of their own.
import { readdirSync, readFileSync, rmSync } from 'node:fs';
import { beforeAll, describe, expect, test } from 'vitest';
import { copyCheckout } from '../support/checkout.js';
import { execute, scratchFolder } from '../support/processes.js';

const inFolder = (folder, names) =>
  names.split(' ').map((name) => `test/${folder}/${name}.test.ts`);
const ggml = [
  'the ggml hooks',
  'engines:programs',
  inFolder('engines', 'policies slots transfers'),
];
const layer = [
  'the runtime layer',
  'extra:core',
  inFolder('runtime', 'host-functions.extra ring.extra'),
];
const gpus = ['hip', 'cuda'].map((name) => [`the ${name} device`, `extra:${name}-stand-in`, []]);
const addon = [
  'the addon',
  'quick:core',
  [
    ...inFolder('device', 'device fenced-ring'),
    ...inFolder('sanitize', 'checker guards trace'),
    ...inFolder('sched', 'scheduler disposal'),
  ],
];

describe.each([
  ['address', 'asan'],
  ['thread', 'tsan'],
])('under the %s sanitizer', (name, runtime) => {
  const file = scratchFolder();
  const copy = copyCheckout(file('copy'));
  beforeAll(() => copy.build(`-fsanitize=${name} -g1`, 'stand_in_hip', 'stand_in_cuda'), 1_500_000);

  // Reports go to files, because many tests expect their program to fail anyway.
  const log = `log_path=${file('report')}`;
  // In a racy test, the compare guard reads the very bytes that the program is storing to.
  const suppressions = file('suppressions', 'race:hostfence::CompareGuard::compare\n');
  const env = {
    NATIVE_SANITIZERS: name,
    LD_PRELOAD: execute('cc', [`-print-file-name=lib${runtime}.so`]).stdout.trim(),
    // One program crashes on purpose. Any other crash fails its own test.
    ASAN_OPTIONS: `${log}:handle_segv=0:detect_leaks=0:verify_asan_link_order=0:allocator_may_return_null=1`,
    // OpenMP never joins the threads that it starts for ggml.
    TSAN_OPTIONS: `${log}:handle_segv=0:report_thread_leaks=0:suppressions=${suppressions}:ignore_noninstrumented_modules=1`,
  };

  test.each(['hostfence.node', 'libhostfence_preload.so'])('%s is instrumented', (built) => {
    const { stdout } = execute('nm', ['-D', file(`copy/build/Release/${built}`)]);
    expect(stdout).toContain(`__${runtime}_`);
  });

  test.each([addon, ...gpus, ggml, layer])('%s', (_, project, files) => {
    const { status, passed, failed } = copy.test(project, files, env);
    const reports = readdirSync(file('.')).filter((each) => each.startsWith('report'));
    const texts = reports.map((each) => readFileSync(file(each), 'utf8'));
    for (const each of reports) rmSync(file(each));
    expect(texts.join('').slice(0, 6000)).toBe('');
    expect({ status, failed }).toEqual({ status: 0, failed: [] });
    expect(passed.length).toBeGreaterThan(20);
  });
});
