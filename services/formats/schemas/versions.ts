import type { AvroField, AvroJson, AvroRecord } from '../../engine/records/schema.js'
import { definitionsIn, selfContained } from './named-types.js'

/** What holds the rows of all these writers, which come newest first: one record, or a union of each type's. */
export function holdingAll(writers: readonly AvroJson[]): AvroJson {
  const versions = new Map<string, AvroJson[]>()
  for (const writer of new Set(writers)) {
    const definitions = new Map(definitionsIn(writer))
    for (const branch of [writer].flat()) {
      const name = typeof branch === 'string' ? branch : definitionsIn(branch)[0][0]
      const type = [...versions.keys()].find((other) => isRenamed(versions.get(other)?.[0], branch)) ?? name
      versions.set(type, [...(versions.get(type) ?? []), selfContained(branch, definitions)])
    }
  }
  const types = [...versions.values()].map(([newest, ...earlier]) => withEarlierFields(newest, earlier))
  return types.length === 1 ? types[0] : selfContained(types, new Map())
}

const isRenamed = (newer: AvroJson | undefined, older: AvroJson): boolean =>
  Object(newer).aliases?.includes(Object(older).name) === true

/** The newest version of a record, with the fields that only earlier ones have, so that reading all with it drops none. */
function withEarlierFields(newest: AvroJson, earlier: readonly AvroJson[]): AvroJson {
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
