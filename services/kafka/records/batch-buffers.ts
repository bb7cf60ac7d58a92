/** Room for large batches, which is used again once Kafka has them. */
import { spares } from '../../engine/bytes/spare-memory.js'

/** A reader's fetch from a partition holds at least this much. */
export const FULL_BATCH_BYTES = 2 ** 20

const lent = new WeakSet<ArrayBufferLike>()

export function takeBatchBuffer(length: number): Buffer {
  const memory = spares.take(FULL_BATCH_BYTES)
  lent.add(memory)
  return Buffer.from(memory, 0, length)
}

/** Takes any batch, once nothing will read or send it again. */
export function releaseBatchBuffer({ buffer }: Buffer): void {
  if (lent.delete(buffer)) spares.give(buffer)
}
