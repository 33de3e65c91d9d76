import type { Leaf, Scheduler } from '../index.js';
import { show } from '../validate.js';
import {
  type GgufHeader,
  type MetadataValue,
  readGgufHeader,
  type TensorEntry,
} from '../weights/gguf-reader.js';
import { SourceFile } from '../weights/source-file.js';

const elementsPerWrite = 2 ** 22;

/** A GGUF file, with access that names the file and the cause when something is not as expected. */
export class ModelFile {
  readonly #file: SourceFile;
  readonly #header: GgufHeader;

  constructor(path: string) {
    this.#file = new SourceFile(path);
    try {
      this.#header = readGgufHeader(this.#file);
    } catch (error) {
      this.close();
      throw error;
    }
  }

  value(key: string): MetadataValue | undefined {
    return this.#header.metadata.get(key);
  }

  number(key: string, fallback?: number): number {
    const value = this.value(key) ?? fallback;
    const isNumber = typeof value === 'number' || typeof value === 'bigint';
    if (isNumber && Number.isFinite(Number(value)) && value >= 0) return Number(value);
    throw this.error(
      `${key} is ${value === undefined ? 'missing' : `${show(value)}, not a number from 0 up`}`,
    );
  }

  count(key: string, fallback?: number): number {
    const value = this.number(key, fallback);
    if (!Number.isInteger(value) || value < 1) throw this.error(`${key} is ${value}, not a count`);
    return value;
  }

  has(tensor: string): boolean {
    return this.#header.tensors.has(tensor);
  }

  async load(scheduler: Scheduler, name: string, shape: number[]): Promise<Leaf> {
    const entry = this.#entry(name, shape, ['F32', 'F16']);
    const leaf = scheduler.tensor(name, entry.type === 'F32' ? 'f32' : 'f16', shape);
    const total = shape.reduce((product, extent) => product * extent);
    for (let offset = 0; offset < total; offset += elementsPerWrite) {
      const length = Math.min(elementsPerWrite, total - offset);
      await leaf.write(
        ({ buffer, byteOffset, byteLength, BYTES_PER_ELEMENT }) => {
          const target = new Uint8Array(buffer, byteOffset, byteLength);
          this.#file.read(target, entry.position + offset * BYTES_PER_ELEMENT);
        },
        { offset, length },
      );
    }
    return leaf;
  }

  readVector(name: string, length: number): Float32Array {
    const { position } = this.#entry(name, [length], ['F32']);
    const values = new Float32Array(length);
    this.#file.read(new Uint8Array(values.buffer), position);
    return values;
  }

  error(cause: string): Error {
    return this.#file.error(cause);
  }

  close(): void {
    this.#file.close();
  }

  #entry(name: string, shape: number[], types: string[]): TensorEntry {
    const entry = this.#header.tensors.get(name);
    if (!entry) throw this.error(`it has no tensor ${name}`);
    if (!types.includes(entry.type)) {
      throw this.error(
        `tensor ${name} is ${entry.type}, and the demo takes only ${types.join(' and ')}`,
      );
    }
    if ([0, 1, 2, 3].some((axis) => (entry.shape[axis] ?? 1) !== (shape[axis] ?? 1))) {
      throw this.error(
        `tensor ${name} is ${show(entry.shape)}, and the metadata implies ${show(shape)}`,
      );
    }
    return entry;
  }
}
