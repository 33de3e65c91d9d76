/** The order is that of the native `MemoryKind`. */
export const bufferTypes = ['host', 'pinned', 'device', 'managed'] as const;

/**
 * `host` is ordinary memory, which the device can only copy. `pinned` is host memory that the
 * device also computes on. `device` memory is hidden from the host, and so is `managed`, which
 * the runtime may back with host RAM.
 */
export type BufferType = (typeof bufferTypes)[number];

/** @internal */
export function isOnHost(type: BufferType): boolean {
  return type === 'host' || type === 'pinned';
}

/** @internal */
export function reportName(device: string, type: BufferType): string {
  const pinned = `${device.replace(/\d+$/, '')}_Host`;
  return { host: 'CPU', pinned, device, managed: `${device}_Managed` }[type];
}
