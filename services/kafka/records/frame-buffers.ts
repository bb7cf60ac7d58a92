/**
 * Room for large answers, which is used again once all who read one have said that they are done. A fetch often outlives the young
 * generation, and V8 lets 64 MB of those die before it looks. An answer that nobody gives back is left to the garbage collector.
 */
const STEP_BYTES = 2 ** 19
const MOST_SPARES = 8

const holders = new WeakMap<ArrayBufferLike, number>()
/** Held weakly, so that a job that has caught up keeps none. */
const spares: WeakRef<ArrayBufferLike>[] = []

export function takeFrameBuffer(length: number): Buffer {
  if (length < STEP_BYTES) return Buffer.allocUnsafe(length)
  const fits = (room = 0): boolean => room >= length && room <= 2 * length
  const at = spares.findLastIndex((spare) => fits(spare.deref()?.byteLength))
  const spare = at < 0 ? undefined : spares.splice(at, 1)[0].deref()
  const memory = spare ?? Buffer.allocUnsafeSlow(Math.ceil(length / STEP_BYTES) * STEP_BYTES).buffer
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
  else if (holders.delete(buffer) && spares.push(new WeakRef(buffer)) > MOST_SPARES) spares.shift()
}
