import {
  type Device,
  type Finding,
  type InputPolicy,
  openDevice,
  Sanitizer,
  Scheduler,
  type SchedulerStats,
  UsageError,
} from '../index.js';
import { type LlamaConfig, readLlamaConfig } from './llama-config.js';
import { loadLlamaWeights } from './llama-weights.js';
import type { ModelFile } from './model-file.js';
import { Prefill } from './prefill.js';
import { tokenize } from './tokenizer.js';

/** A longer text is evaluated in independent windows of this many tokens. */
const longestContext = 1024;

export interface PolicyResult extends Omit<SchedulerStats, 'computes'> {
  inputs: InputPolicy;
  perplexity: number;
  findings: Finding[];
}

export interface Comparison {
  /** The device is disposed by now, and serves only to be described. */
  device: Device;
  tokens: number;
  chunk: number;
  results: PolicyResult[];
}

interface Task {
  device: string;
  file: ModelFile;
  config: LlamaConfig;
  tokens: Int32Array;
  context: number;
  chunk: number;
}

/** Minus the log of the probability that `logits` give to `token`. */
function surprise(logits: Float32Array, token: number): number {
  const largest = logits.reduce((a, b) => Math.max(a, b));
  const sum = logits.reduce((total, logit) => total + Math.exp(logit - largest), 0);
  return largest + Math.log(sum) - (logits[token] as number);
}

async function perplexityOf(prefill: Prefill, tokens: Int32Array): Promise<number> {
  const { context, config } = prefill;
  const rowLength = config.vocabulary.length;
  let total = 0;
  let next = 1;
  // The last token has no successor to predict, so it is never an input.
  const prompt = tokens.subarray(0, -1);
  for (let start = 0; start < prompt.length; start += context) {
    for (const download of await prefill.submit(prompt.subarray(start, start + context))) {
      const logits = await download.read();
      for (let row = 0; row < logits.length; row += rowLength) {
        total += surprise(logits.subarray(row, row + rowLength), tokens[next++] as number);
      }
    }
  }
  return Math.exp(total / prompt.length);
}

async function evaluate(task: Task, inputs: InputPolicy): Promise<[Device, PolicyResult]> {
  const sanitizer = new Sanitizer({ keepGoing: true });
  const device = openDevice(task.device, { sanitizer, hostCompute: true });
  try {
    const scheduler = new Scheduler(device, { inputs });
    const weights = await loadLlamaWeights(scheduler, task.file, task.config);
    const waitsToLoad = scheduler.stats.fullWaits;
    const prefill = new Prefill(scheduler, task.config, weights, task.context, task.chunk);
    const perplexity = await perplexityOf(prefill, task.tokens);
    const { fullWaits, slotWaits, ringBytes } = scheduler.stats;
    const findings = sanitizer.claimFindings();
    const result = { inputs, perplexity, fullWaits: fullWaits - waitsToLoad, slotWaits, ringBytes };
    return [device, { ...result, findings }];
  } finally {
    await device.dispose();
  }
}

/** Evaluates `text` once under each input policy, always with checking on. */
export async function comparePolicies(
  device: string,
  file: ModelFile,
  text: string,
  chunk: number,
): Promise<Comparison> {
  const config = readLlamaConfig(file);
  const tokens = tokenize(file, config.vocabulary, text);
  const context = Math.min(tokens.length - 1, config.trainedContext, longestContext);
  if (context <= chunk) {
    throw new UsageError(
      `the race needs two chunks, and a prompt of ${context} tokens fits in one of ${chunk}; ` +
        'use a smaller --chunk or a longer text',
    );
  }

  const task = { device, file, config, tokens, context, chunk };
  const [chosen, direct] = await evaluate(task, 'direct');
  const results = [direct];
  for (const inputs of ['copy', 'sync', 'ring'] as const)
    results.push((await evaluate(task, inputs))[1]);
  return { device: chosen, tokens: tokens.length - 1, chunk, results };
}
