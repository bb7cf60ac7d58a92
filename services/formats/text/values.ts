/** A schema's values to and from the text of a cell or an element. What has no plain text, such as a list, is JSON. */
import { ByteWriter } from '../../engine/bytes/writer.js'
import { Decimal } from '../../engine/values/decimal.js'
import type { ReadText, TextOptions } from '../adapter/scalars.js'
import { rounds, scalarFromText } from '../adapter/scalars.js'
import { type AvroType, isDecimal, isScalar, nameOf, type ScalarType, withoutNull } from '../avro/types.js'
import { branchOf } from '../avro/unions.js'
import { fitScalar, fitString, misfit, symbolIndex, symbolRead } from '../avro/value-checks.js'
import { jsonPrinter } from '../json/print.js'
import { printJson } from '../json/print-any.js'
import { jsonValueReader } from '../json/read.js'
import { parseDecimal } from './parse-number.js'
import { formatDate, formatDouble, formatFloat32, formatNumber, formatTimeOfDay, formatTimestamp } from './print.js'

export type PrintText = (value: unknown) => string | null

export function takesAnyText(type: AvroType): boolean {
  return type.kind === 'string' || (type.kind === 'union' && type.branches.some(takesAnyText))
}

/** Whether empty text spells one of its values, so that quotes must tell that from null. */
export function hasEmptyValue(type: AvroType): boolean {
  if (type.kind === 'union') return type.branches.some(hasEmptyValue)
  return type.kind === 'string' || (type.kind === 'bytes' && !type.logical)
}

export function isNumericType(type: AvroType): boolean {
  return isScalar(type) && (isDecimal(type) || (!type.logical && /int|long|float|double/.test(type.kind)))
}

/** Reads text that is not a null. The reader throws BadValueError. */
export function textReader(type: AvroType, options: TextOptions): ReadText {
  const held = withoutNull(type)
  if (takesAnyText(held)) return (text) => text
  if (held.kind === 'enum') return (text) => symbolRead(held, text.trim())
  if (isScalar(held) && held.logical?.name !== 'duration') return scalarFromText(held, options)
  if (held.kind !== 'union') return jsonValueReader(held, options)
  const branches = held.branches.filter(({ kind }) => kind !== 'record')
  const readers = branches.map((branch) => textReader(branch, options))
  const numeric = branches.filter(isNumericType)
  /** A float or a double takes any number, so another branch that holds it exactly must be looked for. */
  const exactly = (text: string): unknown => {
    for (const branch of [
      ...numeric.filter((each) => !rounds(each, parseDecimal(text, options))),
      ...numeric.filter(({ kind }) => kind === 'double'),
    ]) {
      try {
        return readers[branches.indexOf(branch)](text)
      } catch {}
    }
    return undefined
  }
  const json = held.branches.some(({ kind }) => kind === 'record') ? jsonValueReader(held, options) : undefined
  return (text) => {
    if (json && text.trimStart().startsWith('{')) return json(text)
    for (const [index, read] of readers.entries()) {
      try {
        const value = read(text)
        const mayRound = numeric.length > 1 && /float|double/.test(branches[index].kind) && Number.isFinite(value)
        return mayRound ? (exactly(text) ?? value) : value
      } catch {}
    }
    throw misfit(nameOf(held), text)
  }
}

/** The printer gives null for a null, and throws BadValueError for what the type does not take. */
export function textPrinter(type: AvroType): PrintText {
  if (type.kind === 'enum') return (value) => type.symbols[symbolIndex(type, value)]
  if (isScalar(type)) return (value) => printScalar(type, fitScalar(type, value))
  if (type.kind === 'union') {
    const printers = type.branches.map((branch) => (branch.kind === 'record' ? jsonText(type) : textPrinter(branch)))
    return (value) => printers[branchOf(type, value)](value)
  }
  return jsonText(type)
}

function jsonText(type: AvroType): PrintText {
  const print = jsonPrinter(type)
  const out = new ByteWriter()
  return (value) => {
    out.length = 0
    print(value, out)
    return out.bytes.toString('utf8', 0, out.length)
  }
}

function printScalar({ kind, logical }: ScalarType, value: unknown): string | null {
  if (logical?.name === 'timestamp') return formatTimestamp(value as number | bigint, logical.unit, logical.local)
  if (logical?.name === 'time') return formatTimeOfDay(Number(value), logical.unit)
  if (logical?.name === 'date') return formatDate(value as number)
  if (kind === 'double') return formatDouble(value as number)
  return kind === 'float' ? formatFloat32(value as number) : printAny(value)
}

/** A value with no schema. */
export function printAny(value: unknown): string | null {
  if (value === null || value === undefined) return null
  if (typeof value === 'string') return fitString(value)
  if (typeof value === 'number') return formatNumber(value)
  if (typeof value === 'bigint' || value instanceof Decimal) return String(value)
  const json = printJson(value)
  return json.startsWith('"') ? JSON.parse(json) : json
}
