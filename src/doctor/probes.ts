// What HIP, Vulkan and ggml say. Each is asked in a process of its own, with a time limit: on the
// machines that need a doctor, a driver may hang or crash.
import { type ExecFileException, execFile } from 'node:child_process';
import { promisify } from 'node:util';
import { packageRoot } from '../addon.js';
import { killedAfter } from '../platform/index.js';
import { type GpuReading, gpuReading, type Reading } from '../platform/reading.js';
import { pciOf } from '../text.js';

const timeLimitMs = 20_000;

type View = Partial<GpuReading>;

async function outputOf(
  layer: string,
  [program = '', ...args]: string[],
  gaps: string[],
): Promise<string> {
  try {
    const options = { ...killedAfter(timeLimitMs), maxBuffer: 2 ** 26 };
    return (await promisify(execFile)(program, args, options)).stdout;
  } catch (error) {
    const { code, killed, signal, stderr = '' } = error as ExecFileException;
    const failure = stderr.trim().split('\n').at(-1) || `${program} ended with ${signal ?? code}`;
    const cause =
      code === 'ENOENT'
        ? `${program} is not installed`
        : killed
          ? 'it did not answer in 20 s'
          : failure;
    gaps.push(`no ${layer} reading: ${cause}`);
    return '';
  }
}

/** The AMD GPUs in the output of `vulkaninfo`, or with `vendor` another maker's. */
export function parseVulkaninfo(text: string, vendor = 0x1002): View[] {
  return text
    .split(/^GPU\d+:\s*$/m)
    .slice(1)
    .flatMap((section) => {
      const fieldOf = (name: string): string | undefined =>
        new RegExp(`^\\s*${name}\\s*= (.*\\S)`, 'm').exec(section)?.[1];
      if (Number(fieldOf('vendorID')) !== vendor) return [];
      const [domain, bus, device, part] = ['Domain', 'Bus', 'Device', 'Function'].map((name) =>
        Number(fieldOf(`pci${name}`)),
      ) as [number, number, number, number];
      const [heaps = ''] = /^memoryHeaps: .*?^memoryTypes: /ms.exec(section) ?? [];
      const vulkanHeaps = heaps.split(/memoryHeaps\[\d+\]:/).flatMap((heap) => {
        const size = /^\s*size\s*= (\d+)/m.exec(heap);
        return size
          ? { bytes: Number(size[1]), deviceLocal: heap.includes('DEVICE_LOCAL_BIT') }
          : [];
      });
      const type = /(INTEGRATED|DISCRETE)_GPU/.exec(fieldOf('deviceType') ?? '')?.[1];
      return {
        pci: Number.isNaN(domain + bus + device + part) ? null : pciOf(domain, bus, device, part),
        name: fieldOf('deviceName') ?? null,
        reportedIntegrated: type ? type === 'INTEGRATED' : null,
        vulkanHeaps: vulkanHeaps.length > 0 ? vulkanHeaps : null,
      };
    });
}

/** The totals in the output of llama.cpp's `--list-devices`, by the name that Vulkan gives. */
export function parseGgmlDevices(text: string): Map<string, number> {
  const lines = text.matchAll(/^\s*Vulkan\d+: (.*) \((\d+) MiB, \d+ MiB free\)/gm);
  return new Map(Array.from(lines, ([, name = '', total]) => [name, Number(total) * 2 ** 20]));
}

/** An earlier view wins, as the first of two Vulkan drivers for one GPU does in ggml. */
function addViews(
  devices: GpuReading[],
  views: readonly View[],
  isSet: (gpu: GpuReading) => boolean,
): void {
  const areAlone = devices.length === 1 && views.length === 1;
  const unjoined = new Set(devices);
  for (const view of views) {
    // Windows gives no PCI address. GPUs that have one name there have the same sizes too.
    const gpu =
      devices.find(({ pci }) => (pci && view.pci ? pci === view.pci : areAlone)) ??
      devices.find(
        (each) => !(each.pci && view.pci) && each.name === view.name && unjoined.has(each),
      );
    if (gpu) unjoined.delete(gpu);
    const known = Object.fromEntries(Object.entries(view).filter(([, value]) => value !== null));
    if (!gpu) devices.push(gpuReading(view));
    else if (!isSet(gpu)) Object.assign(gpu, known);
  }
}

/** `llama` is a program of llama.cpp, if the user has named one. */
export async function addProbes(reading: Reading, llama: string | undefined): Promise<void> {
  const { devices, gaps } = reading;
  const hip = await outputOf(
    'HIP',
    [process.execPath, `${packageRoot}dist/doctor/ask-hip.js`],
    gaps,
  );
  // A runtime may log to standard output too.
  addViews(devices, JSON.parse(/^\[.*\]$/m.exec(hip)?.[0] ?? '[]'), () => false);

  const totals = parseGgmlDevices(
    llama ? await outputOf('ggml', [llama, '--list-devices'], gaps) : '',
  );
  const views = parseVulkaninfo(await outputOf('Vulkan', ['vulkaninfo'], gaps));
  for (const view of views) view.ggmlTotalBytes = totals.get(view.name ?? '') ?? null;
  addViews(devices, views, ({ vulkanHeaps }) => vulkanHeaps !== null);
}
