// racy.mjs [clean]: rewrites the source of a pending copy, and swallows the error.
import { openDevice } from 'hostfence';

const device = openDevice('virtual');
const [source, target] = ['source', 'target'].map((name) => device.allocate('pinned', 1, name));
const stream = device.createStream();
source.write((bytes) => bytes.fill(1));
stream.copy(source, target);
if (process.argv[2] === 'clean') await stream.synchronize();
await (async () => source.write((bytes) => bytes.fill(2)))().catch(() => {});
await stream.synchronize();
console.log(...target.read());
