/**
 * The fast way from bytes to rows: one function written for this file's columns. Each cell is first tried in its usual
 * spelling, in the same pass that finds its end, and then by the cutter and the column's own reader. A row that is
 * still not read, good or bad, is left to `RowBuilder.build`.
 */
import { Code, quote } from '../../avro/code.js'
import { isScalar } from '../../avro/types.js'
import { FRACTION_DIGITS } from '../../text/calendar.js'
import { POWERS_OF_TEN, scanDate, scanDouble, scanTimestamp } from '../../text/scan.js'
import type { Receiver } from '../read/contract.js'
import { textOf } from './cells.js'
import type { Column, RowBuilder } from './rows.js'

/** Reads rows from `at` to `end`, which follows a line end. Returns `end`, or the start of a row that it leaves. */
export type ScanRows = (bytes: Buffer, at: number, end: number, origin: number, rows: Pick<Receiver, 'row'>) => number

/** Past this, the function would be too large for V8 to optimize, so cells are read by calls. */
const MOST_INLINE_COLUMNS = 150
const MOST_COLUMNS = 5000

export function generateScanner(builder: RowBuilder): ScanRows {
  const { columns, members, cutter } = builder
  if (columns.length > MOST_COLUMNS) return (_bytes, at) => at
  const code = new Code()
  const cut = code.bind(cutter)
  const kept = new Set(members.map((member) => ('column' in member ? member.column : -1)))
  const cells = columns.map((column, index) => {
    const isLast = index === columns.length - 1
    const ends = isLast ? `(b === 10 || b === 13 || b === ${cutter.separator})` : `b === ${cutter.separator}`
    const usual =
      columns.length > MOST_INLINE_COLUMNS ? undefined : usualCell(code, builder, column, kept.has(index), `c${index}`)
    return `let c${index}; s = at; ${usual?.read ?? ''}
if (!(${usual?.fits ?? 'false'} && ${ends})) {
  at = ${cut}.cut(bytes, s, end);
  if (at < 0 || ${cut}.broken) return row;
  b = bytes[at];
  if (!(${ends}) || (c${index} = ${code.bind(cellReader(builder, column, kept.has(index)))}(bytes)) === undefined) return row;
  if (${cut}.mayBeEmpty(bytes) && ++empty === ${columns.length}) return row;
}
${isLast ? `while (b === ${cutter.separator}) b = bytes[++at]; if (b !== 10 && b !== 13) return row;` : ''} at++;`
  })
  const entries = members.map((member) => {
    // In an object literal, only a computed `__proto__` is an ordinary key.
    const key = member.name === '__proto__' ? '["__proto__"]' : quote(member.name)
    return `${key}: ${'column' in member ? `c${member.column}` : `${code.bind(member.make)}()`}`
  })
  return code.build(`(bytes, at, end, origin, rows) => {
while (at < end) {
const row = at; let s = 0, b = 0, n = 0, m = 0, empty = 0, minus = false;
${cells.join('\n')}
if (b === 13 && at < end && bytes[at] === 10) at++;
rows.row({ ${entries.join(', ')} }, origin + row);
}
return at; }`)
}

/** Reads the cell that was just cut, or gives undefined. */
function cellReader(builder: RowBuilder, column: Column, kept: boolean): (bytes: Buffer) => unknown {
  const { cutter } = builder
  if (!kept && isText(column)) return () => null
  const quick = quickReader(builder, column)
  return (bytes) => {
    const value = quick ? quick(bytes, cutter.start, cutter.end) : Number.NaN
    if (!Number.isNaN(value)) return value
    try {
      return column.read(cutter.text(bytes), cutter.quoted)
    } catch {
      return undefined
    }
  }
}

function isText({ type }: Column): boolean {
  return type === undefined || type === 'text' || (type !== 'number' && type.kind === 'string')
}

function markOf({ options }: RowBuilder): number {
  return (options.decimal ?? options.usualMark ?? '.').charCodeAt(0)
}

/** A word for null such as `-999` must not be read as a number. */
function hasNumericNull({ format }: RowBuilder): boolean {
  return format.nulls?.some((word) => /\d/.test(word)) ?? false
}

function quickReader(
  builder: RowBuilder,
  { type }: Column,
): ((bytes: Buffer, start: number, end: number) => number) | undefined {
  if (type === undefined || type === 'text' || hasNumericNull(builder)) return undefined
  const mark = markOf(builder)
  if (type === 'number' || type.kind === 'double') return (bytes, start, end) => scanDouble(bytes, start, end, mark)
  if (!isScalar(type) || type.big) return undefined
  const { logical } = type
  if (logical?.name === 'date') return scanDate
  if (logical?.name !== 'timestamp') return undefined
  const digits = FRACTION_DIGITS[logical.unit]
  const bareIsUtc = logical.local || builder.options.zone === undefined
  return (bytes, start, end) => scanTimestamp(bytes, start, end, digits, bareIsUtc)
}

/** Code that moves `at` to the cell's end, leaves that byte in `b` and sets the value; and when that value is right. */
interface Usual {
  readonly read: string
  readonly fits: string
}

const DIGITS = 'while ((b = bytes[at]) >= 48 && b <= 57) { n = n * 10 + (b - 48); at++; }'
const SIGNED_DIGITS = `n = 0; minus = bytes[at] === 45; if (minus) s = ++at; ${DIGITS}`
/** Counts the digits into `m`, and puts `s` back before the sign. */
const COUNT = 'm = at - s; if (minus) s--;'

function usualCell(code: Code, builder: RowBuilder, column: Column, kept: boolean, value: string): Usual | undefined {
  const { separator } = builder.cutter
  const toEnd = `while ((b = bytes[at]) !== ${separator} && b > 13) at++;`
  if (isText(column)) {
    // Spaces, quotes and the apostrophe of a guarded formula are all below 40.
    const bare = 'at > s && bytes[s] > 39 && bytes[at - 1] !== 32'
    const notNull = (builder.format.nulls ?? []).map((word) => ` && ${value} !== ${quote(word)}`).join('')
    return {
      read: toEnd,
      fits: kept ? `${bare} && (${value} = ${code.bind(textOf)}(bytes, s, at), true)${notNull}` : bare,
    }
  }
  const { type } = column
  if (type === undefined || type === 'text' || hasNumericNull(builder)) return undefined
  if (type === 'number' || type.kind === 'double') {
    if (markOf(builder) === separator) return undefined
    const fraction = `if (b === ${markOf(builder)}) { const from = ++at; ${DIGITS} m = at > from ? m + at - from : 0; if (m <= 15) n /= ${code.bind(POWERS_OF_TEN)}[at - from]; }`
    return { read: `${SIGNED_DIGITS} ${COUNT} ${fraction} ${value} = minus ? -n : n;`, fits: 'm > 0 && m <= 15' }
  }
  if (!isScalar(type)) return undefined
  const whole = `${SIGNED_DIGITS} ${COUNT} if (minus) n = 0 - n;`
  if (type.logical?.name === 'timestamp' && !type.big) {
    const { unit, local } = type.logical
    const iso = `${code.bind(scanTimestamp)}(bytes, s, at, ${FRACTION_DIGITS[unit]}, ${local || builder.options.zone === undefined})`
    // The scan checks every byte that the jump passes, so it hides no separator unless that can be part of a time.
    const jump = separator === 0x20 || separator === 0x3a ? '' : 'at = s + 19;'
    return {
      read: `if (s + 19 < end && bytes[s + 4] === 45) { ${jump} ${toEnd} n = ${iso}; m = 1; } else { ${whole} } ${value} = n;`,
      fits: 'm > 0 && n < 9e15 && n > -9e15',
    }
  }
  if (type.logical) return undefined
  if (type.kind === 'int') return { read: `${whole} ${value} = n | 0;`, fits: `m > 0 && ${value} === n` }
  if (type.kind !== 'long') return undefined
  return { read: whole, fits: `m > 0 && m <= 15 && (${value} = ${type.big && kept ? 'BigInt(n)' : 'n'}, true)` }
}
