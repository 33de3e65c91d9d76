export interface TensorInfo {
  name: string;
  /** As its format names it, such as `BF16` or `Q4_K`. */
  dtype: string;
  /** In its format's order: outermost axis first in safetensors, and innermost first in GGUF. */
  shape: number[];
  bytes: number;
}

/** @internal */
export interface TensorEntry extends TensorInfo {
  /** In its file. */
  position: number;
}

export type Scalar = number | bigint | boolean | string;
export type MetadataValue = Scalar | Scalar[];

/** @internal */
export interface Header {
  metadata: Map<string, MetadataValue>;
  tensors: Map<string, TensorEntry>;
}
