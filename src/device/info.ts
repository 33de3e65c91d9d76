export interface DeviceInfo {
  /** `custom` is a device from `createDevice`. */
  kind: 'virtual' | 'hip' | 'cuda' | 'custom';
  /** The model, as the runtime names it. */
  description: string;
  /** What kernels are compiled for, such as `gfx1151`. */
  architecture: string;
  /** The vendor's runtime and its version, such as `HIP 7.2`. */
  runtime: string;
  /** The path of the runtime's library. */
  library: string;
  /** Whether the device shares the host's memory. */
  integrated: boolean;
  /** The device's PCI address, or empty. */
  pci: string;
}
