/** A row that says it is a refund must not be read as a charge that has the same fields. */
import { BadValueError } from '../../engine/diagnostics/errors.js'
import type { AvroRecord } from '../../engine/records/schema.js'
import { TYPE_FIELD } from '../../engine/types/value-type.js'
import { unqualified } from '../avro/names.js'
import { parseRecordSchema } from '../avro/parse.js'
import { fullNameOf, type RecordType } from '../avro/types.js'
import { matchFields } from './fields.js'

/** .NET's `$type`, such as `Shop.Order, Shop`, is no such name. */
const TYPE_NAME = /^[\w.$-]+$/

/** Throws BadValueError, which names no field, for a `$type` that is another record's. */
export type CheckType = (tag: unknown) => void

export function typeChecker(type: RecordType): CheckType {
  const plain = (name: string): string => unqualified(name).toLowerCase()
  const own = [fullNameOf(type), ...type.avsc.aliases].map(plain)
  return (tag) => {
    if (typeof tag !== 'string' || own.includes(plain(tag)) || !TYPE_NAME.test(tag)) return
    throw new BadValueError(
      `is not ${fullNameOf(type)}. If they are the same, add it to the schema's aliases. To pass such records over, give the source otherTypes: 'skip'`,
      undefined,
      tag,
    )
  }
}

export interface TypeColumn {
  readonly index: number
  readonly check: CheckType
}

/** The column in which rows say their type, if there is one that fills no field. */
export function typeColumnOf(schema: AvroRecord | undefined, columns: readonly string[]): TypeColumn | undefined {
  const index = columns.indexOf(TYPE_FIELD)
  if (schema === undefined || index < 0) return undefined
  const type = parseRecordSchema(schema)
  return matchFields(type.fields, columns).flat().includes(index) ? undefined : { index, check: typeChecker(type) }
}
