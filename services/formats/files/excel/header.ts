/** Which row of a sheet is its header, and what its columns are called. */
import { TidemarkError } from '../../../engine/diagnostics/errors.js'
import { matchFields, type Sought } from '../../adapter/fields.js'
import { DateCell, type SheetCell, type SheetRow } from './cells.js'

export const ROWS_SEARCHED = 30

export interface SheetHeader {
  /** Of its row. */
  readonly number: number
  /** By column. One with no name is `column3`, and a name that repeats gains `_2`. */
  readonly names: readonly string[]
  /** The columns that have a name in the sheet. */
  readonly named: readonly number[]
}

const filled = ({ cells }: SheetRow): number => cells.filter((cell) => cell !== undefined).length

function textOf(cell: SheetCell): string {
  return cell instanceof DateCell ? cell.spelt() : cell instanceof Error ? '' : String(cell ?? '').trim()
}

/** `top` is the first rows that hold anything. */
export function headerOf(place: string, top: readonly SheetRow[], sought: readonly Sought[]): SheetHeader {
  const scores = top.map(
    ({ cells }) => matchFields(sought, Array.from(cells, textOf)).filter(({ length }) => length).length,
  )
  const best = Math.max(...scores)
  const row = best > 0 ? top[scores.indexOf(best)] : byShape(place, top)
  const texts = Array.from(row.cells, textOf)
  const names: string[] = []
  for (const [at, text] of texts.entries()) {
    const base = text || `column${at + 1}`
    let name = base
    for (let copy = 2; names.includes(name); copy++) name = `${base}_${copy}`
    names.push(name)
  }
  return { number: row.number, names, named: [...texts.keys()].filter((at) => texts[at] !== '') }
}

/**
 * With no names to go by, a title is a row of one cell above wider ones, or narrower rows with an empty row below them.
 * Anything else that is narrower than the table could be a header with gaps as well as a title.
 */
function byShape(place: string, top: readonly SheetRow[]): SheetRow {
  const width = Math.max(...top.map(filled))
  const widest = top.findIndex((row) => filled(row) === width)
  const isTitle = (row: SheetRow, at: number): boolean =>
    filled(row) === 1 || top.slice(at, widest).some(({ number }, after) => top[at + after + 1].number > number + 1)
  const first = top.findIndex((row, at) => at === widest || !isTitle(row, at))
  // A table's first column often has no name, as when pandas wrote it.
  if (filled(top[first]) >= width - 1 && top[first].cells.length >= top[widest].cells.length) return top[first]
  throw new TidemarkError(
    `${place}: the header could be row ${top[first].number} or row ${top[widest].number}. Say which, as in excel({ headerRow: ${top[widest].number} }).`,
  )
}
