import { addon, type Handle, type NativeLocation } from '../addon.js';
import { Packet } from '../packet.js';
import type {
  Adapter,
  AdapterEvent,
  AdapterStream,
  DeviceMemory,
  Kernel,
  KernelCall,
  Location,
  Memory,
  OperandLayout,
} from './adapter.js';
import { type BufferType, bufferTypes } from './buffer-type.js';
import type { Target } from './kernels/compilers.js';
import { Modules } from './kernels/modules.js';
import type { CustomKernel } from './kernels/source.js';
import { putLaunch, usualLaunchWords } from './packed-launch.js';

export function toNative({ memory, offset }: Location): NativeLocation {
  return { memory: memory.native as Handle<'memory'>, offset };
}

export function allocateNative(
  device: Handle<'device'>,
  type: BufferType,
  size: number,
  trappable: boolean,
): Memory {
  return { native: addon().allocate(device, bufferTypes.indexOf(type), size, trappable), size };
}

/** A virtual device that runs work at once is the host's processor, and its memory the host's. */
export function openHost(): Handle<'device'> {
  return addon().openVirtualDevice({ timing: 'threaded' }, undefined, undefined);
}

class NativeEvent implements AdapterEvent {
  constructor(readonly handle: Handle<'fence'>) {}

  poll(): boolean {
    return addon().pollFence(this.handle);
  }

  wait(): Promise<void> | undefined {
    return addon().waitFence(this.handle);
  }
}

/** The virtual device, a GPU, or the CPU. */
export class NativeAdapter implements Adapter<Handle<'program'>> {
  readonly family: unknown;
  readonly usesAnyHostMemory: boolean;
  readonly hasOwnMemory: boolean;
  readonly #modules: Modules;
  readonly #unsupportedOps: readonly string[];

  constructor(
    readonly handle: Handle<'device'>,
    target: Target,
    { isCpu = false, unsupportedOps = [] as readonly string[], family = handle as unknown } = {},
  ) {
    this.family = family;
    this.usesAnyHostMemory = isCpu;
    this.hasOwnMemory = !isCpu;
    this.#unsupportedOps = unsupportedOps;
    this.#modules = new Modules(target, (image) => addon().loadModule(handle, image));
  }

  allocate(type: BufferType, size: number, trappable: boolean): Memory {
    return allocateNative(this.handle, type, size, trappable);
  }

  memory(): DeviceMemory {
    return JSON.parse(addon().describeMemory(this.handle));
  }

  createStream(): AdapterStream<Handle<'program'>> {
    const stream = addon().createStream(this.handle);
    return {
      copy: (from, to, size) => addon().copy(stream, toNative(from), toNative(to), size),
      launch: (program) => new NativeEvent(addon().launch(stream, program)),
      record: () => new NativeEvent(addon().recordFence(stream)),
      wait: (event: NativeEvent) => addon().streamWait(stream, event.handle),
      close: () => addon().release(stream),
    };
  }

  supports({ kernel, custom }: Kernel): boolean {
    return (!custom || custom.source !== undefined) && !this.#unsupportedOps.includes(kernel);
  }

  load(kernels: Iterable<CustomKernel | undefined>): Promise<unknown> | undefined {
    return this.#modules.load(kernels);
  }

  prepare(calls: readonly KernelCall<OperandLayout & Location>[]): Handle<'program'> {
    const packet = new Packet(calls.length * usualLaunchWords).put(calls.length);
    for (const call of calls)
      putLaunch(packet.item(this.#modules.get(call.custom)), call, ({ native }) => native);
    return addon().createProgram(packet.contents);
  }

  close(): void {
    this.#modules.release();
    addon().release(this.handle);
  }
}
