// What the user has of a model: a size, its first megabytes, its config.json, or all of it.
import { existsSync, statSync } from 'node:fs';
import { basename, dirname, join } from 'node:path';
import { FileError, UsageError } from '../../errors.js';
import { type Survey, surveyModel } from '../../weights/survey.js';
import { cacheLayoutOf } from './cache-layout.js';
import { readConfigKeys } from './config-keys.js';
import type { Workload } from './need.js';

const configName = 'config.json';

/** `80G` and `80GiB` are binary. `80GB` is decimal, as model hubs show it. Gives nothing for other text. */
export function sizeIn(text: string): number | undefined {
  const [, number, unit = '', ending = ''] =
    /^(\d+(?:\.\d+)?) ?([KMGT])(i?B)?$/i.exec(text.trim()) ?? [];
  const base = ending.toUpperCase() === 'B' ? 1000 : 1024;
  const bytes = Math.round(Number(number) * base ** ('KMGT'.indexOf(unit.toUpperCase()) + 1));
  return Number.isSafeInteger(bytes) ? bytes : undefined;
}

async function surveyOf(model: string, hasSize: boolean): Promise<Survey> {
  const size = existsSync(model) ? undefined : sizeIn(model);
  if (size !== undefined) return { bytes: size, notes: [] };
  if (/\.json$/i.test(model) && !/\.index\.json$/i.test(model)) {
    const keys = await readConfigKeys(model);
    const isBesideWeights = !hasSize && basename(model) === configName;
    return {
      ...(isBesideWeights ? weightsIn(dirname(model)) : { bytes: undefined, notes: [] }),
      keys,
    };
  }
  const isFolder = statSync(model, { throwIfNoEntry: false })?.isDirectory();
  const config = join(isFolder ? model : dirname(model), configName);
  const survey = isFolder && hasSize && existsSync(config) ? weightsIn(model) : surveyModel(model);
  return survey.keys || !existsSync(config)
    ? survey
    : { ...survey, keys: await readConfigKeys(config) };
}

/** The config is all that was asked for, so a folder with no model in it is no error. */
function weightsIn(folder: string): Survey {
  try {
    return surveyModel(folder);
  } catch (error) {
    if (!(error instanceof FileError)) throw error;
    return { bytes: undefined, notes: [] };
  }
}

export async function readWorkload(
  model: string,
  {
    weightBytes,
    ...settings
  }: Omit<Workload, 'weightBytes' | 'layout' | 'notes'> & { weightBytes?: number },
): Promise<Workload> {
  const { bytes, keys, notes } = await surveyOf(model, weightBytes !== undefined);
  const size = weightBytes ?? bytes;
  if (size === undefined)
    throw new UsageError(
      `${model} does not tell the size of the weights; add it, as in --weights 80G`,
    );
  const layout = keys && cacheLayoutOf(keys);
  const guess =
    "The model's layers are not known, so the cache is that of a dense 70B model, which most stay under. Give its config.json or the start of its GGUF file, and --weights.";
  return {
    ...settings,
    weightBytes: size,
    layout,
    notes: [
      ...(weightBytes === undefined ? notes : []),
      ...(!layout && settings.context !== undefined ? [guess] : []),
    ],
  };
}
