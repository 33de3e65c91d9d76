import { readFileSync } from 'node:fs';
import { pytorchCudaPrefix } from '../../scripts/tools.mjs';
import { hostfence, root, scratchFolder } from './processes.js';

export const programs = 'test/engines/programs/python';
export const prefix = pytorchCudaPrefix();
const report = scratchFolder()('report.json');

/** Runs conda-forge's PyTorch for CUDA on the virtual runtime, and adds the report to the result. */
export function pytorch(args, { flags = [], env = {}, cwd = root } = {}) {
  const result = hostfence(
    ['run', '--virtual-cuda', '--report', report, ...flags, '--', `${prefix}/bin/python`, ...args],
    { PYTHONDONTWRITEBYTECODE: '1', ...env },
    { timeout: 800_000, cwd },
  );
  return { ...result, ...JSON.parse(readFileSync(report, 'utf8')) };
}

export const unchecked = { env: { SANITIZE: '0' } };
export const prints = (text) => ({ status: 0, findings: [], stdout: `${text}\n` });
