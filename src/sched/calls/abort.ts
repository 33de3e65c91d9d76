/** One listener serves all calls on a signal. Node warns of a leak at ten, and scans them to add one. */
const handlersBySignal = new WeakMap<AbortSignal, Set<() => void>>();

function handlersOf(signal: AbortSignal): Set<() => void> {
  const known = handlersBySignal.get(signal);
  if (known) return known;
  const handlers = new Set<() => void>();
  handlersBySignal.set(signal, handlers);
  signal.addEventListener(
    'abort',
    () => {
      for (const handle of handlers) handle();
    },
    { once: true },
  );
  return handlers;
}

/** @internal Settles like `work`, or rejects with the signal's reason as soon as it aborts. */
export function untilAborted<T>(work: Promise<T>, signal: AbortSignal | undefined): Promise<T> {
  if (!signal) return work;
  return new Promise((resolve, reject) => {
    const abort = (): void => reject(signal.reason);
    const handlers = handlersOf(signal).add(abort);
    void work.then(resolve, reject).then(() => handlers.delete(abort));
    if (signal.aborted) abort();
  });
}
