import { readFileSync } from 'node:fs';
import { packageRoot } from '../addon.js';

export const manifest: { version: string; description: string } = JSON.parse(
  readFileSync(`${packageRoot}package.json`, 'utf8'),
);
