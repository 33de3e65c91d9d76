import { defineConfig } from 'vitest/config';
import { standInEnv } from './test/stand-in/paths.js';

const buildStandIns = { globalSetup: ['test/stand-in/build.ts'] };
const installLibrary = { globalSetup: ['test/capi/install.ts'] };
const installEngines = { globalSetup: ['test/engines/install.ts'], testTimeout: 180_000 };
const installWine = {
  globalSetup: [...installEngines.globalSetup, 'test/windows/install.ts'],
  testTimeout: 180_000,
};
const withLibrary = 'test/engines/{languages,linked}.test.ts';

function project(name, include, settings = {}) {
  const common = {
    setupFiles: ['test/support/setup.ts'],
    testTimeout: 60_000,
    hookTimeout: 120_000,
  };
  return { test: { ...common, name, include, ...settings } };
}

/** The same tests, on whichever device TEST_DEVICE names. */
function deviceSuite(name, device, { HOSTFENCE_OPTIONS = '', ...env }, settings = {}) {
  return project(name, ['test/**/*.device.test.ts'], {
    env: { TEST_DEVICE: device, TEST_OPTIONS: HOSTFENCE_OPTIONS, ...env },
    ...settings,
  });
}

/** A file's suffix says what it costs, and so which command runs it. */
const costly = 'test/**/*.{extra,full,device,gpu}.test.ts';
const slow = { testTimeout: 900_000 };
const scaled = (scale, env = {}) => ({ ...env, PROPERTY_SCALE: String(scale) });

export default defineConfig({
  test: {
    maxWorkers: '100%',
    projects: [
      project('quick:core', ['test/**/*.test.ts'], {
        exclude: [costly, 'test/{engines,windows}/**'],
      }),
      project('quick:examples', ['examples/**/*.test.ts']),
      deviceSuite('quick:virtual', 'virtual', {}),

      project('extra:core', ['test/**/*.extra.test.ts'], {
        exclude: ['test/capi/**'],
        ...buildStandIns,
      }),
      project('extra:capi', ['test/capi/*.extra.test.ts'], installLibrary),
      deviceSuite('extra:hip-stand-in', 'hip', scaled(0.5, standInEnv())),
      deviceSuite('extra:cuda-stand-in', 'cuda', scaled(0.5, standInEnv())),

      project('engines:programs', ['test/engines/*.test.ts'], {
        exclude: [costly, withLibrary],
        ...installEngines,
      }),
      project('engines:linked', [withLibrary], {
        ...installEngines,
        globalSetup: [...installEngines.globalSetup, ...installLibrary.globalSetup],
      }),
      project('engines:wine', ['test/windows/*.test.ts'], { exclude: [costly], ...installWine }),

      project('full:wine', ['test/windows/*.full.test.ts'], {
        ...installWine,
        ...slow,
        fileParallelism: false,
      }),
      project(
        'full:engine-rows',
        ['test/windows/{scenarios,memory}.test.ts', 'test/engines/policies.test.ts'],
        {
          env: { EVERY_ROW: '1' },
          ...installWine,
          ...slow,
        },
      ),
      project('full:core', ['test/property/**/*.test.ts'], { env: scaled(15), ...slow }),
      project('full:engines', ['test/engines/*.full.test.ts'], {
        globalSetup: ['test/engines/install-full.ts'],
        ...slow,
        fileParallelism: false,
      }),
      ...['address,undefined', 'thread'].map((NATIVE_SANITIZERS) =>
        project(`full:${NATIVE_SANITIZERS}`, ['test/capi/{races,manners,ring}.extra.test.ts'], {
          env: { NATIVE_SANITIZERS },
          ...installLibrary,
          ...slow,
        }),
      ),
      project(
        'full:rows',
        ['test/{capi/failures,capi/packaging,sched/many-inputs}.extra.test.ts'],
        {
          env: { EVERY_ROW: '1' },
          ...installLibrary,
          ...slow,
        },
      ),
      project('full:slow', ['test/**/*.full.test.ts'], {
        exclude: ['test/{engines,windows}/**'],
        ...slow,
        fileParallelism: false,
      }),
      deviceSuite('full:virtual', 'virtual', scaled(15), slow),
      deviceSuite('full:hip-stand-in', 'hip', scaled(3, standInEnv('timing=random:1')), {
        ...slow,
        ...buildStandIns,
      }),
      deviceSuite('full:cuda-stand-in', 'cuda', scaled(3, standInEnv('timing=threaded')), slow),

      deviceSuite(
        'gpu',
        process.env.TEST_DEVICE ?? 'auto',
        { HOSTFENCE_OPTIONS: process.env.HOSTFENCE_OPTIONS },
        {
          ...slow,
          include: ['test/**/*.{device,gpu}.test.ts'],
          globalSetup: ['test/support/require-gpu.ts'],
        },
      ),
    ],
  },
});
