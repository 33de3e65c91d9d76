/** What each command's help ends with. */
export const examples: Record<string, string[]> = {
  demo: ['hostfence demo --chunk 64'],
  run: [
    'hostfence run --virtual-igpu -- llama-perplexity -m tiny.gguf -f tiny.txt -ub 64',
    'hostfence run --virtual-cuda -- pytest',
  ],
  env: ['hostfence env > hostfence.env'],
  audit: ['hostfence audit build/bin --html audit.html'],
  check: ['hostfence check trace.jsonl --sarif trace.sarif'],
  fuzz: ['hostfence fuzz --seed 1 --runs 100'],
  selftest: ['hostfence selftest --json'],
  load: ['hostfence load tiny.gguf --checksums'],
  doctor: ['hostfence doctor --model 80G --context 16k'],
  model: ['hostfence model tiny.gguf --text tiny.txt'],
  build: ['hostfence build'],
};
