// What an audit runs: each backend's rules, in each mode, on each kind of model.
import { type Architecture, architectureNames } from '../demo/architectures.js';
import { sampleText } from '../demo/sample-text.js';

export const profiles = {
  'hip-apu': 'HIP',
  cuda: 'CUDA',
  vulkan: 'Vulkan',
} as const;

export type Profile = keyof typeof profiles;

export interface Mode {
  name: string;
  program: string;
  args: string[];
  devices: number;
  /** Nobody splits tensors over integrated GPUs, so HIP's are discrete in such a mode. */
  isDiscrete?: boolean;
}

export interface Case {
  profile: Profile;
  mode: Mode;
  architecture: Architecture;
}

export const textFile = 'text.txt';
/** llama-perplexity writes every token's log-probabilities here. Its last log lines can get lost. */
export const resultFile = 'result.bin';
export const modelFileOf = (architecture: Architecture): string => `${architecture}.gguf`;

const words = (text: string): string[] => text.split(' ');

function perplexity(name: string, args: string, devices = 1): Mode {
  const chunks = `-f ${textFile} -c 256 -b 256 -ub 64 --chunks 2 --kl-divergence-base ${resultFile}`;
  return { name, program: 'llama-perplexity', args: words(`${chunks} ${args}`), devices };
}

/** The first mode also tells which models a build can load. */
export const modes: readonly Mode[] = [
  perplexity('chunked prompts', '-ngl 99'),
  perplexity('-nkvo', '-ngl 99 -nkvo'),
  perplexity('partial offload', '-ngl 2'),
  perplexity('pipelines', '-ngl 99', 2),
  { ...perplexity('-sm tensor', '-ngl 99 -sm tensor -fa on', 2), isDiscrete: true },
  {
    name: 'saving state',
    program: 'llama-save-load-state',
    args: [
      ...words('-c 256 -ub 16 -n 8 -s 1 -ngl 99 -p'),
      sampleText.slice(0, sampleText.indexOf('\n')),
    ],
    devices: 1,
  },
];

export const casesOf = (mode: Mode, models: readonly Architecture[] = architectureNames): Case[] =>
  models.flatMap((architecture) =>
    (Object.keys(profiles) as Profile[]).map((profile) => ({ profile, mode, architecture })),
  );

/** Naming the devices keeps a build with a real GPU from preferring that. */
export function argumentsOf({ mode, architecture }: Case): string[] {
  const devices = Array.from({ length: mode.devices }, (_, index) => `Virtual${index}`);
  return ['-m', modelFileOf(architecture), '-dev', devices.join(), '-t', '1', ...mode.args];
}
