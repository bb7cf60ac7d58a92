/** A typed file's value as a value of the reader's schema. Where the types differ it goes by way of its exact text. */
import { yearsIn } from '../../../engine/time/epoch.js'
import { typeOfLogical } from '../../../engine/types/schema-type.js'
import type { ValueType } from '../../../engine/types/value-type.js'
import { isNumberType, isTemporal, recordType } from '../../../engine/types/value-type.js'
import type { TextOptions } from '../../adapter/scalars.js'
import { scalarFromJson } from '../../adapter/scalars.js'
import { type AvroType, isScalar, withoutNull } from '../../avro/types.js'
import { strictUtf8 } from '../../avro/utf8.js'
import { heldScalar } from '../../avro/value-checks.js'
import { rowSpeller } from '../../conversion/rows.js'
import { timeConverter, timeSpeller } from '../../conversion/times.js'
import { jsonValueReader } from '../../json/read.js'
import { PER_SECOND } from '../../text/calendar.js'
import { formatFloat32 } from '../../text/print.js'
import { printAny, takesAnyText, textReader } from '../../text/values.js'

export interface Coercion {
  /** It is not given null, and throws BadValueError. */
  readonly convert: (value: unknown) => unknown
  /** What it comes to for usual numbers: one that `divisor` divides into a count in `[least, limit)` becomes that count. */
  readonly usual?: { readonly divisor: number; readonly least: number; readonly limit: number }
}

/** Undefined if every value is already right. */
export function coercionOf(from: ValueType, field: AvroType, options: TextOptions): Coercion | undefined {
  const to = withoutNull(field)
  const ofText = textReader(field, options)
  const ofDigits = textReader(field, { ...options, decimal: '.' })
  if (from.stored?.converted_type === 'JSON' && to.kind !== 'string') {
    const ofJson = jsonValueReader(field, options)
    return { convert: (text) => ofJson(text as string) }
  }
  if (from.kind === 'text') return to.kind === 'string' ? undefined : { convert: (text) => ofText(text as string) }
  if (isScalar(to)) {
    const target = to.logical && typeOfLogical(to.logical, to.big)
    const held = (value: unknown): unknown => heldScalar(to, value)
    const needsZone = from.kind === 'timestamp' && from.local && options.zone !== undefined
    if (isTemporal(from) && target && isTemporal(target) && !needsZone) {
      const exactly = timeConverter(from, target, options)
      const convert = (count: unknown): unknown => held(exactly(count, Number.NaN))
      if (from.kind !== 'timestamp' || target.kind !== 'timestamp' || to.big) return { convert }
      const [least, limit] = yearsIn(target.unit)
      const divisor = PER_SECOND[from.unit] / PER_SECOND[target.unit]
      return { convert, usual: divisor >= 1 ? { divisor, least, limit } : undefined }
    }
    if (from.kind === 'bytes' && to.kind !== 'string') return { convert: held }
    if (!to.logical && from.kind === 'double' && to.kind === 'double') return undefined
    if (!to.logical && from.kind === 'boolean' && to.kind === 'boolean') return undefined
    if (from.kind === 'decimal' && target?.kind === 'decimal') return { convert: held }
    const isCount = from.kind === 'integer' || from.kind === 'long' || isTemporal(from)
    if (!to.logical && isCount && /int|long|double/.test(to.kind)) {
      const limit = to.kind === 'int' ? 2 ** 31 : Number.POSITIVE_INFINITY
      return { convert: held, usual: to.big ? undefined : { divisor: 1, least: -limit, limit } }
    }
    if (target && isTemporal(target) && isNumberType(from)) {
      const ofCount = scalarFromJson(to, options)
      return { convert: (count) => ofCount(typeof count === 'number' ? count : String(count)) }
    }
  }
  // Impala, and Spark in its legacy mode, write text with nothing to say that it is.
  if (from.kind === 'bytes' && (takesAnyText(to) || to.kind === 'enum'))
    return { convert: (bytes) => ofText(strictUtf8(bytes as Buffer, 0, (bytes as Buffer).length)) }
  if (isTemporal(from)) {
    const spell = timeSpeller(from)
    return { convert: (count) => ofText(spell(count, Number.NaN) as string) }
  }
  if (from.stored?.type === 'FLOAT') return { convert: (value) => ofDigits(formatFloat32(value as number)) }
  const spell = rowSpeller(recordType([['', from]]))
  return { convert: (value) => ofDigits(printAny(spell ? spell({ '': value }, Number.NaN)[''] : value) as string) }
}
