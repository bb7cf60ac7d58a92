import type { AvroField, AvroJson, AvroRecord } from '../../engine/schema.js'
import { definitionsIn, selfContained } from './named-types.js'

/** The newest version of a record, with the fields that only earlier ones have, so that reading all with it drops none. */
export function withEarlierFields(newest: AvroJson, earlier: readonly AvroJson[]): AvroJson {
  const { name, fields } = Object(newest) as Partial<AvroRecord>
  if (fields === undefined) return newest
  const versions = earlier.filter((version) => Object(version).name === name) as AvroRecord[]
  const known = new Set(fields.flatMap((field) => [field.name, ...((field.aliases ?? []) as string[])]))
  const added: AvroField[] = []
  for (const field of versions.flatMap((version) => version.fields)) {
    if (known.has(field.name)) continue
    known.add(field.name)
    added.push({
      ...field,
      type: ['null', ...[field.type].flat().filter((branch) => branch !== 'null')],
      default: null,
    })
  }
  if (added.length === 0) return newest
  const definitions = new Map([...versions, newest].flatMap(definitionsIn))
  return selfContained({ ...(newest as AvroRecord), fields: [...fields, ...added] }, definitions)
}
