import { copyBytes, ownCopy } from './copy.js'
import { writeUtf8 } from './native-text.js'
import { copyRecent } from './recent-texts.js'

/** Up to this length, a loop writes a text faster than a native call. */
export const SHORT_TEXT = 32

/** What `putVarint` may write on, whatever the length of the number. */
export const VARINT_ROOM = 8

/** Under a backlog, small loads take turns with large ones, and new memory costs page faults and full collections. */
const MOST_SLACK_USES = 8

/** The low 28 bits, seven to a byte. */
const spread = (bits: number): number =>
  (bits & 0x7f) | ((bits << 1) & 0x7f00) | ((bits << 2) & 0x7f0000) | ((bits << 3) & 0x7f000000)

/** Gives where it ends. It has no loop, whose end the processor would fail to foresee for prices and sizes. */
export function putVarint(view: DataView, start: number, value: number): number {
  let at = start
  let rest = value | 0
  if (value >= 2 ** 28) {
    view.setInt32(at, spread(rest) | 0x80808080, true)
    at += 4
    rest = (value / 2 ** 28) | 0
  }
  const word = spread(rest)
  const more = (31 - Math.clz32(word | 1)) >> 3
  view.setInt32(at, word | (0x808080 >> (24 - 8 * more)), true)
  return at + more + 1
}

/** A growing buffer. Hot paths call `reserve` once, then write to `bytes` or `view` and move `length` themselves. */
export class ByteWriter {
  bytes: Buffer
  view: DataView
  length = 0
  /** How many uses running have filled little of it. */
  private slackUses = 0

  /** A number of its own is cheaper to read than a buffer's length. */
  constructor(private capacity = 1024) {
    this.bytes = Buffer.allocUnsafeSlow(capacity)
    this.view = new DataView(this.bytes.buffer)
  }

  /** Makes room for `count` more bytes. It may replace `bytes` and `view`. */
  reserve(count: number): void {
    if (this.length + count > this.capacity) this.grow(count)
  }

  private grow(count: number): void {
    this.resize(Math.max(this.length + count, 2 * this.capacity))
  }

  private resize(capacity: number): void {
    const bytes = Buffer.allocUnsafeSlow(capacity)
    this.bytes.copy(bytes, 0, 0, this.length)
    this.bytes = bytes
    this.capacity = capacity
    this.view = new DataView(bytes.buffer)
  }

  /** Empties it for another use. It gives back room, down to `least`, once several uses running have not needed it. */
  reuse(least: number): void {
    const used = this.length
    this.length = 0
    this.slackUses = this.capacity > Math.max(least, 4 * used) ? this.slackUses + 1 : 0
    if (this.slackUses <= MOST_SLACK_USES) return
    this.slackUses = 0
    this.resize(Math.max(least, 2 * used))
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
    this.reserve(VARINT_ROOM)
    this.length = putVarint(this.view, this.length, value)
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
    if (
      !copyRecent(text, this.view, this.length) &&
      writeUtf8(this.bytes, text, this.length, text.length + 4) !== text.length
    )
      return false
    this.length += text.length
    return true
  }

  /** A copy of what was written, in memory of its own. The writer is then empty. */
  take(): Buffer {
    const copy = ownCopy(this.bytes, 0, this.length)
    this.length = 0
    return copy
  }
}
