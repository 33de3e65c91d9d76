export interface TensorInfo {
  name: string;
  /** The type as the format names it, such as `BF16` or `Q4_K`. */
  dtype: string;
  /** The axes are in the format's order: outermost first in safetensors, and innermost first in GGUF. */
  shape: number[];
  bytes: number;
}

/** @internal */
export interface TensorEntry extends TensorInfo {
  /** The tensor's first byte in its file. */
  position: number;
}

export type Scalar = number | bigint | boolean | string;
export type MetadataValue = Scalar | Scalar[];

/** @internal */
export interface Header {
  metadata: Map<string, MetadataValue>;
  tensors: Map<string, TensorEntry>;
}
