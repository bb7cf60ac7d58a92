/** A JSON Schema and all that it refers to as one document, in which every `$ref` is a plain pointer. Nothing is fetched. */
import { posix } from 'node:path'
import { messageOf, UsageError } from '../../engine/diagnostics/errors.js'
import { isObject } from '../avro/value-checks.js'
import { fileOfReference, type Original } from '../schemas/languages.js'

export type Node = Readonly<Record<string, unknown>>

/** Their values are data, and hold no schemas. */
const DATA = new Set(['const', 'enum', 'default', 'examples'])
/** Their keys are names, and no keywords. */
const BY_NAME = new Set(['properties', 'patternProperties', 'definitions', '$defs', 'dependentSchemas'])

function parsed(name: string, text: string): Node {
  try {
    return Object(JSON.parse(text.replace(/^\ufeff/, '')))
  } catch (error) {
    throw new UsageError(`${name} is not valid JSON: ${messageOf(error)}`)
  }
}

export function mapSchemas(node: unknown, change: (schema: Node) => Node): unknown {
  if (Array.isArray(node)) return node.map((each) => mapSchemas(each, change))
  if (!isObject(node)) return node
  const inner = (keyword: string, value: unknown): unknown => {
    if (DATA.has(keyword)) return value
    if (!BY_NAME.has(keyword) || !isObject(value)) return mapSchemas(value, change)
    return Object.fromEntries(Object.entries(value).map(([name, each]) => [name, mapSchemas(each, change)]))
  }
  return change(Object.fromEntries(Object.entries(node).map(([keyword, value]) => [keyword, inner(keyword, value)])))
}

/** The other document that a reference names, or '' for its own. */
function targetOf(reference: string, document: Node): string {
  const [target] = reference.split('#')
  return target === document.$id ? '' : target
}

export function referencesIn(text: string): string[] {
  const document = parsed('The schema', text)
  const names = new Set<string>()
  mapSchemas(document, (schema) => {
    if (typeof schema.$ref === 'string') names.add(targetOf(schema.$ref, document))
    return schema
  })
  return [...names].filter(Boolean)
}

export class Bundle {
  static readonly ROOT = '#/$defs/0'
  readonly document: { readonly $defs: Record<string, unknown> } = { $defs: {} }
  private readonly names: string[]

  constructor({ root, files }: Original) {
    this.names = [root]
    const numberOf = (target: string): number => {
      const name = Object.keys(files).find((each) => fileOfReference(each) === fileOfReference(target))
      if (name === undefined) throw new UsageError(`${root} needs ${target}, which is not among its references.`)
      return this.names.includes(name) ? this.names.indexOf(name) : this.names.push(name) - 1
    }
    for (const [number, name] of this.names.entries()) {
      const document = parsed(name, files[name])
      this.document.$defs[number] = mapSchemas(document, ({ $id, id, $schema, $ref, ...schema }) => {
        if (typeof $ref !== 'string') return schema
        const [target, pointer = ''] = [targetOf($ref, document), $ref.split('#')[1]]
        return { ...schema, $ref: `#/$defs/${target === '' ? number : numberOf(target)}${pointer}` }
      })
    }
  }

  /** The schema at a pointer, and what to call it if it has no title. */
  at(pointer: string): { readonly node: Node; readonly name: string } {
    const steps = pointer
      .split('/')
      .slice(1)
      .map((step) => decodeURIComponent(step).replaceAll('~1', '/').replaceAll('~0', '~'))
    const node = steps.reduce((outer: unknown, step) => Object(outer)[step], this.document)
    if (node === undefined)
      throw new UsageError(`${this.names[0]} refers to ${steps.slice(2).join('/') || pointer}, which is not there.`)
    const name =
      steps.length > 2
        ? (steps.at(-1) as string)
        : posix.basename(this.names[Number(steps[1])]).replace(/(\.schema)?\.json$/, '')
    return { node: Object(node), name }
  }

  /** What a schema that is only a reference stands for. */
  followed(node: Node, name: string): { readonly node: Node; readonly name: string } {
    let found = { node, name }
    for (
      const seen = new Set<unknown>();
      typeof found.node.$ref === 'string' && !found.node.properties;
      found = this.at(found.node.$ref)
    ) {
      if (seen.has(found.node)) throw new UsageError(`${this.names[0]} has references that only lead to each other.`)
      seen.add(found.node)
    }
    return found
  }
}
