/** Copying the short stretches that rows and keys are. For those, the view that a native copy needs costs more than the copy. */

/** From these sizes a native copy beats a loop over bytes, and a loop over words. */
const NATIVE_OVER_BYTES = 64
const NATIVE_OVER_WORDS = 160

/** Returns where the copy ends in the target. */
export function copyBytes(source: Uint8Array, start: number, end: number, target: Uint8Array, at: number): number {
  const length = end - start
  if (length < NATIVE_OVER_BYTES) for (let done = 0; done < length; done++) target[at + done] = source[start + done]
  else target.set(new Uint8Array(source.buffer, source.byteOffset + start, length), at)
  return at + length
}

/** In memory of its own, and not in a pool's or the source's, all of which it would keep alive. */
export function ownCopy(source: Buffer, start = 0, end = source.length): Buffer {
  const copy = Buffer.allocUnsafeSlow(end - start)
  source.copy(copy, 0, start, end)
  return copy
}

/**
 * The fast path of `copyBytes` for many stretches of one source, which it copies four bytes at a time. It keeps its last source
 * alive, so it does not suit a writer that lives long and copies from large buffers.
 */
export class WordCopier {
  private source: Uint8Array | undefined
  private view: DataView | undefined

  /** `view` is of the same bytes as `target`. */
  copy(source: Uint8Array, start: number, end: number, target: Uint8Array, view: DataView, at: number): number {
    const length = end - start
    // A view costs more than it saves on a source that is used once.
    if (source !== this.source) {
      this.source = source
      this.view = undefined
    } else if (length >= 4 && length < NATIVE_OVER_WORDS) {
      this.view ??= new DataView(source.buffer, source.byteOffset, source.length)
      const words = this.view
      // The last word may overlap the one before.
      const last = length - 4
      for (let done = 0; done < last; done += 4) view.setInt32(at + done, words.getInt32(start + done, true), true)
      view.setInt32(at + last, words.getInt32(start + last, true), true)
      return at + length
    }
    return copyBytes(source, start, end, target, at)
  }
}
