import { entryOf } from '../../maps.js';

/** One listener serves all calls on a signal. Node warns of a leak at ten, and scans them to add one. */
const handlersBySignal = new WeakMap<AbortSignal, Set<() => void>>();

function listenTo(signal: AbortSignal): Set<() => void> {
  const handlers = new Set<() => void>();
  signal.addEventListener(
    'abort',
    () => {
      for (const handle of handlers) handle();
    },
    { once: true },
  );
  return handlers;
}

/** Settles like `work`, or rejects with the signal's reason as soon as it aborts. */
export function untilAborted<T>(work: Promise<T>, signal: AbortSignal | undefined): Promise<T> {
  if (!signal) return work;
  return new Promise((resolve, reject) => {
    const abort = (): void => reject(signal.reason);
    const handlers = entryOf(handlersBySignal, signal, () => listenTo(signal)).add(abort);
    void work.then(resolve, reject).then(() => handlers.delete(abort));
    if (signal.aborted) abort();
  });
}
