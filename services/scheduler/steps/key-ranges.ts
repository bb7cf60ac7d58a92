/** Which of a query's rows are still to do, as ranges of a key column. A range leaves when its block has succeeded. */
import { TidemarkError } from '../../engine/diagnostics/errors.js'
import { Decimal } from '../../engine/values/decimal.js'
import { quoteIdentifier } from '../../formats/sql/connection.js'
import type { Dialect } from '../../formats/sql/driver.js'
import type { BlockTotals } from '../builder/types.js'

/** A key as JSON. SQLite would compare a large integer that came back as text with no number. */
export type RangeKey = string | number | { readonly integer: string }

/** The keys in (after, upTo]. A missing end is open. */
export interface KeyRange {
  after?: RangeKey
  upTo?: RangeKey
  /** The place of its first row in the whole result, from 1. */
  firstRow: number
}

/** Those of failed blocks are kept apart, as a retry counts them again. */
export type OwnCounts = Record<'done' | 'failed', [name: string, amount: number][]>

export interface BlockProgress {
  readonly column: string
  /** Of the blocks that have ended. */
  readonly totals: BlockTotals
  /** What the user's code counted for them. */
  readonly counts?: OwnCounts
  /** Ranges that no block has ended, in order. */
  readonly left: readonly KeyRange[]
  readonly failed: readonly KeyRange[]
  /** How many attempts had failed before `failed` did. Null in a rerun. */
  readonly round: number | null
}

export function keyOf(row: object, column: string): RangeKey {
  const value = (row as Record<string, unknown>)[column]
  if (typeof value === 'string' || Number.isFinite(value)) return value as RangeKey
  if (typeof value === 'bigint') return { integer: String(value) }
  if (value instanceof Decimal) return String(value)
  const found = value === undefined ? 'no such column' : value === null ? 'a null in it' : 'other values in it'
  throw new TidemarkError(`resumeBy needs a number, a text or a time in the column ${column}, and a row has ${found}.`)
}

export function isSameKey(a: RangeKey | undefined, b: RangeKey | undefined): boolean {
  return typeof a === 'object' && typeof b === 'object' ? a.integer === b.integer : a === b
}

/** The user's query, narrowed to a range and in the database's own order of the key. */
export function queryWithin(
  query: string,
  values: readonly unknown[],
  column: string,
  { after, upTo }: KeyRange,
  dialect?: Dialect,
): [query: string, values: unknown[]] {
  // Qualified, as SQLite reads a quoted name that it does not know as text.
  const key = `result.${quoteIdentifier(column, dialect)}`
  const all = [...values]
  const bound = (operator: string, end: RangeKey | undefined): string[] =>
    end === undefined ? [] : [`${key} ${operator} $${all.push(typeof end === 'object' ? BigInt(end.integer) : end)}`]
  const tests = [...bound('>', after), ...bound('<=', upTo)]
  // A null key would otherwise be passed over in silence by a query that resumes.
  const where = tests.length > 0 ? `where (${tests.join(' and ')}) or ${key} is null` : ''
  const nulls = dialect === 'mysql' ? '' : 'nulls first'
  return [`select * from (\n${withoutEnding(query)}\n) as result ${where} order by ${key} ${nulls}`, all]
}

/** A comment, or else a text, a name or a sign. Quotes are taken whole, as they may hold what looks like an ending. */
const TOKEN = /--[^\n]*|\/\*.*?\*\/|(e'(?:\\.|[^'\\])*'|'[^']*'|"[^"]*"|(\$\w*\$).*?\2|\w+|\S)/gis

/** A subquery cannot end in a semicolon, which comments may follow. */
function withoutEnding(query: string): string {
  let end: number | undefined
  for (const { 1: token, index } of query.matchAll(TOKEN)) {
    if (token !== undefined) end = token === ';' ? (end ?? index) : undefined
  }
  return query.slice(0, end)
}

export class KeyRanges {
  /** What no parallel block has taken yet. */
  readonly untaken: KeyRange[]
  readonly #taken = new Set<KeyRange>()
  readonly #failed: KeyRange[]

  constructor(left: readonly KeyRange[], failed: readonly KeyRange[]) {
    this.untaken = inOrder(left)
    this.#failed = inOrder(failed)
  }

  /** Splits a block off the first untaken range. */
  take(rows: number, lastKey: RangeKey): KeyRange {
    const [range] = this.untaken
    const block = { after: range.after, upTo: lastKey, firstRow: range.firstRow }
    Object.assign(range, { after: lastKey, firstRow: range.firstRow + rows })
    this.#taken.add(block)
    return block
  }

  end(block: KeyRange, failed: boolean): void {
    this.#taken.delete(block)
    if (!failed) return
    // When the target is down every block fails, and the list must not grow with them.
    const before = this.#failed.findLast(({ upTo }) => isSameKey(upTo, block.after))
    if (before) before.upTo = block.upTo
    else this.#failed.push({ ...block })
  }

  snapshot(): Pick<BlockProgress, 'left' | 'failed'> {
    return { left: inOrder([...this.#taken, ...this.untaken]), failed: inOrder(this.#failed) }
  }
}

function inOrder(ranges: readonly KeyRange[]): KeyRange[] {
  return ranges.map((range) => ({ ...range })).sort((a, b) => a.firstRow - b.firstRow)
}
