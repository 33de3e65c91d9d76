import { buildFolder } from '../stand-in/paths.js';

// Tests choose their own options, whatever the shell that runs them has set.
for (const name of ['SANITIZE', 'GGML_SCHED_SANITIZE']) delete process.env[name];
process.env.HOSTFENCE_OPTIONS = process.env.TEST_OPTIONS ?? '';
process.env.XDG_CACHE_HOME = `${buildFolder}/test-cache`;

// Node needs a sanitizer's runtime preloaded, but shells and compilers crash under ThreadSanitizer's.
if (process.env.NATIVE_SANITIZERS && process.env.LD_PRELOAD) {
  process.env.NODE_PRELOAD = process.env.LD_PRELOAD;
  delete process.env.LD_PRELOAD;
}
