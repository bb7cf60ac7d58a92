/** All of a project's schemas, as Avro: its `.avsc`, `.proto` and `.schema.json` files, and the unions that `.union.json` files list. */
import { existsSync, readdirSync, readFileSync } from 'node:fs'
import { join } from 'node:path'
import { messageOf, UsageError } from '../../engine/diagnostics/errors.js'
import type { AvroJson } from '../../engine/records/schema.js'
import { parseSchema } from '../avro/parse.js'
import { fullNameOf, holdsRows } from '../avro/types.js'
import { completed, readJson, readSchemaFolder, type SchemaFile } from './files.js'
import { fileOfReference, languageOfFile, type Originals } from './languages.js'
import { languageNamed } from './load-language.js'
import { definitionsIn } from './named-types.js'

export interface SchemaFolder {
  readonly files: readonly SchemaFile[]
  readonly originals: Originals
}

/** What stands for a file that is a choice of records among the names of `Originals.homes`. */
export function unionName(schema: AvroJson): string {
  const type = parseSchema(schema)
  return (type.kind === 'union' ? type.branches : [type]).map(fullNameOf).join(' or ')
}

export async function readSchemas(folder: string): Promise<SchemaFolder> {
  const names = existsSync(folder) ? readdirSync(folder).sort() : []
  const files = readSchemaFolder(folder)
  const texts: Record<string, string> = {}
  const homes: Record<string, string> = {}
  const roots = new Set(names.filter((name) => /\.(proto|schema\.json)$/.test(name)))
  for (const name of roots) {
    const path = join(folder, name)
    if (!existsSync(path)) throw new UsageError(`A schema in ${folder} refers to ${name}, and there is no ${path}.`)
    texts[name] = readFileSync(path, 'utf8')
      .replace(/^\ufeff/, '')
      .replaceAll('\r\n', '\n')
    const { referencesIn } = await languageNamed(languageOfFile(name))
    for (const other of inFile(path, () => referencesIn(texts[name]))) roots.add(fileOfReference(other))
  }
  for (const root of roots) {
    const path = join(folder, root)
    const language = languageOfFile(root)
    const { describe } = await languageNamed(language)
    for (const json of inFile(path, () => describe({ language, root, files: texts }))) {
      const file = completed(path, JSON.parse(JSON.stringify(json)), [])
      if (!holdsRows(parseSchema(file.schema))) continue
      files.push(file)
      homes[unionName(file.schema)] = root
      // A record that has a file of its own is at home there.
      if (Array.isArray(file.schema)) for (const [name] of definitionsIn(file.schema)) homes[name] ??= root
    }
  }
  const known = files.map(({ schema }) => schema)
  for (const name of names.filter((each) => each.endsWith('.union.json'))) {
    const path = join(folder, name)
    const json = readJson(path)
    if (!Array.isArray(json) || json.length < 2 || json.some((each) => typeof each !== 'string'))
      throw new UsageError(
        `${path} must list the full names of two or more records, as in ["shop.Placed", "shop.Paid"].`,
      )
    files.push(completed(path, json, known))
  }
  return { files, originals: { files: texts, homes } }
}

function inFile<T>(path: string, work: () => T): T {
  try {
    return work()
  } catch (error) {
    throw error instanceof UsageError ? new UsageError(`${path}: ${messageOf(error)}`) : error
  }
}
