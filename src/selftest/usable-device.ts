// A pass on the virtual device says nothing of a GPU, so `selftest` must not fall back while the
// machine has one.
import { accessSync, constants } from 'node:fs';
import type { Device } from '../device/device.js';
import { compilerFor } from '../device/kernels/compilers.js';
import type { GpuKind } from '../device/libraries.js';
import { openDevice } from '../device/open.js';
import { readLinux } from '../doctor/linux.js';
import { CompileError, DeviceError, NoDeviceError } from '../errors.js';
import { SystemFiles } from '../memory/system-files.js';

const vendors = {
  hip: {
    name: 'AMD',
    pciId: '0x1002',
    hidingVariables: ['ROCR_VISIBLE_DEVICES', 'HIP_VISIBLE_DEVICES', 'CUDA_VISIBLE_DEVICES'],
    node: '/dev/kfd',
    withoutLibrary:
      'Install ROCm 6 or 7, and set ROCM_PATH to its folder or the option hip_library to its libamdhip64',
    withoutNode:
      'Load the amdgpu driver and join the render group; give a container --device /dev/kfd --device /dev/dri',
    otherwise:
      'This ROCm may not know the GPU: set ROCM_PATH to a newer one, or try HSA_OVERRIDE_GFX_VERSION',
  },
  cuda: {
    name: 'NVIDIA',
    pciId: '0x10de',
    hidingVariables: ['CUDA_VISIBLE_DEVICES'],
    node: '/dev/nvidiactl',
    withoutLibrary:
      "Install NVIDIA's driver, or set the option cuda_library to its libcuda; give a container --gpus all",
    withoutNode: "Load NVIDIA's kernel module; give a container --gpus all",
    otherwise:
      "See that nvidia-smi works, and set the option cuda_library to the driver's libcuda, not a toolkit's stub",
  },
} as const;

/** Whether the kernel knows of such a GPU, whatever its runtime says. */
function isPresent(kind: GpuKind): boolean {
  const files = new SystemFiles();
  const bus = 'sys/bus/pci/devices';
  // Class 03 is a display controller, and 12 an accelerator such as an MI300.
  const isOnBus = (files.names(bus) ?? []).some(
    (address) =>
      files.text(`${bus}/${address}/vendor`) === vendors[kind].pciId &&
      /^0x(03|12)/.test(files.text(`${bus}/${address}/class`) ?? ''),
  );
  const knownToDriver =
    kind === 'hip' ? readLinux(files).devices : (files.names('proc/driver/nvidia/gpus') ?? []);
  return isOnBus || knownToDriver.length > 0;
}

function adviceFor(kind: GpuKind, { call }: NoDeviceError): string {
  const vendor = vendors[kind];
  if (call === undefined) return vendor.withoutLibrary;
  const hiding = vendor.hidingVariables.find((variable) => process.env[variable] !== undefined);
  if (hiding) return `${hiding} may be hiding it, so unset that`;
  try {
    accessSync(vendor.node, constants.R_OK | constants.W_OK);
    return vendor.otherwise;
  } catch {
    return `${vendor.node} cannot be opened. ${vendor.withoutNode}`;
  }
}

/** Why a GPU of this kind cannot be used, with what would help. Nothing if there is none, or it can. */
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
    return isPresent(kind) ? `${lead}: ${error.message}. ${adviceFor(kind, error)}` : undefined;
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
    await device.context.runtime.load([undefined]);
  } catch (error) {
    if (!(error instanceof DeviceError)) throw error;
  }
}
