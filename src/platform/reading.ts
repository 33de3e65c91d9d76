import * as v from 'valibot';
import { UsageError } from '../errors.js';
import { show } from '../validate.js';

/** What the layers say of one AMD GPU. Null is unknown. */
export interface GpuReading {
  /** Its PCI address, by which the layers are joined. */
  pci: string | null;
  name: string | null;
  /** Such as `gfx1151`. */
  gfx: string | null;
  /** As HIP or Vulkan says. */
  reportedIntegrated: boolean | null;
  /** It has `board_info` or `mem_info_vram_vendor`, as discrete cards do. */
  hasBoardFiles: boolean | null;
  /** For a discrete GPU, its own memory. */
  carveOutBytes: number | null;
  carveOutUsedBytes: number | null;
  /** On Windows, the shared aperture. */
  gttBytes: number | null;
  gttUsedBytes: number | null;
  kfdPoolBytes: number | null;
  /** Its number in `hip:N`. */
  hipOrdinal: number | null;
  hipTotalBytes: number | null;
  hipFreeBytes: number | null;
  vulkanHeaps: { bytes: number; deviceLocal: boolean }[] | null;
  /** What ggml's Vulkan backend says that it has. */
  ggmlTotalBytes: number | null;
  /** The file in sysfs that sets the carve-out, where the firmware allows that. */
  carveOutFile: string | null;
}

export interface HostMemory {
  /** Without any carve-out. */
  ramBytes: number | null;
  availableBytes: number | null;
  /** The smallest limit of this process's control group and those above it. */
  cgroupLimitBytes: number | null;
  cgroupFreeBytes: number | null;
}

/** All that the doctor judges. It is plain JSON, so it can be saved and judged elsewhere. */
export interface Reading extends HostMemory {
  version: 1;
  platform: 'linux' | 'windows';
  kernel: string | null;
  /** A container's `/proc/meminfo` is made up, while its `/sys` is the machine's. */
  ramIsContainers: boolean | null;
  /** On Windows, what can still be committed. */
  commitFreeBytes: number | null;
  pageBytes: number | null;
  ttmBytes: number | null;
  ttmModule: 'ttm' | 'amdttm' | null;
  /** Those of amdgpu and TTM only. */
  kernelArguments: string[];
  /** How many processes have KFD open. */
  kfdProcesses: number | null;
  /** The value of `GGML_CUDA_ENABLE_UNIFIED_MEMORY`, if it is set. */
  unifiedMemoryVariable: string | null;
  devices: GpuReading[];
  /** GPUs of other makers, to which none of the rules apply. */
  otherGpus: string[];
  /** Why a layer has no reading. */
  gaps: string[];
}

const maybe = <Schema extends v.GenericSchema>(schema: Schema) => v.nullish(schema, null);
const whole = v.pipe(v.number(), v.safeInteger(), v.minValue(0));
const [count, text, flag] = [maybe(whole), maybe(v.string()), maybe(v.boolean())];
const texts = v.nullish(v.array(v.string()), () => []);

const gpuSchema = v.strictObject({
  pci: text,
  name: text,
  gfx: maybe(v.pipe(v.string(), v.toLowerCase())),
  reportedIntegrated: flag,
  hasBoardFiles: flag,
  carveOutBytes: count,
  carveOutUsedBytes: count,
  gttBytes: count,
  gttUsedBytes: count,
  kfdPoolBytes: count,
  hipOrdinal: count,
  hipTotalBytes: count,
  hipFreeBytes: count,
  vulkanHeaps: maybe(
    v.pipe(v.array(v.strictObject({ bytes: whole, deviceLocal: v.boolean() })), v.minLength(1)),
  ),
  ggmlTotalBytes: count,
  carveOutFile: text,
});

const readingSchema = v.strictObject({
  version: v.literal(1),
  platform: v.pipe(v.string(), v.toLowerCase(), v.picklist(['linux', 'windows'])),
  kernel: text,
  ramBytes: count,
  availableBytes: count,
  cgroupLimitBytes: count,
  cgroupFreeBytes: count,
  ramIsContainers: flag,
  commitFreeBytes: count,
  pageBytes: maybe(v.pipe(whole, v.minValue(1))),
  ttmBytes: count,
  ttmModule: maybe(v.picklist(['ttm', 'amdttm'])),
  kernelArguments: texts,
  kfdProcesses: count,
  unifiedMemoryVariable: text,
  devices: v.pipe(v.array(gpuSchema), v.maxLength(1024)),
  otherGpus: texts,
  gaps: texts,
});

/** A reading in which what is unknown may be left out. */
export type SavedReading = Pick<Reading, 'version' | 'platform'> &
  Partial<Omit<Reading, 'devices'>> & { devices: Partial<GpuReading>[] };

export function gpuReading(known: Partial<GpuReading>): GpuReading {
  return { ...v.parse(gpuSchema, {}), ...known };
}

export function checkedReading(value: unknown): Reading {
  const result = v.safeParse(readingSchema, value, { abortEarly: true });
  if (result.success) return result.output;
  const [issue] = result.issues;
  const place = v.getDotPath(issue) ?? 'the reading';
  if (issue.expected === 'never') throw new UsageError(`${place} is no field of a reading`);
  if (issue.received === 'undefined') throw new UsageError(`${place} is missing`);
  const expected = issue.type === 'safe_integer' ? 'a whole number' : issue.expected;
  throw new UsageError(`${place} must be ${expected}, not ${show(issue.input)}`);
}
