import { defineConfig } from 'vitest/config';

const common = { setupFiles: ['test/support/setup.ts'], testTimeout: 60_000, hookTimeout: 120_000 };

export default defineConfig({
  test: {
    projects: [
      { test: { ...common, name: 'quick', include: ['test/{unit,property,repro}/**/*.test.ts'] } },
      {
        test: {
          ...common,
          name: 'engines',
          include: ['test/engines/**/*.test.ts'],
          globalSetup: ['test/engines/install.ts'],
          // ggml's threads spin while they wait, so two engines at once slow each other badly.
          fileParallelism: false,
        },
      },
      {
        test: {
          ...common,
          name: 'full',
          include: ['test/property/**/*.test.ts'],
          env: { PROPERTY_SCALE: '40' },
          testTimeout: 900_000,
        },
      },
    ],
  },
});
