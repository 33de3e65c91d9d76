import { readFile } from 'node:fs/promises';
import { addon, type Handle } from '../../addon.js';
import { entryOf } from '../../maps.js';
import { compileModule } from './compile.js';
import type { Target } from './compilers.js';
import { explainRefusedImage } from './nvcc.js';
import type { CustomKernel } from './source.js';

/** A user's kernel, or `undefined` for all built-in ones. */
type Kernels = CustomKernel | undefined;

/** The kernels that one device has loaded. Each is compiled when a graph first needs it. */
export class Modules {
  readonly #target: Target;
  readonly #loadImage: (image: Buffer) => Handle<'module'>;
  readonly #loaded = new Map<Kernels, Handle<'module'>>();
  readonly #loading = new Map<Kernels, Promise<void>>();

  constructor(target: Target, loadImage: (image: Buffer) => Handle<'module'>) {
    this.#target = target;
    this.#loadImage = loadImage;
    // The addon has the built-in kernels for the host already.
    if (target.kind === 'virtual') this.#loaded.set(undefined, loadImage(Buffer.alloc(0)));
  }

  /** Gives nothing to wait for if all are loaded. */
  load(needed: Iterable<Kernels>): Promise<unknown> | undefined {
    const missing = [...needed].filter((kernels) => !this.#loaded.has(kernels));
    if (missing.length === 0) return undefined;
    return Promise.all(
      missing.map((kernels) => entryOf(this.#loading, kernels, () => this.#start(kernels))),
    );
  }

  get(kernels: Kernels): Handle<'module'> {
    return this.#loaded.get(kernels) as Handle<'module'>;
  }

  release(): void {
    for (const module of this.#loaded.values()) addon().release(module);
  }

  #start(kernels: Kernels): Promise<void> {
    return compileModule(this.#target, kernels)
      .then(async (path) => {
        const image = this.#target.kind === 'virtual' ? Buffer.from(path) : await readFile(path);
        this.#loaded.set(kernels, this.#loadImage(image));
      })
      .catch((error) => {
        throw explainRefusedImage(error);
      })
      .finally(() => this.#loading.delete(kernels));
  }
}
