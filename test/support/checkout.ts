// For tests that need the native code built another way: with a sanitizer, or with a fault in it.
import { cpSync, mkdirSync, readFileSync, rmSync, symlinkSync } from 'node:fs';
import { expect } from 'vitest';
import { execute, root } from './processes.js';

const patient = { timeout: 1_500_000, maxBuffer: Infinity };

/** Copies the working tree to `folder`. The copy shares the installed packages and tools. */
export function copyCheckout(folder) {
  const listed = execute('git', ['ls-files', '-z', '--cached', '--others', '--exclude-standard']);
  for (const path of listed.stdout.split('\0').filter(Boolean))
    cpSync(`${root}${path}`, `${folder}/${path}`);
  mkdirSync(`${root}.tools`, { recursive: true });
  for (const linked of ['node_modules', '.tools'])
    symlinkSync(`${root}${linked}`, `${folder}/${linked}`);
  const run = (program, args, env) => execute(program, args, env, { cwd: folder, ...patient });

  return {
    /** Builds again what has changed. Little optimization makes that quicker. */
    build(flags = '', ...moreTargets) {
      const steps = [
        ['node_modules/.bin/cmake-js', 'build', `--CDCMAKE_CXX_FLAGS_RELEASE=-O1 ${flags}`],
        ...moreTargets.map((target) => ['cmake', '--build', 'build', '--target', target]),
        ['node_modules/.bin/tsc', '--noCheck'],
      ];
      for (const [program, ...args] of steps) {
        const { status, stdout, stderr } = run(program, args);
        expect(status, `${stdout}${stderr}`).toBe(0);
      }
    },

    /** Runs the copy's own tests, and names those that passed and those that failed. */
    test(project, files, env) {
      const output = `${folder}/results.json`;
      rmSync(output, { force: true });
      const flags = ['--project', project, '--reporter=json', '--bail=1', `--outputFile=${output}`];
      const vitest = ['node_modules/vitest/vitest.mjs', 'run', ...flags, ...files];
      const { status } = run(process.execPath, vitest, env);
      const { testResults } = JSON.parse(readFileSync(output, 'utf8'));
      const named = (outcome) =>
        testResults
          .flatMap(({ assertionResults }) => assertionResults)
          .filter((result) => result.status === outcome)
          .map(({ fullName }) => fullName);
      return { status, passed: named('passed'), failed: named('failed') };
    },
  };
}
