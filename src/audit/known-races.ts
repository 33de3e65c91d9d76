// The races that are known in llama.cpp, and what a run on the virtual device cannot tell of them.
import type { Finding } from '../sanitize/report.js';
import type { Case } from './cases.js';

export interface KnownRace {
  name: string;
  title: string;
  affected: string;
  link?: string;
  matches(finding: Finding, hit: Case): boolean;
}

const pull = (number: number): string => `https://github.com/ggml-org/llama.cpp/pull/${number}`;
const compute = 'ggml_backend_graph_compute_async';
const copy = 'ggml_backend_tensor_copy_async';

const isBetweenDevices = ({ earlier, later }: Finding): boolean =>
  later.on !== 'host' && [earlier.call, later.call].includes(copy);

export const knownRaces: readonly KnownRace[] = [
  {
    name: 'inputs',
    title: "The host writes a chunk's inputs while the GPU has yet to read the last chunk's",
    affected:
      "AMD's integrated GPUs under HIP, if the HIP backend computes on host buffers. Upstream's did " +
      'from July to September 2026, and so do forks that turn that on. Today upstream avoids the ' +
      'race on HIP by refusing host buffers, and leaves it in the scheduler. To see what your ' +
      'backend does, use `hostfence run` on that GPU.',
    link: pull(28604),
    matches: ({ kind, buffer, earlier, later }) =>
      kind !== 'free-in-flight' &&
      buffer === 'Virtual_Host' &&
      earlier.call === compute &&
      later.on === 'host' &&
      later.access === 'write',
  },
  {
    name: 'copy-source',
    title: 'A CPU split overwrites the source of a pending upload',
    affected: 'Vulkan, on any GPU, when part of the graph runs on the CPU.',
    link: pull(26040),
    matches: ({ kind, earlier, later }) =>
      kind === 'write-after-read' && earlier.call === copy && later.on === 'host',
  },
  {
    name: 'all-reduce',
    title: "With -sm tensor, one GPU's copy overwrites a buffer that the other still uses",
    affected:
      "Several GPUs with -sm tensor and ggml's fallback all-reduce. That is HIP's default, unless it " +
      "is built with RCCL. It is not CUDA's, which has NCCL and an all-reduce of its own.",
    matches: (finding, { mode }) => mode.name === '-sm tensor' && isBetweenDevices(finding),
  },
  {
    name: 'pipeline',
    title: 'A reused graph overwrites its copy on the next GPU of a pipeline',
    affected: 'Several GPUs under CUDA or HIP, with the layers split between them.',
    link: pull(20463),
    matches: (finding, { mode }) => mode.name === 'pipelines' && isBetweenDevices(finding),
  },
  {
    name: 'free',
    title: 'A context is freed while its last decode, whose logits nobody fetched, is pending',
    affected: 'Vulkan. In CUDA and HIP a free waits for the device.',
    matches: ({ kind }, { mode, profile }) =>
      kind === 'free-in-flight' && mode.name === 'saving state' && profile === 'vulkan',
  },
];
