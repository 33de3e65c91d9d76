// watchdog FOLDER PID: cleans up after a `hostfence run` that was killed outright.
import { rmSync } from 'node:fs';
import { Descendants } from '../platform/index.js';

const [folder, pid] = process.argv.slice(2);
if (folder) {
  await new Descendants(folder, Number(pid)).end();
  rmSync(folder, { recursive: true, force: true });
}
