// Joins what the registry and DXGI say of the display adapters.
import type { GpuReading, SavedReading } from '../reading.js';

export interface RegisteredAdapter {
  name: string;
  /** It reads like `PCI\VEN_1002&DEV_1586&REV_C1`, in either case. */
  hardwareId: string;
  memoryBytes?: number;
}

export interface DxgiAdapter {
  name: string;
  vendor: number;
  device: number;
  dedicatedBytes: number;
  sharedBytes: number;
}

type Adapter = Pick<DxgiAdapter, 'name' | 'vendor' | 'device'> & {
  carveOutBytes: number | null;
  gttBytes: number | null;
};

export const [amd, nvidia] = [0x1002, 0x10de];
/** Microsoft's adapters are software. */
const microsoft = 0x1414;
const vendors = new Map([
  [nvidia, 'NVIDIA'],
  [0x8086, 'Intel'],
]);

/** Neither source says whether a GPU is integrated, so recent APUs are known by their PCI ids. */
const apus = new Map([
  [0x1586, 'gfx1151'],
  [0x150e, 'gfx1150'],
  [0x1114, 'gfx1152'],
  [0x15bf, 'gfx1103'],
  [0x1681, 'gfx1035'],
  [0x164e, 'gfx1036'],
]);

function fromRegistry({ name, hardwareId, memoryBytes }: RegisteredAdapter): Adapter[] {
  const ids = /^pci\\ven_([\da-f]{4})(?:&dev_([\da-f]{4}))?/i.exec(hardwareId);
  if (!ids) return [];
  const [vendor, device] = [Number(`0x${ids[1]}`), Number(`0x${ids[2]}`)];
  return [{ name, vendor, device, carveOutBytes: memoryBytes || null, gttBytes: null }];
}

/** Only DXGI knows which adapters are present. They are joined by identity, since the orders differ. */
export function adaptersAmong(
  registered: readonly RegisteredAdapter[],
  present: readonly DxgiAdapter[] | null,
): Adapter[] {
  const known = registered.flatMap(fromRegistry);
  if (!present) return known;
  return present
    .filter(({ vendor }) => vendor !== microsoft)
    .map(({ name, vendor, device, dedicatedBytes, sharedBytes }) => {
      // An old driver leaves its key behind, with the carve-out of its day. DXGI's own figure is a
      // little less than today's.
      const distance = (bytes: number): number => Math.abs(bytes - dedicatedBytes);
      const sizes = known
        .filter((entry) => entry.vendor === vendor && entry.device === device)
        .flatMap(({ carveOutBytes }) => carveOutBytes ?? [])
        .sort((a, b) => distance(a) - distance(b));
      return {
        name,
        vendor,
        device,
        carveOutBytes: sizes[0] ?? (dedicatedBytes || null),
        gttBytes: sharedBytes,
      };
    });
}

export function readingOfAdapters(
  registered: readonly RegisteredAdapter[],
  present: readonly DxgiAdapter[] | null,
): Pick<SavedReading, 'devices' | 'otherGpus' | 'gaps'> {
  const adapters = adaptersAmong(registered, present);
  const devices = adapters
    .filter(({ vendor }) => vendor === amd)
    .map(
      ({ name, device, carveOutBytes, gttBytes }): Partial<GpuReading> => ({
        name,
        gfx: apus.get(device) ?? null,
        carveOutBytes,
        gttBytes,
      }),
    );
  return {
    devices,
    otherGpus: adapters
      .filter(({ vendor }) => vendor !== amd)
      .map(
        ({ name, vendor }) =>
          `${name} (${vendors.get(vendor) ?? `vendor 0x${vendor.toString(16)}`})`,
      ),
    gaps: present
      ? []
      : [
          'no DXGI reading: shared memory is estimated, and the registry may list GPUs that are gone',
        ],
  };
}
