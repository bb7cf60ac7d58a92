/** Room for large batches, which is used again once Kafka has them. Fresh memory costs a page fault for every 4 kB that is filled. */

/** A reader's fetch from a partition holds at least this much. */
export const FULL_BATCH_BYTES = 2 ** 20
/** About what one checkpoint of a task holds under a backlog. */
const MOST_KEPT = 16

const lent = new WeakSet<ArrayBufferLike>()
const free: ArrayBufferLike[] = []

export function takeBatchBuffer(length: number): Buffer {
  const memory = free.pop() ?? Buffer.allocUnsafeSlow(FULL_BATCH_BYTES).buffer
  lent.add(memory)
  return Buffer.from(memory, 0, length)
}

/** Takes any batch, once nothing will read or send it again. Each small one lets a spare go, so a job that has caught up keeps none. */
export function releaseBatchBuffer({ buffer }: Buffer): void {
  if (!lent.delete(buffer)) free.pop()
  else if (free.length < MOST_KEPT) free.push(buffer)
}
