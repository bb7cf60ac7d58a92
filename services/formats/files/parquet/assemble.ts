/** From a column's pages to its value in each row, by the levels of Dremel's encoding. */
import { BadValueError } from '../../../engine/diagnostics/errors.js'
import { rowMaker } from '../../../engine/values/codegen.js'
import { setEntry } from '../../avro/value-checks.js'
import { type LeafColumn, leavesOf, type ParquetColumn } from './columns.js'
import type { LeafValues } from './leaves.js'
import type { Page } from './pages.js'

const NESTED_BATCH = 1024

/** A column's values for the next rows, at least one. A BadValueError stands for one that makes its row bad. */
export interface ColumnBatch {
  /** Any values after so many mean nothing. */
  readonly count: number
  readonly values: LeafValues
  readonly hasBad: boolean
}

type Pages = Iterator<Page, undefined>

function nextPage(pages: Pages): Page {
  const { value } = pages.next()
  if (value) return value
  throw new RangeError('A column has fewer values than its row group.')
}

/** For a column of plain values, whose pages are batches as they stand. `forNull` is what a null becomes. */
export function flatBatches(pages: Pages, forNull: unknown): () => ColumnBatch {
  return () => {
    const page = nextPage(pages)
    const { count, present, values, definitionLevels } = page
    if (present === count) return page
    const all = new Array<unknown>(count)
    for (let at = 0, next = 0; at < count; at++) all[at] = definitionLevels[at] ? values[next++] : forNull
    return { count, values: all, hasBad: page.hasBad || forNull instanceof BadValueError }
  }
}

class Cursor {
  private page: Page = { count: 0, present: 0, values: [], hasBad: false, definitionLevels: [], repetitionLevels: [] }
  private at = 0
  private value = 0

  constructor(private readonly pages: Pages) {}

  get definition(): number {
    if (this.at === this.page.count) this.turn(nextPage(this.pages))
    return this.page.definitionLevels[this.at] ?? 0
  }

  /** At the end of the chunk it is 0, as at the start of a row. */
  get repetition(): number {
    const next = this.at === this.page.count ? this.pages.next().value : undefined
    if (next) this.turn(next)
    return this.page.repetitionLevels[this.at] ?? 0
  }

  /** Passes one entry. It has a value if it is defined up to `defined`. */
  take(defined: number): unknown {
    const value = this.definition >= defined ? this.page.values[this.value++] : null
    this.at++
    return value
  }

  private turn(page: Page): void {
    this.page = page
    this.at = 0
    this.value = 0
  }
}

/** `convert` is given each whole value, or null, and may throw a BadValueError. */
export function nestedBatches(
  root: ParquetColumn,
  rows: number,
  pagesOf: (leaf: LeafColumn) => Pages,
  convert: (value: unknown) => unknown,
): () => ColumnBatch {
  const cursors = new Map(leavesOf(root).map((leaf) => [leaf, new Cursor(pagesOf(leaf))]))
  // A bad value is noted and not thrown, since the rest of its row must still be passed.
  let bad: BadValueError | undefined

  const readerOf = (column: ParquetColumn): (() => unknown) => {
    const own = leavesOf(column).map((leaf) => cursors.get(leaf) as Cursor)
    const [first] = own
    const { defined } = column
    const nothing = <Value>(value: Value): Value => {
      for (const cursor of own) cursor.take(Number.POSITIVE_INFINITY)
      return value
    }
    if (column.form === 'leaf') {
      return () => {
        const value = first.take(defined)
        if (value instanceof BadValueError) bad ??= value
        return value
      }
    }
    if (column.form === 'record') {
      const make = rowMaker(column.fields.map(({ name }) => name))
      const fields = column.fields.map(readerOf)
      return () => (first.definition < defined ? nothing(null) : make(fields.map((read) => read())))
    }
    const readItem = readerOf(column.item)
    const readList = (): unknown[] | null => {
      if (first.definition <= defined) return nothing(first.definition < defined ? null : [])
      const items = [readItem()]
      while (first.repetition === column.repeats) items.push(readItem())
      return items
    }
    if (column.form === 'list' || column.item.form !== 'record') return readList
    const [key, value] = column.item.fields.map(({ name }) => name)
    return () => {
      const entries = readList() as Record<string, unknown>[] | null
      if (entries === null) return null
      const map = {}
      for (const entry of entries) setEntry(map, String(entry[key]), entry[value])
      return map
    }
  }

  const read = readerOf(root)
  let left = rows
  return () => {
    let hasBad = false
    const values = Array.from({ length: Math.min(left, NESTED_BATCH) }, () => {
      bad = undefined
      const value = read()
      try {
        if (bad) throw bad
        return convert(value)
      } catch (error) {
        if (!(error instanceof BadValueError)) throw error
        hasBad = true
        return error
      }
    })
    left -= values.length
    return { count: values.length, values, hasBad }
  }
}
