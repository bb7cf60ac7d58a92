/** The fast path for JSON with no schema. Most rows have the keys of those before, and can be scanned as if those were a schema. */
import type { Row } from '../../engine/records/schema.js'
import { rowMaker } from '../../engine/values/codegen.js'
import { FlatScanner } from './flat.js'
import { exactNumber } from './parse.js'

export type ReadBytes = (bytes: Buffer, start: number, end: number) => Row

/** A scan that fails costs about what one that succeeds saves. After so many more failures than successes, it stops scanning. */
const MOST_CREDIT = 32
/** Learning compiles code. */
const ROWS_BETWEEN_LESSONS = 4096
const MOST_KEYS = 128

function readerOfKeys(keys: readonly string[]): (bytes: Buffer, start: number, end: number) => Row | undefined {
  const scanner = new FlatScanner(
    keys.map((key) => ({ key })),
    exactNumber,
    true,
  )
  const makeRow = rowMaker(keys)
  return (bytes, start, end) => (scanner.scan(bytes, start, end) ? makeRow(scanner.values) : undefined)
}

export function withRecurringKeys(plain: ReadBytes): ReadBytes {
  let read: ReturnType<typeof readerOfKeys> | undefined
  let credit = 0
  let untilLesson = 1
  return (bytes, start, end) => {
    if (credit > 0) {
      const row = read?.(bytes, start, end)
      credit = row === undefined ? credit - 1 : Math.min(credit + 1, MOST_CREDIT)
      return row ?? plain(bytes, start, end)
    }
    const row = plain(bytes, start, end)
    if (--untilLesson > 0) return row
    untilLesson = ROWS_BETWEEN_LESSONS
    const keys = Object.keys(row)
    if (keys.length > MOST_KEYS) return row
    read = readerOfKeys(keys)
    credit = MOST_CREDIT
    return row
  }
}
