/** A folder such as `day=2024-03-01` gives a field to the rows of every file below it, unless the file has that field itself. */
import { BadValueError, TidemarkError } from '../../../engine/diagnostics/errors.js'
import type { AvroField, AvroRecord, Row } from '../../../engine/records/schema.js'
import type { ValueType } from '../../../engine/types/value-type.js'
import { recordType } from '../../../engine/types/value-type.js'
import { matchFields, soughtByName } from '../../adapter/fields.js'
import { parseRecordSchema, parseSchema } from '../../avro/parse.js'
import { isNullable, nameOf } from '../../avro/types.js'
import { fieldOf, misfit, setEntry } from '../../avro/value-checks.js'
import { textReader } from '../../text/values.js'
import type { CsvFormat } from '../formats.js'
import { partitionsIn } from '../partition-names.js'
import type { FileSplit, FolderField, Receiver } from './contract.js'

const WHOLE_NUMBER = /^(?:0|-?[1-9]\d{0,14})$/
const isDate = (text: string): boolean =>
  /^\d{4}-\d\d-\d\d$/.test(text) && new Date(text).toJSON()?.startsWith(text) === true

/** A date stays text, as a database's does, so that it is still a date to a function and in a path. */
function typeOfValues(texts: ReadonlySet<string | null>): ValueType {
  const values = [...texts].filter((text) => text !== null)
  const nullable = values.length < texts.size
  if (values.length === 0) return { kind: 'text', nullable }
  if (values.every((text) => WHOLE_NUMBER.test(text))) return { kind: 'long', nullable }
  return values.every(isDate) ? { kind: 'text', spells: { kind: 'date' }, nullable } : { kind: 'text', nullable }
}

/** The splits of one input's files, each with its folders' fields, and asking its file for no more than the rest. */
export function withFolderFields(splits: readonly FileSplit[]): FileSplit[] {
  const found = splits.map(({ file }) => (file.format.partitions === false ? [] : [...partitionsIn(file.path)]))
  const values = new Map<string, Set<string | null>>()
  for (const [name, text] of found.flat()) values.set(name, (values.get(name) ?? new Set()).add(text))
  const types = new Map([...values].map(([name, texts]) => [name, typeOfValues(texts)]))
  const layouts = new Map<string, Layout>()
  return splits.map((split, index) => {
    if (found[index].length === 0) return split
    const names = found[index].map(([name]) => name)
    const { header, columns } = split.file.format as CsvFormat
    const byPosition = header === false && columns === undefined
    const id = JSON.stringify([byPosition, names])
    const { fields, ...asked } = layouts.get(id) ?? layoutOf(split, names, byPosition)
    layouts.set(id, { fields, ...asked })
    const folderFields = found[index].flatMap(([name, text], at): FolderField[] =>
      fields[at] === undefined ? [] : [{ name: fields[at], text, type: types.get(name) as ValueType }],
    )
    return { ...split, ...asked, folderFields, wholeSchema: split.schema }
  })
}

interface Layout extends Pick<FileSplit, 'schema' | 'expected'> {
  /** The field that each folder fills, if any. */
  readonly fields: readonly (string | undefined)[]
}

function layoutOf({ schema, expected }: FileSplit, folders: readonly string[], byPosition: boolean): Layout {
  const type = schema && parseSchema(schema)
  const sought = type ? (type.kind === 'record' ? type.fields : []) : soughtByName(expected ?? [])
  const matches = matchFields(sought, folders)
  const fields = folders.map(
    (name, at) => sought[matches.findIndex(([match]) => match === at)]?.name ?? (schema ? undefined : name),
  )
  if (!schema) return { fields, expected: expected?.filter((name) => !fields.includes(name)) }
  if (type?.kind !== 'record') return { fields }
  const optional = (field: AvroField): AvroField[] => {
    if (!fields.includes(field.name)) return [field]
    const branches = [field.type].flat().filter((branch) => branch !== 'null')
    return byPosition ? [] : [{ ...field, type: ['null', ...branches], default: null } as AvroField]
  }
  return { fields, schema: { ...schema, fields: schema.fields.flatMap(optional) } }
}

/** The type that a file states, with its folders' fields. */
export function withFolderTypes(type: ValueType, { folderFields = [] }: FileSplit): ValueType {
  if (type.kind !== 'record') return type
  const added = folderFields.filter(({ name }) => !type.fields.has(name))
  if (added.length === 0) return type
  return recordType([...type.fields, ...added.map(({ name, type: held }) => [name, held] as const)], type.open)
}

function folderValue({ name, text, type }: FolderField, schema: AvroRecord | undefined, split: FileSplit): unknown {
  const field = schema && parseRecordSchema(schema).fields.find((candidate) => candidate.name === name)
  if (!field) return text !== null && type.kind === 'long' ? Number(text) : text
  try {
    if (text !== null) return textReader(field.type, { ...split.file.format, decimal: '.' })(text)
    if (isNullable(field.type)) return null
    throw misfit(nameOf(field.type), null)
  } catch (error) {
    if (!(error instanceof BadValueError)) throw error
    throw new TidemarkError(`${split.file.path}, folder for the field ${name}: ${error.message}.`)
  }
}

/** Adds the folders' fields to each row on its way to `receiver`. */
export function addingFolderFields(split: FileSplit, receiver: Receiver): Receiver {
  const { folderFields = [], wholeSchema: schema } = split
  const values: unknown[] = folderFields.map(() => undefined)
  const fill = (row: Row): Row => {
    for (let at = 0; at < folderFields.length; at++) {
      const { name } = folderFields[at]
      const own = fieldOf(row, name)
      // With a schema, a file that lacks the field gives its default, which is null.
      if (own !== undefined && (own !== null || !schema)) continue
      if (values[at] === undefined) values[at] = folderValue(folderFields[at], schema, split)
      setEntry(row, name, values[at])
    }
    return row
  }
  return {
    ...receiver,
    row: (row, position) => receiver.row(fill(row), position),
    typed: (type) => receiver.typed?.(withFolderTypes(type, split)),
  }
}
