/** `.avsc` files. A file may use a named type from any other in its folder. */
import { existsSync, readdirSync, readFileSync } from 'node:fs'
import { dirname, join } from 'node:path'
import { BadValueError, messageOf, UsageError } from '../../engine/diagnostics/errors.js'
import type { AvroJson, AvroRecord } from '../../engine/records/schema.js'
import { rowSchemaOf } from '../../engine/records/schema.js'
import { parseSchema } from '../avro/parse.js'
import { schemaFromText } from '../avro/schema-text.js'
import { holdsRows } from '../avro/types.js'
import { strictUtf8 } from '../avro/utf8.js'
import { definitionsIn, selfContained } from './named-types.js'

export interface SchemaFile {
  readonly path: string
  /** Checked, and with every type that it uses defined inside it. */
  readonly schema: AvroJson
}

function schemaPathsIn(folder: string, recursive = false): string[] {
  if (!existsSync(folder)) return []
  const names = readdirSync(folder, { recursive, encoding: 'utf8' }).filter((name) => name.endsWith('.avsc'))
  return names.sort().map((name) => join(folder, name))
}

export function readJson(path: string): AvroJson {
  try {
    const bytes = readFileSync(path)
    return schemaFromText(strictUtf8(bytes, 0, bytes.length))
  } catch (error) {
    throw new UsageError(
      error instanceof BadValueError
        ? `${path} ${error.reason}.`
        : `The schema ${path} cannot be read: ${messageOf(error)}`,
    )
  }
}

export function completed(path: string, json: AvroJson, others: readonly AvroJson[]): SchemaFile {
  const schema = selfContained(json, new Map([...others, json].flatMap(definitionsIn)))
  try {
    parseSchema(schema)
  } catch (error) {
    throw new UsageError(`${path}: ${messageOf(error)}`)
  }
  return { path, schema }
}

/** The schemas directly in a folder, in order of name. */
export function readSchemaFolder(folder: string): SchemaFile[] {
  const paths = schemaPathsIn(folder)
  const all = paths.map(readJson)
  return paths.map((path, index) => completed(path, all[index], all))
}

/** The schemas in a folder and below it. A type that a file does not define comes from the nearest folder that does. */
export function readSchemaTree(root: string): SchemaFile[] {
  const files = schemaPathsIn(root, true).map((path) => ({ path, json: readJson(path) }))
  return files.map(({ path, json }) => {
    const nearness = (other: string): number => (path.startsWith(join(dirname(other), '/')) ? dirname(other).length : 0)
    const others = files.toSorted((a, b) => nearness(a.path) - nearness(b.path)).map((file) => file.json)
    return completed(path, json, others)
  })
}

/** The record schema in one file, as for `--schema`. Its neighbours are read only if it needs them. */
export function readSchemaFile(path: string): AvroRecord {
  const notAvro = new UsageError(
    `${path} is not an Avro schema. For Protobuf or JSON Schema, give --like TOPOLOGY:NAME, with a source or sink that has it.`,
  )
  if (path.endsWith('.proto')) throw notAvro
  const json = readJson(path)
  if (Object(json).type === 'object' || 'oneOf' in Object(json)) throw notAvro
  let file: SchemaFile
  try {
    file = completed(path, json, [])
  } catch {
    file = completed(path, json, schemaPathsIn(dirname(path)).map(readJson))
  }
  if (!holdsRows(parseSchema(file.schema)))
    throw new UsageError(`${path} must hold a record schema, { "type": "record", ... }, or a union of records.`)
  return rowSchemaOf(file.schema)
}
