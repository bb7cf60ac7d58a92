/** Where each field of a file's rows comes from, and what is done to its values. */

import { isDeepStrictEqual } from 'node:util'
import type { ValueType } from '../../../engine/types/value-type.js'
import { asRecord, recordType, TYPE_FIELD } from '../../../engine/types/value-type.js'
import { typeColumnOf } from '../../adapter/other-types.js'
import { parseRecordSchema } from '../../avro/parse.js'
import { isNullable, nameOf } from '../../avro/types.js'
import { misfit } from '../../avro/value-checks.js'
import { rowConverter } from '../../conversion/rows.js'
import { type Coercion, coercionOf } from '../read/coercion.js'
import type { FileSplit } from '../read/contract.js'
import { inZone, typeInZone } from '../read/local-times.js'
import { columnsOfFields, namesInRows } from '../read/named-columns.js'
import type { ParquetColumn } from './columns.js'
import type { Footer } from './footer.js'

export interface FieldSource {
  readonly name: string
  /** With none, the field takes its default. */
  readonly column?: ParquetColumn
  readonly makeDefault?: () => unknown
  readonly fitting?: Coercion
  /** What a null becomes: null, or the BadValueError of a field that takes none. */
  readonly forNull: unknown
}

export function fieldSources(split: FileSplit, footer: Footer): FieldSource[] {
  const { file, schema, rowType } = split
  const columns = footer.root.fields
  if (!schema) {
    const common = rowType && asRecord(rowType).fields
    return [...asRecord(typeOfRows(split, footer)).fields].map(([name, type], at) => {
      const column = columns[at]
      const steps = [inZone(column.type, file.format), inCommonUnit(type, common?.get(name))].filter(
        (step) => step !== undefined,
      )
      const convert = (value: unknown): unknown => steps.reduce((held, step) => step(held), value)
      return { name, column, forNull: null, fitting: steps.length > 0 ? { convert } : undefined }
    })
  }
  const { fields } = parseRecordSchema(schema)
  const names = columns.map(({ name }) => name)
  return columnsOfFields(file.path, fields, names).map((at, index) => {
    const { name, type, makeDefault } = fields[index]
    const column = at === undefined ? undefined : columns[at]
    const forNull = isNullable(type) ? null : misfit(nameOf(type), null)
    return { name, column, makeDefault, forNull, fitting: column && coercionOf(column.type, type, file.format) }
  })
}

/** With no schema. A stated zone makes instants of the columns of local times. */
export function typeOfRows({ file, expected = [] }: FileSplit, { root, type }: Footer): ValueType {
  const names = namesInRows(
    expected,
    root.fields.map(({ name }) => name),
  )
  const fields = root.fields.map(({ type: held }, at): [string, ValueType] => [
    names[at],
    typeInZone(held, file.format),
  ])
  const isAsStored = fields.every(([name, held]) => asRecord(type).fields.get(name) === held)
  return isAsStored ? type : recordType(fields)
}

type Convert = (value: unknown) => unknown

/** The files of one input may have their times in different units. */
function inCommonUnit(own: ValueType, common: ValueType | undefined): Convert | undefined {
  if (common === undefined || isDeepStrictEqual({ ...own, nullable: true }, { ...common, nullable: true }))
    return undefined
  const convert = rowConverter(recordType([['', own]]), recordType([['', common]]))
  return convert && ((value) => convert({ '': value }, Number.NaN)[''])
}

/** The column in which rows say their type, as a field that is bad in the rows of another. */
export function typeSource({ schema }: FileSplit, { root }: Footer): FieldSource | undefined {
  const found = typeColumnOf(
    schema,
    root.fields.map(({ name }) => name),
  )
  if (found === undefined) return undefined
  const convert = (tag: unknown): null => found.check(tag instanceof Buffer ? tag.toString() : tag) ?? null
  return { name: TYPE_FIELD, column: root.fields[found.index], fitting: { convert }, forNull: null }
}
