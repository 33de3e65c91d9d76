import { Presets, SingleBar } from 'cli-progress';
import type { Command } from 'commander';
import { openDevice } from '../device/open.js';
import type { AllocationPolicy } from '../sanitize/options.js';
import { counted, inBytes, printable } from '../text.js';
import { type LoadedModel, type LoadOptions, loadModel } from '../weights/load.js';
import { infoOf, openModel } from '../weights/model.js';
import { describeDevice, deviceOption, tellChoice } from './devices.js';
import { asJson, tell } from './output.js';

interface Flags {
  device: string;
  only?: string[];
  allocation?: AllocationPolicy;
  checksums?: boolean;
  json?: boolean;
}

/** The bar draws only on a terminal. */
async function withBar(
  load: (onProgress: LoadOptions['onProgress']) => Promise<LoadedModel>,
): Promise<LoadedModel> {
  const format = '{bar} {percentage}% of {size}';
  const bar = new SingleBar(
    { format, stream: process.stderr, clearOnComplete: true, linewrap: true },
    Presets.shades_classic,
  );
  try {
    return await load(({ loadedBytes, totalBytes }) => {
      if (loadedBytes === 0) bar.start(totalBytes, 0, { size: inBytes(totalBytes) });
      else bar.update(loadedBytes);
    });
  } finally {
    bar.stop();
  }
}

async function load(path: string, { only, allocation, ...flags }: Flags): Promise<void> {
  // The model is opened first, so that a bad file is told as such whatever the device.
  const model = openModel(path);
  for (const note of model.notes) tell(note);
  const device = openDevice(flags.device);
  try {
    const started = performance.now();
    const loaded = await withBar((onProgress) =>
      loadModel(model, device, { only, allocation, onProgress }),
    );
    const seconds = (performance.now() - started) / 1000;
    const sums = flags.checksums ? await loaded.checksums() : undefined;
    const tensors = [...loaded.tensors.values()].map((tensor) => ({
      ...infoOf(tensor),
      pool: tensor.pool,
      sha256: sums?.get(tensor.name),
    }));
    const bytesIn = (wanted: string): number =>
      tensors.reduce((total, { pool, bytes }) => total + (pool === wanted ? bytes : 0), 0);
    const [deviceBytes, managedBytes] = [bytesIn('device'), bytesIn('managed')];

    tellChoice(device);
    if (flags.json) {
      console.log(asJson({ device: device.name, seconds, deviceBytes, managedBytes, tensors }));
      return;
    }
    for (const { sha256, name } of sums ? tensors : [])
      console.log(`${sha256}  ${printable(name)}`);
    console.log(
      `Loaded ${counted(tensors.length, 'tensor')} onto ${printable(describeDevice(device))} in ${seconds.toFixed(2)} s: ` +
        `${inBytes(deviceBytes)} in device memory, and ${inBytes(managedBytes)} in managed memory`,
    );
  } finally {
    model.close();
    await device.dispose();
  }
}

export function addCommand(program: Command): void {
  program
    .command('load')
    .description("stream a model's weights onto a device, without mapping its files")
    .argument(
      '<model>',
      'a safetensors file or index, a GGUF file or split, or a folder with one model',
    )
    .addOption(deviceOption())
    .option('--allocation <policy>', 'device, overflow (default on an integrated GPU) or managed')
    .option(
      '--only <name>',
      'load just this tensor; may be repeated',
      (name: string, earlier: string[] = []) => [...earlier, name],
    )
    .option('--checksums', "print each tensor's SHA-256, read back from the device")
    .option('--json', 'print the result as JSON')
    .action(load);
}
