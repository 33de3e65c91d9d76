import { show } from '../validate.js';
import type { SourceFile } from './source-file.js';

/** What gets saved under a model's name by mistake. */
const impostors: [RegExp, string][] = [
  [/^$/, 'it is empty'],
  [/^version https:\/\/git-lfs/, 'it is a Git LFS pointer, not the model; run `git lfs pull`'],
  [
    /^<(!doctype|html|head|body|\?xml|error)/i,
    'it is a saved web page, not the model; download it again',
  ],
  [
    /^(\{\s*"(error|message|detail)"|entry not found|repository not found|invalid username|access to model|not found|40\d)/i,
    "it is a server's error message, not the model; download it again",
  ],
];

export function startOf(file: SourceFile): Buffer {
  const start = Buffer.alloc(Math.min(file.size, 64));
  file.read(start, 0);
  return start;
}

/** The error for a file that does not start as `format` does. */
export function notOfFormat(file: SourceFile, format: string): Error {
  const start = startOf(file).toString();
  const [, cause] = impostors.find(([pattern]) => pattern.test(start.trimStart())) ?? [];
  const isZip = start.startsWith('PK\u0003\u0004');
  if (isZip)
    return file.error(`it is a zip archive, such as a PyTorch checkpoint, and not ${format}`);
  return file.error(cause ?? `it is not ${format}: it starts with ${show(start.slice(0, 16))}`);
}
