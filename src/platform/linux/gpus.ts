import { accessSync, constants } from 'node:fs';
import { basename } from 'node:path';
import type { GpuKind } from '../../addon.js';
import { FileError } from '../../errors.js';
import { pciOf } from '../../text.js';
import { orNull } from '../looking.js';
import type { GpuReading, SavedReading } from '../reading.js';
import { bytesKeptByDriver, readHost } from './host-memory.js';
import { numberIn, SystemFiles } from './system-files.js';

const drm = 'sys/class/drm';
const topology = 'sys/class/kfd/kfd/topology/nodes';
const [amd, nvidia] = ['0x1002', '0x10de'];
const vendors: Record<string, string> = { [nvidia]: 'NVIDIA', '0x8086': 'Intel' };
const pciAddress = /^[\da-f]{4,}:[\da-f]{2}:[\da-f]{2}\.\d$/;

/** A GPU as one layer knows it, with the identities by which another's view can be joined to it. */
interface View {
  reading: Partial<GpuReading>;
  renderMinor: number | null;
}

function readCard(files: SystemFiles, card: string): View | string {
  const device = `${drm}/${card}/device`;
  const entries = files.names(device) ?? [];
  const real = files.resolve(device);
  const pci = [files.fields(`${device}/uevent`).get('PCI_SLOT_NAME'), basename(real ?? '')]
    .map((name) => name?.toLowerCase())
    .find((name) => pciAddress.test(name ?? ''));
  const vendor = files.text(`${device}/vendor`)?.toLowerCase();
  const isAmd = vendor ? vendor === amd : entries.some((name) => name.startsWith('mem_info_'));
  if (!isAmd) return `${card} (${vendors[vendor ?? ''] ?? `vendor ${vendor ?? 'unknown'}`})`;

  const siblings = (files.names(drm) ?? []).filter(
    (name) => files.resolve(`${drm}/${name}/device`) === real,
  );
  const render = [...(files.names(`${device}/drm`) ?? []), ...siblings].find((name) =>
    name.startsWith('renderD'),
  );
  const bytesOf = (name: string): number | null => files.number(`${device}/mem_info_${name}`);
  return {
    renderMinor: numberIn(render?.slice('renderD'.length)),
    reading: {
      pci: pci ?? null,
      name: card,
      hasBoardFiles: entries.includes('board_info') || entries.includes('mem_info_vram_vendor'),
      carveOutBytes: bytesOf('vram_total'),
      carveOutUsedBytes: bytesOf('vram_used'),
      gttBytes: bytesOf('gtt_total'),
      gttUsedBytes: bytesOf('gtt_used'),
      carveOutFile: files.resolve(`${device}/uma/carveout`) && `/${device}/uma/carveout`,
    },
  };
}

/** 110501 is gfx1151, and 90012 is gfx90c. */
function gfxOf(version: number): string {
  const [minor, step] = [Math.floor(version / 100) % 100, version % 100];
  return `gfx${Math.floor(version / 10_000)}${minor.toString(16)}${step.toString(16)}`;
}

function readNode(files: SystemFiles, node: string, gaps: string[]): View[] {
  const properties = files.fields(`${topology}/${node}/properties`);
  const numberOf = (name: string): number | null => numberIn(properties.get(name));
  if (properties.size === 0)
    gaps.push(`KFD node ${node} cannot be read; a container may be hiding that GPU`);
  if (!numberOf('simd_count')) return [];

  const bank = files.fields(`${topology}/${node}/mem_banks/0/properties`);
  const [location, version] = [numberOf('location_id'), numberOf('gfx_target_version')];
  const reading = {
    pci: location
      ? pciOf(numberOf('domain') ?? 0, location >> 8, (location >> 3) & 31, location & 7)
      : null,
    name: `KFD node ${node}`,
    gfx: version ? gfxOf(version) : null,
    kfdPoolBytes: numberIn(bank.get('size_in_bytes')) || null,
  };
  return [{ reading, renderMinor: numberOf('drm_render_minor') || null }];
}

/** The answer is unknown if the two views share no kind of identity. */
function areSame(a: View, b: View): boolean | undefined {
  if (a.renderMinor !== null && b.renderMinor !== null) return a.renderMinor === b.renderMinor;
  return a.reading.pci && b.reading.pci ? a.reading.pci === b.reading.pci : undefined;
}

/** Views are joined by identity, never by position: the integrated GPU is often not the first. */
function joined(cards: View[], nodes: View[]): Partial<GpuReading>[] {
  const areAlone = cards.length === 1 && nodes.length === 1;
  const left = new Set(nodes);
  const devices = cards.map((card) => {
    const node = [...left].find((other) => areSame(card, other) ?? areAlone);
    if (node) left.delete(node);
    return { ...node?.reading, ...card.reading, pci: card.reading.pci ?? node?.reading.pci };
  });
  return [...devices, ...[...left].map(({ reading }) => reading)];
}

/** What the kernel says of the machine's memory and AMD GPUs, or what a copy of its files under `root` does. */
export function readSystem(root?: string): SavedReading {
  const files = new SystemFiles(root);
  if (root !== undefined && !files.names('sys') && !files.names('proc'))
    throw new FileError(`${root} has no sys or proc folder`);
  const gaps: string[] = [];
  const cards = (files.names(drm) ?? [])
    .filter((name) => /^card\d+$/.test(name))
    .map((card) => readCard(files, card));
  const nodes = (files.names(topology) ?? []).flatMap((node) => readNode(files, node, gaps));
  const pageBytes = numberIn(files.fields('proc/self/smaps').get('KernelPageSize'), 1024) || 4096;
  // With AMD's DKMS driver both TTM modules can be loaded, and only `amdttm` counts.
  const pagesOf = (module: string): string | null =>
    files.text(`sys/module/${module}/parameters/pages_limit`);
  const ttmModule = (['amdttm', 'ttm'] as const).find((module) => pagesOf(module) !== null) ?? null;
  return {
    version: 1,
    platform: 'linux',
    kernel:
      files.text('proc/sys/kernel/osrelease') ??
      /version (\S+)/.exec(files.text('proc/version') ?? '')?.[1] ??
      null,
    ...readHost(files),
    ramIsContainers: /^lxcfs \/proc\/meminfo /m.test(files.text('proc/self/mounts') ?? ''),
    pageBytes,
    // The module shows 0 until a driver has started it.
    ttmBytes: (ttmModule && numberIn(pagesOf(ttmModule), pageBytes)) || null,
    ttmModule,
    ttmPoolBytes: bytesKeptByDriver(files),
    // The rest of a command line can have secrets, and a reading gets passed around.
    kernelArguments: files.text('proc/cmdline')?.match(/(?<!\S)(amdgpu|ttm|amdttm)\.\S+/g) ?? [],
    kfdProcesses: files.names('sys/class/kfd/kfd/proc')?.length ?? null,
    devices: joined(
      cards.filter((card) => typeof card !== 'string'),
      nodes,
    ),
    otherGpus: cards.filter((card) => typeof card === 'string'),
    gaps,
  };
}

/** Whether the kernel knows of such a GPU, whatever its runtime says. */
export function isGpuPresent(kind: GpuKind): boolean {
  const files = new SystemFiles();
  const bus = 'sys/bus/pci/devices';
  // Class 03 is a display controller, and 12 an accelerator such as an MI300.
  const isOnBus = (files.names(bus) ?? []).some(
    (address) =>
      files.text(`${bus}/${address}/vendor`) === { hip: amd, cuda: nvidia }[kind] &&
      /^0x(03|12)/.test(files.text(`${bus}/${address}/class`) ?? ''),
  );
  const knownToDriver =
    kind === 'hip' ? readSystem().devices : (files.names('proc/driver/nvidia/gpus') ?? []);
  return isOnBus || knownToDriver.length > 0;
}

/** Gives the cause and the remedy if this process cannot reach the GPU's driver. */
export function whyGpuIsClosed(kind: GpuKind): string | undefined {
  const node = kind === 'hip' ? '/dev/kfd' : '/dev/nvidiactl';
  if (orNull(() => accessSync(node, constants.R_OK | constants.W_OK)) !== null) return undefined;
  return kind === 'hip'
    ? `${node} cannot be opened. Load the amdgpu driver and join the render group; give a container --device /dev/kfd --device /dev/dri`
    : `${node} cannot be opened. Load NVIDIA's kernel module; give a container --gpus all`;
}
