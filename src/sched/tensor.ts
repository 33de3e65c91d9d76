import { Device } from '../device/device.js';
import type { ElementType } from '../device/elements.js';
import type { CustomKernel } from '../device/kernels/source.js';
import { GraphError, UsageError } from '../errors.js';
import type { Span } from '../numbers.js';
import { requireInstance, requireString, show } from '../validate.js';
import { type Form, formOf } from './form.js';
import { denseLayout, type Layout } from './layout.js';

/** One of a scheduler's backends: one of its devices, or its CPU. */
export type BackendChoice = Device | 'cpu';

/** @internal */
export function checkedChoice(choice: BackendChoice): BackendChoice {
  if (choice === 'cpu' || choice instanceof Device) return choice;
  throw new UsageError(`a backend is a Device or 'cpu', not ${show(choice)}`);
}

/** @internal How a tensor is computed. */
export interface Operation {
  readonly kernel: string;
  readonly custom?: CustomKernel;
  readonly inputs: readonly Tensor[];
  /** Views of the inputs, if the kernel does not read all of each. */
  readonly reads?: readonly Tensor[];
  /** Parts of the result's memory, if it does not write all of it. */
  readonly writes?: readonly Layout[];
  readonly params?: readonly number[];
  /** The kernel's number of items, if that is not the result's number of rows. */
  readonly items?: number;
  /** The kernel gives the same result if that shares an input's memory and layout. */
  readonly inPlace?: boolean;
  /** The side whose rows the kernel picks through indices. */
  readonly indexed?: 'first input' | 'result' | 'all';
}

/** @internal */
export interface Definition<Type extends ElementType> {
  name: string;
  type: Type;
  /** The shape must come from `checkedShape`. */
  shape: readonly number[];
  operation?: Operation;
  /** For a tensor that shares another's memory: a view, or the result of writing into it. */
  view?: { of: Tensor; layout: Layout };
}

/** Every operation gets all keys in one order: the planner is several times faster on one shape. */
function uniform(operation: Operation): Operation {
  const { kernel, custom, inputs, reads, writes, params, items, inPlace, indexed } = operation;
  return { kernel, custom, inputs, reads, writes, params, items, inPlace, indexed };
}

const none: readonly Tensor[] = [];

/** A node of a graph. It describes a value, and holds no data. */
export class Tensor<Type extends ElementType = ElementType> {
  readonly type: Type;
  /** Innermost axis first, as in ggml: `[columns, rows]`. */
  readonly shape: readonly number[];
  /** @internal */
  readonly form: Form;
  /** @internal The tensor that owns the memory; itself, unless it is a view. */
  readonly root: Tensor;
  /** @internal */
  readonly operation: Operation | undefined;
  /** @internal Whether it takes a graph to give the tensor its value. */
  readonly computed: boolean;
  /** The inputs of the operation, and the tensor that this is a view of. */
  readonly #sources: readonly Tensor[];
  /** The sources, and then all that `after` has added. Few tensors need this copy. */
  #dependencies: Tensor[] | undefined;
  #name: string;
  #backend: BackendChoice | undefined;
  #walk = 0;
  #place = 0;

  /** @internal */
  constructor({ name, type, shape, operation, view }: Definition<Type>) {
    const form = formOf(type, shape.length, view?.layout ?? denseLayout(shape));
    this.type = type;
    this.shape = form.shape;
    this.form = form;
    this.root = view?.of.root ?? this;
    const inputs = operation?.inputs ?? none;
    this.#sources = !view ? inputs : operation ? [...inputs, view.of] : [view.of];
    this.operation = operation && uniform(operation);
    this.computed = operation !== undefined || (view?.of.computed ?? false);
    this.#name = name;
    // Kernels trust the shapes that were checked when the op was made.
    Object.freeze(this);
  }

  /** @internal */
  get layout(): Layout {
    return this.form.layout;
  }

  /** @internal */
  get span(): Span {
    return this.form.span;
  }

  /** @internal */
  get isDense(): boolean {
    return this.form.isDense;
  }

  get name(): string {
    return this.#name;
  }

  /** Sets the name that reports use. */
  named(name: string): this {
    this.#name = requireString('a name', name);
    return this;
  }

  /**
   * In graphs built from now on, computes `others` first. This orders a write into a tensor after
   * a read of its old value, which the flow of data alone does not.
   */
  after(...others: Tensor[]): this {
    for (const other of others) requireInstance('a dependency', other, Tensor);
    this.#dependencies ??= [...this.#sources];
    this.#dependencies.push(...others);
    return this;
  }

  /** In graphs built from now on, runs this op on `backend`, wherever it would have been placed. */
  on(backend: BackendChoice): this {
    if (!this.operation) {
      throw new GraphError(`${this} is a leaf or a view, and only an op runs on a backend`);
    }
    this.#backend = checkedChoice(backend);
    return this;
  }

  /** @internal */
  get override(): BackendChoice | undefined {
    return this.#backend;
  }

  /** @internal */
  get dependencies(): readonly Tensor[] {
    return this.#dependencies ?? this.#sources;
  }

  /**
   * @internal The place that walk number `walk` over a graph has given the tensor, unless a later
   * walk has come by. A map of places would take a third of the time of building a graph.
   */
  placeIn(walk: number): number | undefined {
    return this.#walk === walk ? this.#place : undefined;
  }

  /** @internal */
  setPlace(walk: number, place: number): void {
    this.#walk = walk;
    this.#place = place;
  }

  toString(): string {
    return `'${this.#name}' (${this.type}[${this.shape.join(', ')}])`;
  }
}

/** @internal A tensor that an op computes. */
export type OpResult = Tensor & { readonly operation: Operation };

/** @internal */
export function isOpResult(tensor: Tensor): tensor is OpResult {
  return tensor.operation !== undefined;
}
