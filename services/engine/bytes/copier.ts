/** From this size a native copy repays the view that it needs. */
const NATIVE_BYTES = 160

/** Copies short stretches four bytes at a time. It is fast for as long as they come from one source. */
export class Copier {
  private source: Uint8Array | undefined
  private view: DataView | undefined

  /** Returns where the copy ends in the target. */
  copy(source: Uint8Array, start: number, end: number, target: DataView, at: number): number {
    const length = end - start
    if (length >= NATIVE_BYTES) {
      const bytes = new Uint8Array(source.buffer, source.byteOffset + start, length)
      new Uint8Array(target.buffer, target.byteOffset + at, length).set(bytes)
      return at + length
    }
    let done = 0
    // A view costs more than it saves on a source that is used once.
    if (source !== this.source) {
      this.source = source
      this.view = undefined
    } else {
      this.view ??= new DataView(source.buffer, source.byteOffset, source.length)
      const { view } = this
      for (; done + 4 <= length; done += 4) target.setInt32(at + done, view.getInt32(start + done, true), true)
    }
    for (; done < length; done++) target.setUint8(at + done, source[start + done])
    return at + length
  }
}
