/**
 * The fast way from bytes to rows: one function written for this file's columns. Each cell is first tried in its usual
 * spelling, in the same pass that finds its end, and then by the cutter and the column's own reader. A row that is
 * still not read, good or bad, is left to `RowBuilder.build`.
 */

import { yearsIn } from '../../../engine/time/epoch.js'
import { Code, quote } from '../../avro/code.js'
import { isScalar } from '../../avro/types.js'
import { FRACTION_DIGITS } from '../../text/calendar.js'
import { scanDate, scanDouble, scanInteger, scanTimestamp } from '../../text/scan.js'
import type { Receiver } from '../read/contract.js'
import { hasNumericNull, isText, markOf, type Usual, usualCell } from './fast-cells.js'
import type { CsvColumn, RowBuilder } from './rows.js'
import { mayBeTotals } from './totals-row.js'

/** Reads rows from `at` to `end`, which follows a line end. Returns `end`, or the start of a row that it leaves. */
export type ScanRows = (bytes: Buffer, at: number, end: number, origin: number, rows: Pick<Receiver, 'row'>) => number

/** Past this, the function would be too large for V8 to optimize, so further cells are read by calls. */
const MOST_INLINE_COLUMNS = 150
const MOST_COLUMNS = 5000

export function generateScanner(builder: RowBuilder): ScanRows {
  const { columns, members, cutter } = builder
  if (columns.length > MOST_COLUMNS) return (_bytes, at) => at
  const code = new Code()
  const cut = code.bind(cutter)
  const kept = new Set(members.map((member) => ('column' in member ? member.column : -1)))
  const usuals = columns
    .slice(0, MOST_INLINE_COLUMNS)
    .map((column, index): Usual | undefined => usualCell(code, builder, column, kept.has(index), `c${index}`))
  const cells = columns.map((column, index) => {
    const isLast = index === columns.length - 1
    const ends = isLast ? `(b === 10 || b === 13 || b === ${cutter.separator})` : `b === ${cutter.separator}`
    const usual = usuals[index]
    return `let c${index}; s = at; ${usual?.read ?? ''}
if (!(${usual?.fits ?? 'false'} && ${ends})) {
  at = ${cut}.cut(bytes, s, end);
  if (at < 0 || ${cut}.broken || ${cut}.spansTabbedLines(bytes)) return row;
  b = bytes[at];
  if (!(${ends}) || (c${index} = ${code.bind(cellReader(builder, column, kept.has(index)))}(bytes)) === undefined) return row;
  if (${builder.layout.allQuoted ? `${cut}.start === ${cut}.end || ` : ''}${cut}.mayBeEmpty(bytes)) if ( ++empty === ${columns.length}) return row;
}
${isLast ? `while (b === ${cutter.separator}) b = bytes[++at]; if (b !== 10 && b !== 13) return row;` : ''} at++;`
  })
  const entries = members.map((member) => {
    // In an object literal, only a computed `__proto__` is an ordinary key.
    const key = member.name === '__proto__' ? '["__proto__"]' : quote(member.name)
    return `${key}: ${'column' in member ? `c${member.column}` : `${code.bind(member.make)}()`}`
  })
  return code.build(`(bytes, at, end, origin, rows) => {
const view = new DataView(bytes.buffer, bytes.byteOffset, end);
${usuals.map((usual) => usual?.declare ?? '').join('')}
while (at < end) {
const row = at;
      if ((${builder.mayBeOtherLine}) && ${code.bind(builder)}.otherLine(bytes, row)) return row; let s = 0, b = 0, n = 0, m = 0, empty = 0, minus = false;
${cells.join('\n')}
if (empty > 0 && ${code.bind(mayBeTotals)}(bytes, row)) return row;
if (b === 13 && at < end && bytes[at] === 10) at++;
rows.row({ ${entries.join(', ')} }, origin + row);
}
return at; }`)
}

/** Reads the cell that was just cut, or gives undefined. */
function cellReader(builder: RowBuilder, column: CsvColumn, kept: boolean): (bytes: Buffer) => unknown {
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

function quickReader(
  builder: RowBuilder,
  column: CsvColumn,
): ((bytes: Buffer, start: number, end: number) => number) | undefined {
  const { type, options } = column
  if (type === undefined || type === 'text' || hasNumericNull(builder)) return undefined
  const mark = markOf(column)
  if (type === 'number' || type.kind === 'double')
    return mark === undefined ? undefined : (bytes, start, end) => scanDouble(bytes, start, end, mark)
  if (!isScalar(type) || type.big) return undefined
  const { logical } = type
  if (!logical && type.kind === 'int')
    return (bytes, start, end) => (end - start < 10 ? scanInteger(bytes, start, end) : Number.NaN)
  if (logical?.name === 'date') return scanDate
  if (logical?.name !== 'timestamp' || options.epochUnit !== undefined) return undefined
  const digits = FRACTION_DIGITS[logical.unit]
  const bareIsUtc = logical.local || options.zone === undefined
  const [least, limit] = yearsIn(logical.unit)
  return (bytes, start, end) => {
    const count = scanTimestamp(bytes, start, end, digits, bareIsUtc)
    return count >= least && count < limit ? count : Number.NaN
  }
}
