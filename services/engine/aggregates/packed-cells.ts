/**
 * A slot's cells as bytes. With many keys most slots have seen one record, so that their cells repeat its time, place and
 * value, and the rest are small counts. Each cell is a tag, and only a number that is new to the slot follows it.
 */
import type { ByteReader } from '../bytes/reader.js'
import type { ByteWriter } from '../bytes/writer.js'

// Stored in changelogs: never renumber. A tag below `REPEAT` is the cell's own value.
/** Plus its place among the numbers that the slot has written out. */
const REPEAT = 240
const INT32 = 254
const DOUBLE = 255

const written = new Float64Array(INT32 - REPEAT)

export function writeCells(out: ByteWriter, cells: Float64Array, start: number, end: number): void {
  out.reserve((end - start) * 9)
  const { bytes, view } = out
  let at = out.length
  let count = 0
  for (let index = start; index < end; index++) {
    const value = cells[index]
    const isInt32 = (value | 0) === value && (value !== 0 || 1 / value > 0)
    if (isInt32 && value >= 0 && value < REPEAT) {
      bytes[at++] = value
      continue
    }
    let place = 0
    while (place < count && written[place] !== value) place++
    if (place < count) {
      bytes[at++] = REPEAT + place
      continue
    }
    if (count < written.length) written[count++] = value
    bytes[at] = isInt32 ? INT32 : DOUBLE
    if (isInt32) view.setInt32(at + 1, value, true)
    else view.setFloat64(at + 1, value, true)
    at += isInt32 ? 5 : 9
  }
  out.length = at
}

export function readCells(reader: ByteReader, cells: Float64Array, start: number, end: number): void {
  const { bytes, view } = reader
  let { at } = reader
  let count = 0
  for (let index = start; index < end; index++) {
    const tag = bytes[at++]
    if (tag < REPEAT) cells[index] = tag
    else if (tag < INT32) cells[index] = written[tag - REPEAT]
    else {
      cells[index] = tag === INT32 ? view.getInt32(at, true) : view.getFloat64(at, true)
      at += tag === INT32 ? 4 : 8
      if (count < written.length) written[count++] = cells[index]
    }
  }
  reader.at = at
}
