// node-llama.mjs PREFIX MODEL TEXT: the tokens with which node-llama-cpp, installed under PREFIX,
// continues a text. It loads its ggml privately, and under other names.
import { readFileSync } from 'node:fs';
import { pathToFileURL } from 'node:url';

const [prefix, modelPath, textPath] = process.argv.slice(2);
const { getLlama } = await import(
  pathToFileURL(`${prefix}/node_modules/node-llama-cpp/dist/index.js`)
);
const llama = await getLlama({ gpu: false, build: 'never', skipDownload: true, logLevel: 'error' });
const model = await llama.loadModel({ modelPath, gpuLayers: 99, ignoreMemorySafetyChecks: true });
const context = await model.createContext({ contextSize: 1024, batchSize: 128, threads: 1 });
const prompt = model.tokenize(readFileSync(textPath, 'utf8')).slice(0, 500);

const steps = [];
const wanted = { confidence: true };
for await (const step of context.getSequence().evaluateWithMetadata(prompt, wanted)) {
  if (steps.push(step) === 8) break;
}
console.log(JSON.stringify(steps));
await llama.dispose();
