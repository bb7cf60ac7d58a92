/** The Avro type that holds a JSON Schema's values. What Avro cannot say, such as a minimum, is left to the validator. */
import type { AvroJson } from '../../engine/records/schema.js'
import { MAX_DECIMAL_DIGITS } from '../../engine/types/logical-types.js'
import { isObject } from '../avro/value-checks.js'
import { fieldName, recordName } from '../schemas/infer.js'
import type { Bundle, Node } from './bundle.js'

const NAME = /^[A-Za-z_]\w*$/
/** Avro has no type for any value, and a union can only be nested by writing it out. */
const FREE_LEVELS = 3
/** Its author has not chosen a double, and it may well be an id. */
const NUMBER = { type: 'double', exactWholes: true }

function anyValue(levels = FREE_LEVELS): AvroJson[] {
  const scalars = ['null', 'boolean', 'long', NUMBER, 'string']
  if (levels === 0) return scalars
  return [...scalars, { type: 'array', items: anyValue(levels - 1) }, { type: 'map', values: anyValue(levels - 1) }]
}

export const nameOfTitle = (title: string): string =>
  title.split('.').every((part) => NAME.test(part)) ? title : recordName(title)

/** The schemas that it is a choice of, unless it has fields of its own, which a choice then only constrains. */
export function choicesOf(node: Node): readonly Node[] | undefined {
  const choices = node.oneOf ?? node.anyOf
  return Array.isArray(choices) && node.properties === undefined ? choices.map(Object) : undefined
}

const isSymbol = (value: unknown): boolean =>
  typeof value === 'string' && NAME.test(value) && !(value in Object.prototype)

export class AvroTypes {
  /** The schema that each record was made from, by its full name. */
  readonly records = new Map<string, Node>()
  private readonly names = new Map<Node, string>()

  constructor(private readonly bundle: Bundle) {}

  /** `hint` names it if it has no title. */
  of(given: Node, hint: string): AvroJson {
    const { node, name } = this.bundle.followed(given, hint)
    const known = this.names.get(node)
    if (known !== undefined) return known.includes('.') ? known : `.${known}`
    const choices = choicesOf(node)
    if (choices) return this.union(choices.map((choice) => this.of(choice, name)))
    if (Array.isArray(node.allOf) && node.allOf.length === 1 && !node.properties)
      return this.of(Object(node.allOf[0]), name)
    const values = (node.enum ?? ('const' in node ? [node.const] : undefined)) as unknown[] | undefined
    const kindOf = (value: unknown): string =>
      value === null ? 'null' : Number.isInteger(value) ? 'integer' : typeof value
    const implied =
      values?.map(kindOf) ??
      (this.partsOf(node).some(({ properties }) => properties) ? 'object' : node.items && 'array')
    const kinds = [...new Set([node.type ?? implied ?? []].flat())]
    return kinds.length === 0 ? anyValue() : this.union(kinds.map((kind) => this.ofKind(kind, node, name, values)))
  }

  private ofKind(kind: unknown, node: Node, name: string, values?: readonly unknown[]): AvroJson {
    switch (kind) {
      case 'null':
      case 'boolean':
        return kind
      case 'string': {
        const symbols = values?.filter((value) => value !== null) ?? []
        return symbols.length > 1 && symbols.every(isSymbol)
          ? { type: 'enum', ...this.named(node, name), symbols }
          : 'string'
      }
      case 'integer': {
        const isSmall = Number(node.minimum) >= -(2 ** 31) && Number(node.maximum) < 2 ** 31
        return isSmall || /^int(8|16|32)$/.test(String(node['connect.type'] ?? node.format)) ? 'int' : 'long'
      }
      case 'number': {
        const scale = -Math.log10(Number(node.multipleOf))
        if (Number.isInteger(scale) && scale >= 0)
          return { type: 'bytes', logicalType: 'decimal', precision: MAX_DECIMAL_DIGITS, scale }
        const isDecimal =
          node.multipleOf || node.format === 'decimal' || node.title === 'org.apache.kafka.connect.data.Decimal'
        return isDecimal ? { type: 'bytes', logicalType: 'big-decimal' } : NUMBER
      }
      case 'array':
        return {
          type: 'array',
          items: isObject(node.items) ? this.of(node.items, `${name} item`) : anyValue(FREE_LEVELS - 1),
        }
      default: {
        if (this.partsOf(node).some(({ properties }) => Object.keys(Object(properties)).length > 0))
          return this.record(node, name)
        const { additionalProperties: others } = node
        return { type: 'map', values: isObject(others) ? this.of(others, `${name} value`) : anyValue(FREE_LEVELS - 1) }
      }
    }
  }

  /** Itself, and all that it must also be. */
  private partsOf(node: Node): Node[] {
    const parts = new Set([node])
    for (const { allOf, $ref } of parts) {
      for (const part of Array.isArray(allOf) ? allOf : []) parts.add(Object(part))
      if (typeof $ref === 'string') parts.add(this.bundle.at($ref).node)
    }
    return [...parts]
  }

  private named(node: Node, hint: string): { name: string; namespace: string; doc: unknown } {
    const wanted = typeof node.title === 'string' ? nameOfTitle(node.title) : recordName(hint)
    let name = wanted
    for (let copy = 2; [...this.names.values()].includes(name); copy++) name = wanted + copy
    this.names.set(node, name)
    const dot = name.lastIndexOf('.')
    return { name: name.slice(dot + 1), namespace: name.slice(0, Math.max(0, dot)), doc: node.description }
  }

  private record(node: Node, hint: string): AvroJson {
    const named = this.named(node, hint)
    this.records.set(this.names.get(node) as string, node)
    const parts = this.partsOf(node)
    const required = parts.flatMap((part) => (Array.isArray(part.required) ? part.required : []))
    const properties = new Map(parts.toReversed().flatMap((part) => Object.entries<Node>(Object(part.properties))))
    const taken = new Set(properties.keys())
    const fields = [...properties].map(([key, property]) => {
      let name = fieldName(key)
      while (name !== key && taken.has(name)) name += '_'
      taken.add(name)
      const type = this.of(Object(property), `${named.name} ${key}`)
      const field = { name, doc: Object(property).description, ...(name !== key && { aliases: [key] }) }
      return required.includes(key) ? { ...field, type } : { ...field, type: this.union(['null', type]), default: null }
    })
    return { type: 'record', ...named, fields }
  }

  /** Avro allows one branch of each kind that has no name. Of two lists or two maps, neither holds the other's values. */
  private union(types: readonly AvroJson[]): AvroJson {
    const branches = new Map<unknown, AvroJson>()
    for (const type of types.flat()) {
      const { name, namespace, type: kind = type } = Object(type)
      const id = name === undefined ? kind : `${namespace}.${name}`
      const earlier = branches.get(id)
      if (earlier === undefined || JSON.stringify(earlier) === JSON.stringify(type)) branches.set(id, type)
      else if (kind === 'bytes') branches.set(id, { type: kind, logicalType: 'big-decimal' })
      else
        branches.set(id, {
          type: kind,
          [kind === 'map' ? 'values' : 'items']: this.union(
            [earlier, type].map((each) => Object(each).values ?? Object(each).items),
          ),
        })
    }
    const all = [...branches.values()]
    return all.length === 1 ? all[0] : all
  }
}
