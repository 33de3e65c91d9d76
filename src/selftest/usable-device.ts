// A pass on the virtual device says nothing of a GPU, so `selftest` must not fall back while the
// machine has one.
import type { GpuKind } from '../addon.js';
import type { Device } from '../device/device.js';
import { compilerFor } from '../device/kernels/compilers.js';
import { openDevice } from '../device/open.js';
import { CompileError, DeviceError, NoDeviceError } from '../errors.js';
import { isGpuPresent, whyGpuIsClosed } from '../platform/index.js';

const vendors = {
  hip: {
    name: 'AMD',
    hidingVariables: ['ROCR_VISIBLE_DEVICES', 'HIP_VISIBLE_DEVICES', 'CUDA_VISIBLE_DEVICES'],
    withoutLibrary:
      'Install ROCm 6 or 7, and set ROCM_PATH to its folder or the option hip_library to its amdhip64 library',
    otherwise:
      'This ROCm may not know the GPU: set ROCM_PATH to a newer one, or try HSA_OVERRIDE_GFX_VERSION',
  },
  cuda: {
    name: 'NVIDIA',
    hidingVariables: ['CUDA_VISIBLE_DEVICES'],
    withoutLibrary:
      "Install NVIDIA's driver, or set the option cuda_library to its libcuda; give a container --gpus all",
    otherwise:
      "See that nvidia-smi works, and set the option cuda_library to the driver's libcuda, not a toolkit's stub",
  },
} as const;

function adviceFor(kind: GpuKind, { call }: NoDeviceError): string {
  const vendor = vendors[kind];
  if (call === undefined) return vendor.withoutLibrary;
  const hiding = vendor.hidingVariables.find((variable) => process.env[variable] !== undefined);
  if (hiding) return `${hiding} may be hiding it, so unset that`;
  return whyGpuIsClosed(kind) ?? vendor.otherwise;
}

/** Says why a GPU of this kind cannot be used and what would help, if there is such a GPU. */
async function problemWith(kind: GpuKind): Promise<string | undefined> {
  const lead = `an ${vendors[kind].name} GPU is present but unusable`;
  try {
    const device = openDevice(kind, { sanitizer: null });
    await device.dispose();
    compilerFor(device.info);
    return undefined;
  } catch (error) {
    if (error instanceof CompileError) return `${lead}: ${error.message}`;
    if (!(error instanceof NoDeviceError)) throw error;
    return isGpuPresent(kind) ? `${lead}: ${error.message}. ${adviceFor(kind, error)}` : undefined;
  }
}

async function refuseUnusable(kinds: GpuKind[]): Promise<void> {
  const problems = (await Promise.all(kinds.map(problemWith))).filter(Boolean);
  if (problems.length === 0) return;
  const instead = 'To test the virtual device instead, give --device virtual';
  throw new NoDeviceError([...problems, instead].join('. '));
}

/** Opens and disposes the device that `selftest` is to use. Throws if a GPU cannot be tested at all. */
export async function probeDevice(name: string): Promise<Device> {
  let device: Device;
  try {
    device = openDevice(name, { sanitizer: null });
  } catch (error) {
    if (error instanceof NoDeviceError) await refuseUnusable([/^hip/i.test(name) ? 'hip' : 'cuda']);
    throw error;
  }
  try {
    if (device.passedOver.length > 0) await refuseUnusable(['hip', 'cuda']);
    await loadKernels(device);
  } finally {
    await device.dispose();
  }
  return device;
}

/** A fault of the toolchain would fail every check alike. Any other is for the checks to report. */
async function loadKernels(device: Device): Promise<void> {
  try {
    await device.adapter.load([undefined]);
  } catch (error) {
    if (!(error instanceof DeviceError)) throw error;
  }
}
