import {
  FileError,
  type Leaf,
  type MetadataValue,
  type Model,
  openModel,
  type Scheduler,
} from '../index.js';
import { show } from '../validate.js';
import type { Located } from '../weights/model.js';

const weightTypes = ['F32', 'F16', 'BF16'];

/** A GGUF model, with access that names the file and the cause when something is not as expected. */
export class ModelFile {
  readonly #model: Model;

  constructor(path: string) {
    this.#model = openModel(path);
    if (this.#model.format === 'gguf') return;
    this.close();
    throw this.error('it is safetensors, and the demo takes only GGUF');
  }

  value(key: string): MetadataValue | undefined {
    return this.#model.metadata.get(key);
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
    return this.#model.located.has(tensor);
  }

  /** Loads all its weights, and gives a function that finds one by name and checks its shape. */
  async load(scheduler: Scheduler): Promise<(name: string, shape: number[]) => Leaf> {
    // Types are checked before the load, which can take minutes.
    for (const { name, shape } of this.#model.tensors) this.#entry(name, shape, weightTypes);
    const leaves = await scheduler.load(this.#model);
    return (name, shape) => leaves.get(this.#entry(name, shape, weightTypes).name) as Leaf;
  }

  readVector(name: string, length: number): Float32Array {
    const { file, position } = this.#entry(name, [length], ['F32']);
    const values = new Float32Array(length);
    file.read(new Uint8Array(values.buffer), position);
    return values;
  }

  error(cause: string): Error {
    return new FileError(`${this.#model.path}: ${cause}`);
  }

  close(): void {
    this.#model.close();
  }

  #entry(name: string, shape: number[], types: string[]): Located {
    const entry = this.#model.located.get(name);
    if (!entry) throw this.error(`it has no tensor ${name}`);
    if (!types.includes(entry.dtype)) {
      throw this.error(
        `tensor ${name} is ${entry.dtype}, and the demo takes only ${new Intl.ListFormat('en-GB').format(types)}`,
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
