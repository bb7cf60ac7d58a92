/** Schemas that use named types defined elsewhere: in another file, or under another subject of a registry. */

import type { AvroJson } from '../../engine/records/schema.js'
import type { Attributes } from '../../engine/types/logical-types.js'
import { OUTERMOST, unqualified } from '../avro/names.js'
import { isObject } from '../avro/value-checks.js'

const NAMED = new Set<unknown>(['record', 'error', 'enum', 'fixed'])

const qualified = (name: string, namespace: string): string =>
  name.includes('.') || !namespace ? name.replace(/^\./, '') : `${namespace}.${name}`

const namespaceOf = (fullName: string): string => fullName.slice(0, Math.max(0, fullName.lastIndexOf('.')))

function fullNameOf(json: unknown, around: string): string | undefined {
  if (!isObject(json) || !NAMED.has(json.type) || typeof json.name !== 'string') return undefined
  return qualified(json.name, json.namespace === undefined ? around : String(json.namespace ?? ''))
}

/** A copy with `change` applied to each type directly inside. What is malformed is left for the parser to refuse. */
function mapChildren(json: unknown, change: (child: unknown) => unknown): unknown {
  if (Array.isArray(json)) return json.map((branch) => change(branch))
  if (!isObject(json)) return json
  if (json.type === 'array') return { ...json, items: change(json.items) }
  if (json.type === 'map') return { ...json, values: change(json.values) }
  if (!NAMED.has(json.type)) return { ...json, type: change(json.type) }
  if (!Array.isArray(json.fields)) return json
  return {
    ...json,
    fields: json.fields.map((field) => (isObject(field) ? { ...field, type: change(field.type) } : field)),
  }
}

/** Every named type that a schema defines, by full name, outermost first. */
export function definitionsIn(schema: AvroJson): [string, Attributes][] {
  const found: [string, Attributes][] = []
  const visit = (json: unknown, around: string): void => {
    const name = fullNameOf(json, around)
    if (name !== undefined) found.push([name, json as Attributes])
    mapChildren(json, (child) => visit(child, name === undefined ? around : namespaceOf(name)))
  }
  visit(schema, '')
  return found
}

function outline(definition: unknown): string {
  return JSON.stringify({ ...(definition as object), name: undefined, namespace: undefined, doc: undefined })
}

/** The schema with each named type defined where it is first used, and referred to by name after that. */
export function selfContained(schema: AvroJson, definitions: ReadonlyMap<string, Attributes>): AvroJson {
  const defined = new Map<string, unknown>()
  // Two different definitions of one name are both kept, for the parser to refuse.
  const clashes = (name: string, json: unknown): boolean => outline(json) !== outline(defined.get(name))
  const visit = (json: unknown, around: string): unknown => {
    if (typeof json === 'string') {
      const name = qualified(json, around)
      const definition = defined.has(name) ? undefined : definitions.get(name)
      if (!definition) return json
      const moved = fullNameOf(definition, around) !== name
      return visit(moved ? { ...definition, namespace: namespaceOf(name) } : definition, around)
    }
    const name = fullNameOf(json, around)
    if (name === undefined) return mapChildren(json, (child) => visit(child, around))
    if (defined.has(name) && !clashes(name, json)) return name.includes('.') || !around ? name : `.${name}`
    defined.set(name, json)
    return mapChildren(json, (child) => visit(child, namespaceOf(name)))
  }
  return visit(schema, '') as AvroJson
}

/**
 * A record, or a union of them, in which each outermost record that is also a part of one is a copy under `OUTERMOST`. A field can then be
 * added to the outermost records alone.
 */
export function unrolled(schema: AvroJson): AvroJson {
  const defined = new Map(definitionsIn(schema))
  const parts = new Set<string>()
  /** Gives a type with full names in place of the named types in it. */
  const byName = (json: unknown, around: string): unknown => {
    const own = typeof json === 'string' ? qualified(json, around) : fullNameOf(json, around)
    if (own === undefined) return mapChildren(json, (child) => byName(child, around))
    parts.add(own)
    if (typeof json !== 'string') mapChildren(json, (child) => byName(child, namespaceOf(own)))
    return !defined.has(own) ? json : own.includes('.') ? own : `.${own}`
  }
  const names = [schema]
    .flat()
    .map((json) => (typeof json === 'string' ? qualified(json, '') : fullNameOf(json, '')) as string)
  const records = names.map((name) => mapChildren(defined.get(name), (child) => byName(child, namespaceOf(name))))
  if (!names.some((name) => parts.has(name))) return schema
  const copies = names.map((name, at) => ({
    ...(records[at] as object),
    name: unqualified(name),
    namespace: namespaceOf(parts.has(name) ? OUTERMOST + name : name),
  }))
  return selfContained((Array.isArray(schema) ? copies : copies[0]) as AvroJson, defined)
}
