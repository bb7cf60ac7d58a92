/** Buffers whose bytes stay as they are for as long as the object is passed to anyone. A reader may then copy ahead of what it was asked for. */
const steady = new WeakSet<Buffer>()

export function markSteady(bytes: Buffer): Buffer {
  steady.add(bytes)
  return bytes
}

export const isSteady = (bytes: Buffer): boolean => steady.has(bytes)
