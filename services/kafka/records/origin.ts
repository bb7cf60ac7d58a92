/** The header in which `load` writes a record's place in its files, as `FILE.ROW`. It ranks before partition and offset. */
import { LANES_OF_A_KIND } from '../../engine/order.js'
import type { RecordCursor } from './cursor.js'

export const ORIGIN_HEADER = 'tidemark.origin'
const NAME = Buffer.from(ORIGIN_HEADER)

/** Undefined for a record with no such header, or with one that `load` did not write. */
export function originOf(record: RecordCursor): { readonly file: number; readonly row: number } | undefined {
  if (record.headerCount === 0 || !record.findHeader(NAME)) return undefined
  const match = /^(\d+)\.(\d+)$/.exec(record.bytes.toString('latin1', record.headerStart, record.headerEnd))
  const origin = match && { file: Number(match[1]), row: Number(match[2]) }
  return origin && origin.file < LANES_OF_A_KIND && Number.isSafeInteger(origin.row) ? origin : undefined
}
