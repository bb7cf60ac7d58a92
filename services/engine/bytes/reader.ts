import { ownCopy } from './copy.js'

/** Reads what a ByteWriter wrote. The bytes are our own, and checksummed by whatever carried them. */
export class ByteReader {
  readonly view: DataView

  constructor(
    readonly bytes: Buffer,
    public at = 0,
  ) {
    this.view = new DataView(bytes.buffer, bytes.byteOffset, bytes.length)
  }

  byte(): number {
    return this.bytes[this.at++]
  }

  double(): number {
    const value = this.view.getFloat64(this.at, true)
    this.at += 8
    return value
  }

  varint(): number {
    const bytes = this.bytes
    let byte = bytes[this.at++]
    let value = byte & 0x7f
    for (let shift = 7; byte > 0x7f && shift < 28; shift += 7) {
      byte = bytes[this.at++]
      value |= (byte & 0x7f) << shift
    }
    for (let scale = 2 ** 28; byte > 0x7f; scale *= 128) {
      byte = bytes[this.at++]
      value += (byte & 0x7f) * scale
    }
    return value
  }

  copy(length: number): Buffer {
    this.at += length
    return ownCopy(this.bytes, this.at - length, this.at)
  }
}
