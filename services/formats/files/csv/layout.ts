/** What the top of a file says about the rest: its separator, which column is which field, and its decimal mark. */
import { isUtf8 } from 'node:buffer'
import { TidemarkError, UsageError } from '../../../engine/errors.js'
import { parseSchema } from '../../avro/parse.js'
import { matchNames } from '../../text/names.js'
import { type DecimalMark, provenMark } from '../../text/parse-number.js'
import { isNumeric, withoutNull } from '../../text/values.js'
import type { CsvFormat } from '../formats.js'
import { nameOf, notInEncoding } from '../read/chunks.js'
import type { FileSplit } from '../read/contract.js'
import { afterLastLine, markLength } from '../read/lines.js'
import { type CutRow, isEmpty } from './cells.js'
import { unguardFormula } from './formulas.js'
import { findTop, type Top } from './header.js'

export interface Layout {
  readonly separator: string
  /** For each column, the field that it fills, or null. */
  readonly fields: readonly (string | null)[]
  /** For each column, its name in the file. */
  readonly names: readonly string[]
  readonly usualMark: DecimalMark
  /** Where the rows begin. */
  readonly dataStart: number
}

interface Sought {
  readonly name: string
  readonly aliases: readonly string[]
  readonly required: boolean
  readonly numeric: boolean
}

/** Undefined until `bytes` holds a whole row. */
export function findLayout(bytes: Buffer, split: FileSplit): Layout | undefined {
  const format = split.file.format as CsvFormat
  const sought = soughtIn(split, format)
  const end = afterLastLine(bytes)
  const { start, separator } = preamble(bytes, end, format)
  const ordered = format.columns ?? (split.schema ? sought.map(({ name }) => name) : [])
  const top = findTop(
    bytes.subarray(start, end),
    format.header !== false,
    format.header === false ? ordered : sought.flatMap(({ name, aliases }) => [name, ...aliases]),
    separator,
  )
  const first = top.header ?? top.sample[0]
  if (!first) return undefined
  const dataStart = start + (top.header?.end ?? 0)
  if (!isUtf8(bytes.subarray(start, dataStart))) throw new TidemarkError(`${nameOf(split.file)} ${notInEncoding()}.`)
  const names = top.header
    ? headerNames(top, top.header, format)
    : ordered.length > 0
      ? ordered
      : first.cells.map((_, at) => `column${at + 1}`)
  const fields = assign(sought, names, split)
  const numeric = fields.map((field) => sought.some(({ name, numeric }) => numeric && name === field))
  return { separator: top.separator, fields, names, usualMark: usualMarkOf(top, numeric), dataStart }
}

function soughtIn({ schema, expected = [] }: FileSplit, { columns = [], numbers = [] }: CsvFormat): Sought[] {
  if (schema) {
    return parseSchema(schema).fields.map(({ name, aliases, type, makeDefault }) => {
      return { name, aliases, required: !makeDefault, numeric: isNumeric(withoutNull(type)) }
    })
  }
  const names = [...new Set([...columns, ...numbers, ...expected])]
  return names.map((name) => ({ name, aliases: [], required: true, numeric: numbers.includes(name) }))
}

/** Passes the byte-order mark, the lines to skip, and the `sep=;` line by which Excel is told the separator. */
function preamble(
  bytes: Buffer,
  end: number,
  { skipLines = 0, separator }: CsvFormat,
): { start: number; separator?: string } {
  if (!Number.isInteger(skipLines) || skipLines < 0)
    throw new UsageError('skipLines must be a whole number, 0 or more.')
  let start = markLength(bytes)
  const lineEnds = skipLines > 0 ? bytes.toString('latin1', 0, end).matchAll(/\r\n?|\n/g) : []
  let skipped = 0
  for (const { index, 0: lineEnd } of lineEnds) {
    start = index + lineEnd.length
    if (++skipped === skipLines) break
  }
  const [line = '', hinted] = /^sep=([,;|\t])(?:\r\n?|\n)/.exec(bytes.toString('latin1', start, start + 7)) ?? []
  return { start: start + line.length, separator: separator ?? hinted }
}

function headerNames({ sample }: Top, { cells }: CutRow, { guardFormulas = true }: CsvFormat): string[] {
  // A separator at the end of each line makes no column.
  const isUsed = (at: number): boolean =>
    cells[at].text.trim() !== '' || sample.some((row) => row.cells.length === cells.length && !isEmpty(row.cells[at]))
  const width = cells.findLastIndex((_, at) => isUsed(at)) + 1
  return cells
    .slice(0, Math.max(width, 1))
    .map(({ text }, at) => (guardFormulas ? unguardFormula(text) : text).trim() || `column${at + 1}`)
}

function assign(sought: readonly Sought[], names: readonly string[], { file, schema }: FileSplit): (string | null)[] {
  const fields: (string | null)[] = names.map(() => null)
  const spellings = [
    ...sought.map((field) => ({ field, name: field.name })),
    ...sought.flatMap((field) => field.aliases.map((name) => ({ field, name }))),
  ]
  const matches = matchNames(
    spellings.map(({ name }) => name),
    names,
  )
  for (const [index, { field }] of spellings.entries()) {
    const [column, other] = matches[index]
    if (column === undefined || fields.includes(field.name)) continue
    if (other !== undefined) {
      throw new TidemarkError(
        `${nameOf(file)}: columns ${column + 1} and ${other + 1} are both named ${field.name}. Rename one.`,
      )
    }
    fields[column] = field.name
  }
  const missing = sought.filter(({ name, required }) => required && !fields.includes(name)).map(({ name }) => name)
  if (missing.length > 0)
    throw new TidemarkError(
      `${nameOf(file)} has no column ${missing.join(', ')}. ${whatWasFound(names, missing.length === sought.length)}`,
    )
  return schema ? fields : withOwnNames(fields, names)
}

function whatWasFound(names: readonly string[], nothingMatched: boolean): string {
  const shown = names
    .slice(0, 50)
    .map((name) => JSON.stringify(name.slice(0, 60)))
    .join(', ')
  const hint = nothingMatched
    ? " If it has no header, or another separator or encoding, say so in the format: csv({ header: false, separator: ' ' })."
    : ''
  return `Its columns are ${shown}${names.length > 50 ? ' and more' : ''}.${hint}`
}

/** With no schema every column is a field. A name that is taken gains a number. */
function withOwnNames(fields: readonly (string | null)[], names: readonly string[]): string[] {
  const taken = new Set(fields)
  const inHeader = new Set(names)
  return fields.map((field, at) => {
    if (field !== null) return field
    let name = names[at]
    for (let copy = 2; taken.has(name) || (name !== names[at] && inHeader.has(name)); copy++)
      name = `${names[at]}_${copy}`
    taken.add(name)
    return name
  })
}

/** The mark that the first rows prove; with no proof, a comma where semicolons separate. */
function usualMarkOf({ sample, separator }: Top, numeric: readonly boolean[]): DecimalMark {
  const marks = new Set(sample.flatMap(({ cells }) => cells.map(({ text }, at) => numeric[at] && provenMark(text))))
  if (separator === ',' || marks.has('.')) return '.'
  return marks.has(',') || separator === ';' ? ',' : '.'
}
