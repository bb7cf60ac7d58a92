/** Code for a cell in its type's usual spelling. The cell starts at `s`, which is also `at`; `n` and `m` are scratch. */

import { yearsIn } from '../../../engine/time/epoch.js'
import type { Logical } from '../../../engine/types/logical-types.js'
import { type Code, quote } from '../../avro/code.js'
import { isScalar } from '../../avro/types.js'
import { FRACTION_DIGITS } from '../../text/calendar.js'
import { POWERS_OF_TEN, scanTimestamp } from '../../text/scan.js'
import { cellText, isUsualQuoting } from './cells.js'
import { isDump } from './postgres-copy.js'
import type { CsvColumn, RowBuilder } from './rows.js'

export interface Usual {
  /** Variables that last from row to row. */
  readonly declare?: string
  /** Moves `at` to the cell's end, and leaves that byte in `b`. */
  readonly read: string
  /** True if the cell was as usual, and then the value is set. */
  readonly fits: string
}

export function isText({ type, namesType }: CsvColumn): boolean {
  if (type === undefined) return !namesType
  return type === 'text' || (type !== 'number' && type.kind === 'string')
}

/** Undefined where a number with either mark must be looked at closely. */
export function markOf({ options }: CsvColumn): number | undefined {
  const mark = options.decimal ?? options.usualMark ?? '.'
  return mark === 'neither' ? undefined : mark.charCodeAt(0)
}

/** A word for null such as `-999` must not be read as a number. */
export function hasNumericNull({ format }: RowBuilder): boolean {
  return format.nulls?.some((word) => /\d/.test(word)) ?? false
}

const DIGITS = 'while ((b = bytes[at]) >= 48 && b <= 57) { n = n * 10 + (b - 48); at++; }'
/** Leaves the digits' value in `n` and their count in `m`. */
const SIGNED_DIGITS = `n = 0; minus = bytes[at] === 45; if (minus) at++; m = at; ${DIGITS} m = at - m;`
const WHOLE = `${SIGNED_DIGITS} if (minus) n = 0 - n;`

function toEnd({ cutter }: RowBuilder): string {
  return `while ((b = bytes[at]) !== ${cutter.separator} && b > 13) at++;`
}

export function usualCell(
  code: Code,
  builder: RowBuilder,
  column: CsvColumn,
  kept: boolean,
  value: string,
): Usual | undefined {
  if (isText(column)) return isDump(builder.layout.quoting) ? undefined : usualText(code, builder, kept, value)
  const { type } = column
  if (type === undefined || type === 'text' || hasNumericNull(builder)) return undefined
  if (type === 'number' || type.kind === 'double') {
    const mark = markOf(column)
    if (mark === undefined || mark === builder.cutter.separator) return undefined
    const fraction = `if (b === ${mark}) {
  const from = ++at; ${DIGITS} m = at > from ? m + at - from : 0;
  if (m > 0 && m <= 15) n /= ${code.bind(POWERS_OF_TEN)}[at - from];
}`
    return { read: `${SIGNED_DIGITS} ${fraction} ${value} = minus ? -n : n;`, fits: 'm > 0 && m <= 15' }
  }
  if (!isScalar(type)) return undefined
  if (type.logical)
    return type.logical.name === 'timestamp' && !type.big && column.options.epochUnit === undefined
      ? usualTime(code, builder, type.logical, value)
      : undefined
  if (type.kind === 'int') return { read: `${WHOLE} ${value} = n | 0;`, fits: `m > 0 && ${value} === n` }
  if (type.kind !== 'long') return undefined
  return { read: WHOLE, fits: `m > 0 && m <= 15 && (${value} = ${type.big && kept ? 'BigInt(n)' : 'n'}, true)` }
}

/** The text is `bytes[from, m)`. Spaces, quotes and the apostrophe of a guarded formula are all below 40. */
function usualText(code: Code, builder: RowBuilder, kept: boolean, value: string): Usual {
  const from = `${value}from`
  const read = `let ${from} = s;
    if (${isUsualQuoting(builder.layout.quoting) ? 'bytes[at] !== 34' : 'true'}) { ${toEnd(builder)} m = at; }
else { ${from} = ++at; while ((b = bytes[at]) !== 34 && b > 13) at++; m = b === 34 ? at : 0; if (m > 0) b = bytes[++at]; }`
  const bare = `m > ${from} && bytes[${from}] > 39 && bytes[m - 1] !== 32${builder.mayHoldDumpNull ? ` && bytes[${from}] !== 92` : ''}`
  const notNull = (builder.format.nulls ?? []).map((word) => ` && ${value} !== ${quote(word)}`).join('')
  return {
    read,
    fits: kept ? `${bare} && (${value} = ${code.bind(cellText)}(bytes, ${from}, m), true)${notNull}` : bare,
  }
}

/**
 * Most times share their minute with the row before. Those are known by their first sixteen bytes, compared as two
 * doubles, and only the `:SS.mmmZ` after them is read.
 */
function usualTime(
  code: Code,
  builder: RowBuilder,
  { unit, local }: Extract<Logical, { name: 'timestamp' }>,
  value: string,
): Usual {
  const { separator } = builder.cutter
  const scan = `${code.bind(scanTimestamp)}(bytes, s, at, ${FRACTION_DIGITS[unit]}, ${local || builder.format.zone === undefined})`
  // The scan checks every byte that the jump passes, so it hides no separator unless that can be part of a time.
  const jump = separator === 0x20 || separator === 0x3a ? '' : 'at = s + 19;'
  const [date, clock, minute] = ['date', 'clock', 'minute'].map((name) => value + name)
  const digit = (at: number): string => `(bytes[s + ${at}] - 48)`
  const sameMinute = `s + 24 < end && view.getFloat64(s, true) === ${date} && view.getFloat64(s + 8, true) === ${clock}
  && bytes[s + 16] === 58 && bytes[s + 19] === 46 && bytes[s + 23] === 90
  && ${digit(17)} >>> 0 < 6 && ${[18, 20, 21, 22].map((at) => `${digit(at)} >>> 0 < 10`).join(' && ')}`
  const inMinute = `(${digit(17)} * 10000 + ${digit(18)} * 1000 + ${digit(20)} * 100 + ${digit(21)} * 10 + ${digit(22)})`
  const remember = `if (at === s + 24 && bytes[s + 23] === 90 && n === n) {
  ${date} = view.getFloat64(s, true); ${clock} = view.getFloat64(s + 8, true); ${minute} = n - ${inMinute};
}`
  const inMillis = unit === 'millis'
  return {
    declare: `let ${date} = NaN, ${clock} = NaN, ${minute} = NaN;`,
    read: `if (${inMillis ? sameMinute : 'false'}) { n = ${minute} + ${inMinute}; m = 1; at = s + 24; b = bytes[at]; }
else if (s + 19 < end && bytes[s + 4] === 45) { ${jump} ${toEnd(builder)} n = ${scan}; m = 1; ${inMillis ? remember : ''} }
else { ${WHOLE} }
${value} = n;`,
    fits: `m > 0 && n < ${Math.min(9e15, yearsIn(unit)[1])} && n >= ${Math.max(-9e15, yearsIn(unit)[0])}`,
  }
}
