import { existsSync } from 'node:fs';
import { createRequire } from 'node:module';
import { fileURLToPath } from 'node:url';
import {
  BuildError,
  DeviceError,
  DeviceTimeoutError,
  NoDeviceError,
  OutOfMemoryError,
  UsageError,
} from './errors.js';
import type { PacketContents } from './packet.js';

/** An opaque native object. */
export interface Handle<Kind extends string> {
  readonly handleOf: Kind;
}

export type GpuKind = 'hip' | 'cuda';

export type OptionOverrides = Record<string, string | number | boolean | undefined>;

export interface NativeLocation {
  memory: Handle<'memory'>;
  offset: number;
}

type Session = Handle<'sanitizer'>;
type Replay = Handle<'replay'>;
type Call = Handle<'call'>;

/** What native/addon exports. Strings that it returns are JSON. */
interface Addon {
  release(handle: Handle<string>): void;
  resolveOptions(overrides: OptionOverrides): string;
  describeOptions(): string;

  /** Only the shared sanitizer writes the file of the option `report`. */
  createSanitizer(overrides: OptionOverrides, isShared: boolean): Session;
  createCall(name: string, frames: string[]): Call;
  createAccesses(accesses: PacketContents): Handle<'accesses'>;
  addBuffer(session: Session, name: string, size: number): number;
  guardMemory(session: Session, buffer: number, memory: Handle<'memory'>): void;
  guardArray(session: Session, buffer: number, bytes: Uint8Array): void;
  noteFix(session: Session, buffer: number, fix: string): void;
  noteView(session: Session, buffer: number, label: string, call: Call, fix: string): void;
  /** Takes a `DeclaredRace`. */
  declareRace(session: Session, race: object, call: Call): void;
  /** Gives the `sentences` of a report's finding, which must also have `begin` and `end`. */
  wordFinding(finding: object): string;
  /** Gives a finding of an older release again, with the keys that say how it is grouped. */
  groupFinding(finding: object, earlier: Call, later: Call): string;
  /** Gives a plain sentence, not JSON. */
  wordSuppression(rule: string, line: number, hits: number): string;
  forgetBuffer(session: Session, buffer: number): void;
  addStream(session: Session, name: string): number;
  closeStream(session: Session, stream: number): void;
  enter(session: Session, call: Call): void;
  lookEverywhere(session: Session, call: Call): void;
  access(session: Session, on: number, accesses: Handle<'accesses'>, call: Call): void;
  free(session: Session, buffer: number, call: Call): void;
  recordClock(session: Session, stream: number): Handle<'clock'>;
  waitClock(session: Session, on: number, clock: Handle<'clock'>, call: Call): void;
  addRingBytes(session: Session, change: number): void;
  takeHits(session: Session): string | undefined;
  report(session: Session): string;
  pendingRanges(session: Session): number;
  /** `claim` and `markShown` take a finding's position in the report. */
  claim(session: Session, position: number): void;
  markShown(session: Session, position: number): void;
  showUnclaimed(session: Session): void;
  finish(session: Session, call: Call): void;

  createReplay(suppressions: string): Replay;
  startTrace(replay: Replay, name: string): void;
  /** An error has the `line` that caused it. */
  playBatch(
    replay: Replay,
    events: PacketContents,
    calls: string[][],
    mostFindings: number,
  ): boolean;
  replayResult(replay: Replay): string;

  openVirtualDevice(
    overrides: OptionOverrides,
    capacity: number | undefined,
    peer: Handle<'device'> | undefined,
  ): Handle<'device'>;
  openGpu(
    kind: GpuKind,
    ordinal: number,
    libraries: string[],
    overrides: OptionOverrides,
  ): Handle<'device'>;
  describeDevice(device: Handle<'device'>): string;
  describeMemory(device: Handle<'device'>): string;
  loadModule(device: Handle<'device'>, image: Buffer): Handle<'module'>;
  allocate(device: Handle<'device'>, kind: number, size: number, trap: boolean): Handle<'memory'>;
  /** No guard traps a view that is made `asDevice`. */
  viewMemory(location: NativeLocation, size: number, asDevice?: boolean): ArrayBuffer;
  detach(view: ArrayBuffer): void;
  createStream(device: Handle<'device'>): Handle<'stream'>;
  createProgram(launches: PacketContents): Handle<'program'>;
  /** Runs a built-in kernel on the calling thread. */
  runKernel(launch: PacketContents): void;
  /** A launch also records the event after it, which saves a second call. */
  launch(stream: Handle<'stream'>, program: Handle<'program'>): Handle<'fence'>;
  copy(stream: Handle<'stream'>, from: NativeLocation, to: NativeLocation, size: number): void;
  recordFence(stream: Handle<'stream'>): Handle<'fence'>;
  streamWait(stream: Handle<'stream'>, fence: Handle<'fence'>): void;
  pollFence(fence: Handle<'fence'>): boolean;
  waitFence(fence: Handle<'fence'>): Promise<void> | undefined;
}

export const packageRoot: string = fileURLToPath(new URL('..', import.meta.url));

/** A release has prebuilt files. A build of the user's own comes first. */
export function builtFile(name: string): string {
  const own = `${packageRoot}build/Release`;
  const prebuilt = `${packageRoot}prebuilds/${process.platform}-${process.arch}`;
  return `${existsSync(`${own}/hostfence.node`) || !existsSync(prebuilt) ? own : prebuilt}/${name}`;
}

export function notBuilt(cause: string): BuildError {
  return new BuildError(
    `the native part of hostfence is not usable (${cause}). With CMake and a C++20 compiler ` +
      'installed, run `npx hostfence build`',
  );
}

const errorsByKind = {
  usage: UsageError,
  device: DeviceError,
  absent: NoDeviceError,
  memory: OutOfMemoryError,
  timeout: DeviceTimeoutError,
};

function throwNamed(error: Error & { kind?: keyof typeof errorsByKind }): never {
  const { kind, ...details } = error;
  throw kind ? Object.assign(new errorsByKind[kind](error.message), details) : error;
}

type NativeFunction = (...args: unknown[]) => unknown;

function withNamedErrors(native: NativeFunction): NativeFunction {
  return (...args) => {
    try {
      const result = native(...args);
      return result instanceof Promise ? result.catch(throwNamed) : result;
    } catch (error) {
      throwNamed(error as Error);
    }
  };
}

function load(): Addon {
  let exports: Record<string, NativeFunction>;
  try {
    exports = createRequire(import.meta.url)(builtFile('hostfence.node'));
  } catch (error) {
    throw notBuilt((error as Error).message.replace(/\n.*/s, ''));
  }
  const wrapped = Object.entries(exports).map(([name, native]) => [name, withNamedErrors(native)]);
  return Object.fromEntries(wrapped);
}

let loaded: Addon | undefined;

/**
 * The addon is loaded on first use, so that importing the package works before it is built.
 * `OfSystem` has the functions that only one operating system's addon exports.
 */
export function addon<OfSystem = unknown>(): Addon & OfSystem {
  loaded ??= load();
  return loaded as Addon & OfSystem;
}
