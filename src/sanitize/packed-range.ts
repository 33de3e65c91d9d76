import type { Packet } from '../packet.js';

export interface CheckedRange {
  write: boolean;
  label: string;
  /** The op that makes the access. */
  by: string;
  approximate: boolean;
  offset: number;
  /** The size is that of one piece. */
  size: number;
  strides: readonly { stride: number; count: number }[];
}

/** Writes a range as `readRange` in native/addon/packet.h reads it. */
export function putRange(packet: Packet, range: CheckedRange): void {
  packet.put(Number(range.write)).item(range.label).item(range.by).put(Number(range.approximate));
  packet.put(range.offset).put(range.size).put(range.strides.length);
  for (const { stride, count } of range.strides) packet.put(stride).put(count);
}
