import { release } from 'node:os';
import type { GpuKind } from '../../addon.js';
import { readSystem as readLinuxFiles } from '../linux/gpus.js';
import type { SavedReading } from '../reading.js';
import { adaptersAmong, amd, nvidia, readingOfAdapters } from './adapters.js';
import { readHost } from './host-memory.js';
import { native } from './native.js';

const readSources = (): Parameters<typeof adaptersAmong> => [
  JSON.parse(native().readRegisteredAdapters()),
  JSON.parse(native().readDxgiAdapters()),
];

/** With `root`, it reads a copy of a Linux machine's files. */
export function readSystem(root?: string): SavedReading {
  if (root !== undefined) return readLinuxFiles(root);
  return {
    version: 1,
    platform: 'windows',
    kernel: release(),
    ...readHost(),
    ...readingOfAdapters(...readSources()),
  };
}

export const isGpuPresent = (kind: GpuKind): boolean =>
  adaptersAmong(...readSources()).some(({ vendor }) => vendor === { hip: amd, cuda: nvidia }[kind]);

/** Every user may open a GPU. */
export const whyGpuIsClosed = (): undefined => undefined;
