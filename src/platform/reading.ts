import * as v from 'valibot';
import { UsageError } from '../errors.js';
import { mustBe } from '../validate.js';

const maybe = <Schema extends v.GenericSchema>(schema: Schema) => v.nullish(schema, null);
const whole = v.pipe(v.number(), v.safeInteger(), v.minValue(0));
const [count, text, flag] = [maybe(whole), maybe(v.string()), maybe(v.boolean())];
const texts = v.nullish(v.array(v.string()), () => []);

const gpuSchema = v.strictObject({
  /** The layers' views of one GPU are joined by this PCI address. */
  pci: text,
  name: text,
  /** The GPU's architecture, such as `gfx1151`. */
  gfx: maybe(v.pipe(v.string(), v.toLowerCase())),
  /** Whether HIP or Vulkan says that the GPU is integrated. */
  reportedIntegrated: flag,
  /** The GPU has `board_info` or `mem_info_vram_vendor`, as discrete cards do. */
  hasBoardFiles: flag,
  /** For a discrete GPU, the carve-out stands for its own memory. */
  carveOutBytes: count,
  carveOutUsedBytes: count,
  /** On Windows, GTT stands for the shared aperture. */
  gttBytes: count,
  gttUsedBytes: count,
  kfdPoolBytes: count,
  /** The GPU's number in `hip:N`. */
  hipOrdinal: count,
  hipTotalBytes: count,
  hipFreeBytes: count,
  vulkanHeaps: maybe(
    v.pipe(v.array(v.strictObject({ bytes: whole, deviceLocal: v.boolean() })), v.minLength(1)),
  ),
  /** What ggml's Vulkan backend says that it has. */
  ggmlTotalBytes: count,
  /** The file in sysfs that sets the carve-out, where the firmware allows that. */
  carveOutFile: text,
});

const readingSchema = v.strictObject({
  version: v.literal(1),
  platform: v.pipe(v.string(), v.toLowerCase(), v.picklist(['linux', 'windows'])),
  kernel: text,
  /** RAM does not include any carve-out. */
  ramBytes: count,
  availableBytes: count,
  /** The smallest limit of this process's control group and those above it. */
  cgroupLimitBytes: count,
  cgroupFreeBytes: count,
  /** A container's `/proc/meminfo` is made up, while its `/sys` is the machine's. */
  ramIsContainers: flag,
  /** On Windows, what can still be committed. */
  commitFreeBytes: count,
  pageBytes: maybe(v.pipe(whole, v.minValue(1))),
  ttmBytes: count,
  ttmModule: maybe(v.picklist(['ttm', 'amdttm'])),
  /** Pages that the GPU driver has kept from earlier frees. It reuses them, though they are not available. */
  ttmPoolBytes: count,
  /** Only the arguments of amdgpu and TTM are kept. */
  kernelArguments: texts,
  /** How many processes have KFD open. */
  kfdProcesses: count,
  /** The value of `GGML_CUDA_ENABLE_UNIFIED_MEMORY`, if it is set. */
  unifiedMemoryVariable: text,
  /** The value of `HIP_VISIBLE_DEVICES` or `ROCR_VISIBLE_DEVICES`, if one is set. */
  visibleDevicesVariable: text,
  devices: v.pipe(v.array(gpuSchema), v.maxLength(1024)),
  /** GPUs of other makers, to which none of the rules apply. */
  otherGpus: texts,
  /** Why a layer has no reading. */
  gaps: texts,
});

/** What the layers say of one AMD GPU. Null is unknown. */
export interface GpuReading extends v.InferOutput<typeof gpuSchema> {}

/** All that the doctor judges. It is plain JSON, so it can be saved and judged elsewhere. */
export interface Reading extends v.InferOutput<typeof readingSchema> {}

export type HostMemory = Pick<
  Reading,
  'ramBytes' | 'availableBytes' | `cgroup${'Limit' | 'Free'}Bytes`
> &
  Partial<Pick<Reading, 'commitFreeBytes'>>;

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
  throw mustBe(place, String(expected), issue.input);
}
