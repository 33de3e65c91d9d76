import { type ChildProcess, spawn } from 'node:child_process';
import { constants } from 'node:os';
import { sharesOurGroup } from './descendants.js';
import { native } from './native.js';

/** Passes signals on to the program, and returns the function that stops that. */
export function forwardSignals(child: ChildProcess, onSignal: () => void): () => void {
  const keys: NodeJS.Signals[] = ['SIGINT', 'SIGQUIT'];
  const signals: NodeJS.Signals[] = [...keys, 'SIGTERM', 'SIGHUP'];
  const forward = (signal: NodeJS.Signals): void => {
    onSignal();
    // The terminal sends a key to the whole group, and servers take a second Ctrl-C as an order to
    // quit at once.
    const isKey = keys.includes(signal) && !native().wasSentByProcess(constants.signals[signal]);
    if (!isKey || !sharesOurGroup(child.pid)) child.kill(signal);
  };
  for (const signal of signals) process.on(signal, forward);
  for (const signal of keys) native().watchSenders(constants.signals[signal]);
  return () => {
    for (const signal of signals) process.off(signal, forward);
  };
}

/** Ends this process as the program ended. */
export function endAs(code: number | null, signal: NodeJS.Signals | null): void {
  process.exitCode = signal ? 128 + constants.signals[signal] : (code ?? 0);
  // Node handles some signals itself until a listener has come and gone.
  if (signal && signal !== 'SIGKILL') process.once(signal, () => {}).removeAllListeners(signal);
  if (signal) process.kill(process.pid, signal);
}

/**
 * Runs `command` with the watched process's id if this process dies. SIGKILL cannot be caught, but it
 * does close a pipe, so a shell waits on that pipe until it is dismissed with a second line.
 */
export function startWatchdog(command: string[]): { watch(pid?: number): void; dismiss(): void } {
  const script = 'read -r pid && read -r _ || exec "$@" "$pid"';
  const shell = spawn('/bin/sh', ['-c', script, 'sh', ...command], {
    detached: true,
    stdio: ['pipe', 'ignore', 'ignore'],
  });
  shell.stdin.on('error', () => {}); // A suite may kill every shell that it finds.
  return {
    watch: (pid) => shell.stdin.write(`${pid ?? ''}\n`),
    dismiss: () => shell.stdin.end('\n\n'),
  };
}

export const programFileOf = (name: string): string => name;
