// Tests choose their own options, whatever the shell that runs them has set.
for (const name of ['SANITIZE', 'GGML_SCHED_SANITIZE', 'HOSTFENCE_OPTIONS'])
  delete process.env[name];
