// For reproductions of other engines' bugs, which drive streams and buffers themselves.

/** A buffer that holds `bytes`. */
export function pinned(device, label, bytes) {
  const buffer = device.allocate('pinned', bytes.length, label);
  buffer.write((view) => view.set(bytes));
  return buffer;
}

/** Waits for `streams`, and gives what `buffer` holds with all findings. */
export async function outcome(device, buffer, ...streams) {
  for (const stream of streams) await stream.synchronize();
  return { values: [...buffer.read()], findings: device.sanitizer.claimFindings() };
}
