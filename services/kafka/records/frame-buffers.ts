/**
 * Room for large answers, which is used again once all who read one have said that they are done. An answer that nobody gives back
 * is left to the garbage collector.
 */
import { spares } from '../../engine/bytes/spare-memory.js'

const STEP_BYTES = 2 ** 19

const holders = new WeakMap<ArrayBufferLike, number>()

export function takeFrameBuffer(length: number): Buffer {
  if (length < STEP_BYTES) return Buffer.allocUnsafe(length)
  const memory = spares.take(Math.ceil(length / STEP_BYTES) * STEP_BYTES, 3 * length)
  holders.set(memory, 0)
  return Buffer.from(memory, 0, length)
}

/** Takes any bytes. All who will read an answer hold it before the first of them lets go. */
export function holdFrameBuffer({ buffer }: Buffer): void {
  const count = holders.get(buffer)
  if (count !== undefined) holders.set(buffer, count + 1)
}

/** Once for each hold. Nothing may read these bytes afterwards. */
export function releaseFrameBuffer({ buffer }: Buffer): void {
  const count = holders.get(buffer)
  if (count === undefined) return
  if (count > 1) holders.set(buffer, count - 1)
  else if (holders.delete(buffer)) spares.give(buffer)
}
