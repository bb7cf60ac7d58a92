/** A spreadsheet's row of totals would be counted as data, doubling every sum. It is a label, gaps and numbers. */
import { type Cell, isEmptyCell } from './cells.js'

export function isTotals([label, ...others]: readonly Cell[]): boolean {
  if (!/^(?:(?:grand |sub)?totals?):?$/i.test(label.text)) return false
  return others.some(isEmptyCell) && others.every(({ text }) => !/\p{L}/u.test(text))
}

/** False only if `isTotals` would be, for the row at `at`. */
export function mayBeTotals(bytes: Buffer, at: number): boolean {
  let first = at
  while (bytes[first] === 0x20 || bytes[first] === 0x09 || bytes[first] === 0x22) first++
  // The first three letters, in lower case.
  const start = (bytes[first] << 16) | (bytes[first + 1] << 8) | bytes[first + 2] | 0x202020
  return STARTS.includes(start)
}

const STARTS = ['tot', 'gra', 'sub'].map((letters) => Buffer.from(letters).readUIntBE(0, 3))
