// The small ggml programs do on Windows's DLLs what they do on Linux, where other tests hold each to
// its right result.
import { readFileSync, rmSync, symlinkSync } from 'node:fs';
import { describe, expect, test } from 'vitest';
import { compileAgainstEngine, preloaded } from '../engines/engine.js';
import { root } from '../support/processes.js';
import { compileAgainstLlama, library, loadsBackends } from './llama.js';
import { onDrive } from './paths.js';
import { file, onWine, readJson } from './wine.js';

const leftOut = {
  server: 'it waits for a signal',
  forking: 'Windows has no fork',
  crash: 'a crash has another code, which run.test.ts has',
  ownBackend: 'it links a CPU backend, which this build only loads',
};

const scenarios = ['scenarios', 'transfers'].flatMap((source) => {
  const path = `test/engines/programs/${source}.c`;
  const programs = {
    linux: compileAgainstEngine(source, source),
    windows: compileAgainstLlama(path, `${source}.exe`, '-Wl,--defsym,ggml_backend_cpu_init=abort'),
  };
  const names = readFileSync(`${root}${path}`, 'utf8').match(/(?<=SCENARIO\()\w+/g);
  return names.filter((name) => !leftOut[name]).map((name) => [name, programs]);
});

symlinkSync(library, file('hostfence_preload.dll'));

function underWine([program, ...args], options) {
  rmSync(file('report.json'), { force: true });
  const result = onWine(program, args, {
    ...loadsBackends,
    GGML_BACKEND_PATH: '.\\hostfence_preload.dll',
    HOSTFENCE_OPTIONS: `virtual_igpu=1:report=${onDrive(file('report.json'))}:${options}`,
  });
  return { ...result, ...readJson('report.json') };
}

function essenceOf({ status, stdout, findings }) {
  const sideOf = ({ on, access, call, label }) => ({ on, access, call, label });
  return {
    status,
    stdout,
    findings: findings.map(({ kind, buffer, guard, earlier, later }) => ({
      ...{ kind, buffer, guard },
      earlier: sideOf(earlier),
      later: sideOf(later),
    })),
  };
}

// These have no race with the default options.
const isClean = (name) => /^(besideView|downloadedInput|uploadOfDownload|movedInput)$/.test(name);

describe.each(scenarios)('%s', (name, { linux, windows }) => {
  const copies = name === 'copyFromHost' ? 'target' : 'source';
  test.each([
    ['racy', 'direct'],
    ['clean', 'direct'],
    ...(process.env.EVERY_ROW ? [['racy', 'ring']] : []),
  ])('%s under %s', (twin, inputs) => {
    const options = `sanitize=1:virtual_count=2:virtual_copies=${copies}:inputs=${inputs}`;
    const result = essenceOf(underWine([windows, name, twin], options));
    const reference = essenceOf(preloaded([linux, name, twin], options));
    // Which thread races first is up to the system.
    if (name === 'threads')
      for (const { findings } of [result, reference])
        for (const { earlier } of findings) earlier.on = '';
    expect(result).toEqual(reference);
    if (inputs === 'direct') expect(result.status === 66).toBe(twin === 'racy' && !isClean(name));
  });
});
