import { addon } from '../../addon.js';
import { OutOfMemoryError, UsageError } from '../../errors.js';
import { isThenable, requireFunction, show } from '../../validate.js';
import type {
  Adapter,
  Kernel,
  KernelCall,
  Location,
  Memory,
  OpCall,
  OperandLayout,
} from '../adapter.js';
import { type BufferType, isOnHost } from '../buffer-type.js';
import type { ElementType } from '../elements.js';
import { allocateNative, openHost } from '../native-adapter.js';
import type { Driver, DriverOperand } from './driver.js';
import { Loan } from './loan.js';
import { addressOf, CustomStream, type CustomWork, reasonOf } from './stream.js';

/** A driver that names no types would take any other for one of these. */
const usualTypes: readonly ElementType[] = ['f32', 'f16', 'i32'];

/** Tensors share their layouts, so a driver gets copies, which it cannot spoil for others. */
function copyOf<Operand extends OperandLayout>(operand: Operand): Operand {
  return { ...operand, shape: [...operand.shape], strides: [...operand.strides] };
}

/** Runs work through a user's driver. */
export class CustomAdapter implements Adapter<CustomWork> {
  readonly family: unknown = this;
  readonly usesAnyHostMemory = true;
  readonly hasOwnMemory: boolean;
  readonly #driver: Driver<unknown>;
  readonly #timeoutMs: number;
  readonly #host = openHost();

  constructor(driver: Driver<unknown>, timeoutMs: number) {
    this.hasOwnMemory = driver.allocate !== undefined;
    this.#driver = driver;
    this.#timeoutMs = timeoutMs;
  }

  allocate(type: BufferType, size: number, trappable: boolean): Memory {
    const driver = this.#driver;
    if (isOnHost(type) || !driver.allocate) {
      return allocateNative(this.#host, 'host', size, trappable && isOnHost(type));
    }
    let value: unknown;
    try {
      value = driver.allocate(size);
    } catch (cause) {
      throw new OutOfMemoryError(reasonOf(cause), { cause });
    }
    if (value === undefined || isThenable(value)) {
      throw new UsageError(`${driver.name}'s allocate must return memory, not ${show(value)}`);
    }
    return { size, loan: new Loan(value, () => driver.free?.(value)) };
  }

  createStream(): CustomStream {
    const { name } = this.#driver;
    const stream = this.#driver.createStream();
    for (const method of ['copy', 'record', 'wait'] as const)
      requireFunction(`the ${method} of a stream of ${name}`, stream?.[method]);
    return new CustomStream(name, stream, this.#timeoutMs);
  }

  supports({ kernel, custom }: Kernel, describeCall: () => OpCall): boolean {
    const driver = this.#driver;
    if (!Object.hasOwn(driver.ops, kernel)) return false;
    const { inputs, output, params, ...rest } = describeCall();
    const call = {
      ...rest,
      inputs: inputs.map(copyOf),
      output: copyOf(output),
      params: [...params],
    };
    const { types = usualTypes } = driver;
    const takesTypes = [...call.inputs, call.output].every(({ type }) => types.includes(type));
    return (takesTypes || custom !== undefined) && (driver.supports?.(kernel, call) ?? true);
  }

  load(): undefined {}

  prepare(calls: readonly KernelCall<OperandLayout & Location>[]): CustomWork {
    const loans = new Set<Loan>();
    const operand = (located: OperandLayout & Location): DriverOperand<unknown> => {
      loans.add(Loan.of(located.memory));
      return Object.freeze({ ...copyOf(located), ...addressOf(located) });
    };
    const prepared: CustomWork['calls'] = calls.map(({ kernel, inputs, output, params }) => {
      const call = Object.freeze({
        inputs: inputs.map(operand),
        output: operand(output),
        params: [...params],
      });
      return { name: kernel, queueOn: (stream) => this.#driver.ops[kernel]?.(stream, call) };
    });
    return { loans: [...loans], calls: prepared };
  }

  async close(): Promise<void> {
    addon().release(this.#host);
    await this.#driver.dispose?.();
  }
}
