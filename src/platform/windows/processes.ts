import { constants } from 'node:os';

/** The console gives each of these to all its processes, so there is nothing to pass on. */
export function forwardSignals(_child: unknown, onSignal: () => void): () => void {
  const signals: NodeJS.Signals[] = ['SIGINT', 'SIGBREAK', 'SIGHUP'];
  for (const signal of signals) process.on(signal, onSignal);
  return () => {
    for (const signal of signals) process.off(signal, onSignal);
  };
}

/** A crash is an exit code, such as 0xC0000005. */
export function endAs(code: number | null, signal: NodeJS.Signals | null): void {
  process.exitCode = signal ? 128 + constants.signals[signal] : (code ?? 0);
}

/**
 * Windows is the watchdog: it ends the job of `Descendants` when this process ends, however that
 * happens. Nothing runs the command, so a run that is killed leaves its folder behind.
 */
export const startWatchdog = (): { watch(): void; dismiss(): void } => ({
  watch() {},
  dismiss() {},
});

export const programFileOf = (name: string): string => `${name}.exe`;
