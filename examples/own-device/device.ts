// A device written in TypeScript. Its work runs on later turns of the event loop, where a WebGPU
// backend's would run on a GPUQueue, and its memory is hidden from the host as a GPUBuffer is.
import { setImmediate } from 'node:timers/promises';
import {
  type Address,
  createDevice,
  type Device,
  type Driver,
  type DriverOperand,
  type DriverOptions,
  type DriverStream,
  type OpCall,
} from 'hostfence';

type Operand = DriverOperand<ArrayBuffer>;

function bytesAt({ memory, offset }: Address<ArrayBuffer>): Uint8Array {
  return (memory instanceof Uint8Array ? memory : new Uint8Array(memory)).subarray(offset);
}

class PromiseQueue implements DriverStream<ArrayBuffer> {
  #tail: Promise<unknown> = Promise.resolve();

  enqueue(work: () => unknown): void {
    this.#tail = this.#tail.then(() => setImmediate()).then(work);
    this.#tail.catch(() => {}); // The next fence reports it.
  }

  copy(from: Address<ArrayBuffer>, to: Address<ArrayBuffer>, size: number): void {
    this.enqueue(() => bytesAt(to).set(bytesAt(from).subarray(0, size)));
  }

  record(): Promise<unknown> {
    return this.#tail;
  }

  wait(fence: Promise<unknown>): void {
    this.enqueue(() => fence);
  }
}

/** Row `index` of a matrix. A smaller operand repeats. */
function rowOf(matrix: Operand, index: number): Float32Array | Int32Array {
  const [columns = 1, rows = 1] = matrix.shape;
  const { buffer, byteOffset } = bytesAt(matrix);
  const start = byteOffset + (index % rows) * (matrix.strides[1] ?? 0);
  return matrix.type === 'i32'
    ? new Int32Array(buffer as ArrayBuffer, start, columns)
    : new Float32Array(buffer as ArrayBuffer, start, columns);
}

/** Makes an op of a function that gives one row of the result. */
function byRow(
  compute: (
    row: number,
    inputs: [Operand, Operand],
    params: readonly number[],
  ) => ArrayLike<number>,
): (queue: PromiseQueue, call: OpCall<Operand>) => void {
  return (queue, { inputs, output, params }) =>
    queue.enqueue(() => {
      for (let row = 0; row < (output.shape[1] ?? 1); row++) {
        rowOf(output, row).set(compute(row, inputs as [Operand, Operand], params));
      }
    });
}

export const driver: Driver<ArrayBuffer, PromiseQueue> = {
  name: 'Promises0',
  allocate: (size) => new ArrayBuffer(size),
  createStream: () => new PromiseQueue(),

  // The scheduler runs every other op on its CPU, and so also any call that this turns down.
  supports: (_, { inputs, output }) =>
    [...inputs, output].every(
      ({ type, shape, strides }) =>
        type !== 'f16' && strides[0] === 4 && shape[2] === 1 && shape[3] === 1,
    ),
  ops: {
    copy: byRow((row, [x]) => rowOf(x, row)),
    scale: byRow((row, [x], [factor = 1]) =>
      rowOf(x, row).map((value) => value * Math.fround(factor)),
    ),
    add: byRow((row, [a, b]) => {
      const other = rowOf(b, row);
      return rowOf(a, row).map((value, i) => value + (other[i % other.length] ?? 0));
    }),
    get_rows: byRow((row, [table, indices]) => {
      const index = rowOf(indices, 0)[row] ?? -1;
      if (index < 0 || index >= (table.shape[1] ?? 1)) throw new RangeError(`no row ${index}`);
      return rowOf(table, index);
    }),
  },
};

export function openPromiseDevice(options?: DriverOptions): Device {
  return createDevice(driver, options);
}
