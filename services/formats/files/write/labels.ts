/**
 * An encoded row may carry a label for the thread that writes it: its file's name, or its own columns. Such a row is
 * two parts, the label and the body, each after its length in four bytes.
 */
import type { ByteWriter } from '../../../engine/bytes/writer.js'

/** Starts a part, and returns what `endPart` needs. */
export function beginPart(out: ByteWriter): number {
  out.reserve(4)
  out.length += 4
  return out.length
}

export function endPart(out: ByteWriter, start: number): void {
  out.view.setUint32(start - 4, out.length - start, true)
}

export function writeLabel(out: ByteWriter, label: Uint8Array): void {
  const start = beginPart(out)
  out.append(label)
  endPart(out, start)
}

/** Calls `each` with every row's label and the bounds of its body. A run of equal labels is decoded once. */
export function forEachLabelled(rows: Buffer, each: (label: string, start: number, end: number) => void): void {
  let label = ''
  let labelAt = 0
  let labelLength = 0
  for (let at = 0; at < rows.length; ) {
    const length = rows.readUInt32LE(at)
    at += 4
    let same = 0
    while (length === labelLength && same < length && rows[at + same] === rows[labelAt + same]) same++
    if (length !== labelLength || same < length) label = rows.toString('utf8', at, at + length)
    labelAt = at
    labelLength = length
    const start = at + length + 4
    at = start + rows.readUInt32LE(start - 4)
    each(label, start, at)
  }
}

export function bufferOf(bytes: Uint8Array, start: number, end: number): Buffer {
  return Buffer.from(bytes.buffer, bytes.byteOffset + start, end - start)
}
