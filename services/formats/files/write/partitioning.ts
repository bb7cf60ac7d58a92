/** Which of an output folder's files a row goes to, and what is left of it there. */
import { types } from 'node:util'
import { BadValueError, UsageError } from '../../../engine/diagnostics/errors.js'
import type { Row } from '../../../engine/records/schema.js'
import type { ValueType } from '../../../engine/types/value-type.js'
import { asRecord, isTemporal, recordType, typeAt, UNKNOWN } from '../../../engine/types/value-type.js'
import { fieldReader } from '../../../engine/values/codegen.js'
import { parseRecordSchema } from '../../avro/parse.js'
import { inField, setEntry } from '../../avro/value-checks.js'
import { timeSpeller } from '../../conversion/times.js'
import { type PrintText, printAny, textPrinter } from '../../text/values.js'
import type { Encode, FileOutputPlan, FolderPlan } from './contract.js'
import { TOPIC_FIELD } from './contract.js'
import { fileNameFor, partitionKeyOf, partitionNameFor } from './file-names.js'
import { beginPart, endPart } from './labels.js'
import { isPlausible } from './type-inference.js'

/** A folder such as `day={day}` holds the field, so its files do not, as with Spark and DuckDB. */
function fieldsInFolders({ folder }: FileOutputPlan): string[] {
  return folder?.fields.filter((name, at) => partitionKeyOf(folder, at) === name) ?? []
}

/** The plan of what is inside the files. */
export function contentOf(plan: FileOutputPlan): FileOutputPlan {
  const omitted = fieldsInFolders(plan)
  const { schema, rowType, likelyType } = plan
  if (omitted.length === 0) return plan
  const without = (type: ValueType = UNKNOWN): ValueType => {
    const { fields, open } = asRecord(type)
    const rest = [...fields].filter(([name]) => !omitted.includes(name))
    return rest.length > 0 || open ? recordType(rest, open) : type
  }
  if (!schema) return { ...plan, rowType: without(rowType), likelyType: without(likelyType) }
  const rest = { ...schema, fields: schema.fields.filter(({ name }) => !omitted.includes(name)) }
  try {
    return parseRecordSchema(rest).fields.length > 0 ? { ...plan, schema: rest } : plan
  } catch {
    // Such a field defines a type that a later one refers to, so it stays.
    return plan
  }
}

export function withFileName(plan: FileOutputPlan, encode: Encode): Encode {
  const { folder, schema } = plan
  if (!folder?.fields.length) return encode
  const parts = folder.fields.map((_, at) => namePart(plan, folder, at))
  const omitted = schema ? [] : fieldsInFolders(plan)
  return (row, out, topic) => {
    const label = beginPart(out)
    out.utf8(folder.texts.reduce((name, text, at) => name + parts[at - 1](row, topic) + text))
    endPart(out, label)
    const body = beginPart(out)
    encode(omitted.length > 0 ? withoutFields(row, omitted) : row, out)
    endPart(out, body)
  }
}

function withoutFields(row: Row, omitted: readonly string[]): Row {
  const names = Object.keys(row).filter((name) => !omitted.includes(name))
  if (names.length === 0) return row
  // A proxy keeps the order of columns that are named by numbers.
  if (types.isProxy(row)) return new Proxy(row, { ownKeys: () => names })
  const rest: Row = {}
  for (const name of names) setEntry(rest, name, row[name])
  return rest
}

function namePart(plan: FileOutputPlan, folder: FolderPlan, index: number): (row: Row, topic?: string) => string {
  const { schema } = plan
  const name = folder.fields[index]
  if (name === TOPIC_FIELD) return (_, topic) => fileNameFor(topic ?? null, 'topic')
  const field = schema && parseRecordSchema(schema).fields.find((candidate) => candidate.name === name)
  if (schema && !field) throw new UsageError(`The output is split by ${name}, which is not a field of ${schema.name}.`)
  const print = field ? textPrinter(field.type) : loosePrinter(plan, name)
  const nameFor = partitionKeyOf(folder, index) ? partitionNameFor : fileNameFor
  const read = fieldReader(name)
  let latest: { readonly value: unknown; readonly part: string } | undefined
  return (row) => {
    const given = read(row)
    const value = given === undefined ? field?.makeDefault?.() : given
    if (value === undefined) throw new BadValueError('is missing, and the output is split by it', name)
    if (value !== latest?.value || typeof value === 'object')
      latest = {
        value,
        part: nameFor(
          inField(name, () => print(value)),
          name,
        ),
      }
    return latest.part
  }
}

function loosePrinter({ rowType = UNKNOWN, likelyType = UNKNOWN }: FileOutputPlan, name: string): PrintText {
  const stated = typeAt(rowType, name) ?? UNKNOWN
  const type = stated.kind === 'unknown' ? (typeAt(likelyType, name) ?? UNKNOWN) : stated
  if (!isTemporal(type)) return printAny
  const spell = timeSpeller(type)
  return (value) => printAny(type === stated || isPlausible(Number(value), type) ? spell(value, Number.NaN) : value)
}
