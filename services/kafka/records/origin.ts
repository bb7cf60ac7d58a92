/** The header in which `load` writes a record's place in its files, as `FILE.ROW`. It ranks before partition and offset. */
import { LANES_OF_A_KIND } from '../../engine/records/order.js'
import type { RecordCursor } from './cursor.js'

export const ORIGIN_HEADER = 'tidemark.origin'
const NAME = Buffer.from(ORIGIN_HEADER)
const DOT = 0x2e
const ZERO = 0x30

/** Undefined for a record with no such header, or with one that `load` did not write. */
export function originOf(record: RecordCursor): { readonly file: number; readonly row: number } | undefined {
  if (record.headerCount === 0 || !record.findHeader(NAME)) return undefined
  const { bytes, headerStart, headerEnd } = record
  let dot = headerStart
  while (dot < headerEnd && bytes[dot] !== DOT) dot++
  const file = wholeNumber(bytes, headerStart, dot)
  const row = wholeNumber(bytes, dot + 1, headerEnd)
  return file < LANES_OF_A_KIND && Number.isSafeInteger(row) ? { file, row } : undefined
}

/** NaN unless the bytes are digits. */
function wholeNumber(bytes: Buffer, start: number, end: number): number {
  let value = start < end ? 0 : Number.NaN
  for (let at = start; at < end; at++) {
    const digit = bytes[at] - ZERO
    value = digit >= 0 && digit <= 9 ? value * 10 + digit : Number.NaN
  }
  return value
}
