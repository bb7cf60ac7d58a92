import { copyBytes } from './copy.js'

/** Up to this length, a loop writes a text faster than a native call. */
export const SHORT_TEXT = 32

/** A growing buffer. Hot paths call `reserve` once, then write to `bytes` or `view` and move `length` themselves. */
export class ByteWriter {
  bytes: Buffer
  view: DataView
  length = 0

  constructor(capacity = 1024) {
    this.bytes = Buffer.allocUnsafeSlow(capacity)
    this.view = new DataView(this.bytes.buffer)
  }

  /** Makes room for `count` more bytes. It may replace `bytes` and `view`. */
  reserve(count: number): void {
    if (this.length + count > this.bytes.length) this.grow(this.length + count)
  }

  private grow(needed: number): void {
    const larger = Buffer.allocUnsafeSlow(Math.max(needed, this.bytes.length * 2))
    this.bytes.copy(larger, 0, 0, this.length)
    this.bytes = larger
    this.view = new DataView(larger.buffer)
  }

  byte(value: number): void {
    this.reserve(1)
    this.bytes[this.length++] = value
  }

  /** Little-endian. */
  double(value: number): void {
    this.reserve(8)
    this.view.setFloat64(this.length, value, true)
    this.length += 8
  }

  /** A whole number from 0 to 2^53, seven bits a byte, low bits first. */
  varint(value: number): void {
    this.reserve(8)
    const bytes = this.bytes
    let at = this.length
    let rest = value | 0
    if (value > 0x7fffffff) {
      this.view.setInt32(
        at,
        (rest & 0x7f) | ((rest << 1) & 0x7f00) | ((rest << 2) & 0x7f0000) | ((rest << 3) & 0x7f000000) | 0x80808080,
        true,
      )
      at += 4
      rest = (value / 2 ** 28) | 0
    }
    while (rest > 0x7f) {
      bytes[at++] = (rest & 0x7f) | 0x80
      rest >>>= 7
    }
    bytes[at++] = rest
    this.length = at
  }

  append(source: Uint8Array, start = 0, end = source.length): void {
    this.reserve(end - start)
    this.length = copyBytes(source, start, end, this.bytes, this.length)
  }

  /** UTF-8, with no length before it. */
  utf8(text: string): void {
    this.reserve(text.length * 3)
    if (!this.ascii(text)) this.length += this.bytes.write(text, this.length)
  }

  /** Writes a short ASCII text into room already reserved, sparing the native call. For any other it returns false. */
  ascii(text: string): boolean {
    if (text.length > SHORT_TEXT) return false
    const bytes = this.bytes
    let at = this.length
    for (let index = 0; index < text.length; index++) {
      const code = text.charCodeAt(index)
      if (code > 0x7f) return false
      bytes[at++] = code
    }
    this.length = at
    return true
  }

  /** As `ascii`, for a text of any length. It is one native call, where measuring and checking the text first would be three. */
  longAscii(text: string): boolean {
    // With room for one more character, any that takes several bytes shows in the count.
    this.reserve(text.length + 4)
    if (this.bytes.write(text, this.length, text.length + 4) !== text.length) return false
    this.length += text.length
    return true
  }

  /** A copy of what was written, in memory of its own. The writer is then empty. */
  take(): Buffer {
    const copy = Buffer.allocUnsafeSlow(this.length)
    this.bytes.copy(copy, 0, 0, this.length)
    this.length = 0
    return copy
  }
}
