/** From a record's element to a row. The schema alone says what is text, a number or a list. */
import { BadValueError, UsageError } from '../../../engine/diagnostics/errors.js'
import type { FieldTracker } from '../../../engine/plan/field-tracker.js'
import type { Row } from '../../../engine/records/schema.js'
import { noneOfOurs } from '../../adapter/fields.js'
import type { ReadText, TextOptions } from '../../adapter/scalars.js'
import { type AvroType, isNullable, nameOf, type RecordField, type RecordType, withoutNull } from '../../avro/types.js'
import { inField, isObject, MAP_ENTRY, misfit, setEntry } from '../../avro/value-checks.js'
import { takesAnyText, textReader } from '../../text/values.js'
import { INSTANCE_NAMESPACE, namedNodes, type Paths, select, XML_NAMESPACE, type XmlNode } from './paths.js'

function attribute({ attributes }: XmlNode, local: string, uri: string): string | undefined {
  return attributes.find((node) => node.local === local && node.uri === uri)?.text
}

function isNil(node: XmlNode): boolean {
  return /^(?:true|1)$/.test(attribute(node, 'nil', INSTANCE_NAMESPACE) ?? '')
}

/** V8 keeps a whole chunk alive for a slice of it that is longer than this. */
const LONGEST_COPIED = 12

function textOf(node: XmlNode): string {
  const text = attribute(node, 'space', XML_NAMESPACE) === 'preserve' ? node.text : node.text.trim()
  return text.length > LONGEST_COPIED ? Buffer.from(text).toString() : text
}

/** Refuses a path for a field that the schema lacks, which would leave the field that was meant empty. */
export function checkXmlFields(paths: Paths, type: RecordType): void {
  const inner = (held: AvroType | undefined): AvroType | undefined =>
    held && 'items' in held ? inner(withoutNull(held.items)) : held
  for (const key of paths.fields.keys()) {
    const found = key.split('.').reduce<AvroType | undefined>((held, step) => {
      const field = held?.kind === 'record' ? held.fields.find(({ name }) => name === step) : undefined
      return field && inner(withoutNull(field.type))
    }, type)
    if (!found) throw new UsageError(`The format gives a path for ${key}, which is not a field of ${type.avsc.name}.`)
  }
}

export class XmlRowReader {
  private readonly readers = new Map<AvroType, ReadText>()

  constructor(
    private readonly paths: Paths,
    private readonly options: TextOptions,
    private readonly fieldTracker?: FieldTracker,
  ) {}

  record(type: RecordType, node: XmlNode, prefix = ''): Row {
    const others = [...node.children, ...node.attributes.filter(({ uri }) => uri === '')].map(({ local }) => local)
    const isOurs = (field: RecordField): boolean =>
      this.paths.fields.has(prefix + field.name) || nodesOf(field, type, node).length > 0
    if (others.length > 0 && type.fields.length > 0 && !type.fields.some(isOurs)) throw noneOfOurs(type, others)
    if (this.fieldTracker) this.fieldTracker.hadRows = true
    const row: Row = {}
    for (const field of type.fields)
      setEntry(
        row,
        field.name,
        inField(field.name, () => this.field(field, type, node, prefix + field.name)),
      )
    return row
  }

  private field(field: RecordField, owner: RecordType, parent: XmlNode, key: string): unknown {
    const { type, makeDefault } = field
    const path = this.paths.fields.get(key)
    const nodes = path ? select(parent, path) : nodesOf(field, owner, parent)
    const held = withoutNull(type)
    if (nodes.length === 0) {
      if (makeDefault) return makeDefault()
      if (isNullable(type)) return null
      if (held.kind === 'array') return []
      throw misfit(nameOf(type), undefined)
    }

    const watched = this.fieldTracker?.fields.indexOf(key) ?? -1
    if (this.fieldTracker && watched >= 0) this.fieldTracker.seen[watched] = 1
    if (held.kind === 'array' && (path || nodes.length > 1 || !holdsItems(nodes[0], held.items)))
      return this.items(held.items, nodes, key)
    if (nodes.length > 1)
      throw new BadValueError(`is there ${nodes.length} times, and the schema wants one. Make it an array`)
    return this.value(type, nodes[0], key)
  }

  private items(type: AvroType, nodes: readonly XmlNode[], key: string): unknown[] {
    return nodes.map((node, index) => inField(`[${index}]`, () => this.value(type, node, key)))
  }

  private value(type: AvroType, node: XmlNode, key: string): unknown {
    const held = withoutNull(type)
    if (isNil(node)) {
      if (isNullable(type)) return null
      throw misfit(nameOf(type), null)
    }
    if (held.kind === 'record') return this.record(held, node, `${key}.`)
    const isCollection = held.kind === 'array' || held.kind === 'map'
    if (isCollection ? textOf(node) !== '' : node.children.length > 0) {
      throw new BadValueError(`holds ${isCollection ? 'text' : 'elements'}, and the schema wants ${nameOf(type)}`)
    }
    if (held.kind === 'array') return this.items(held.items, node.children, key)
    if (held.kind === 'map') return inField(MAP_ENTRY, () => this.entries(held.items, node, key))
    const text = textOf(node)
    if (text === '' && isNullable(type) && !takesAnyText(type)) return null
    const read = this.readers.get(type) ?? textReader(type, this.options)
    this.readers.set(type, read)
    return read(text)
  }

  private entries(type: AvroType, node: XmlNode, key: string): Row {
    const map: Row = {}
    for (const child of node.children) {
      const name = attribute(child, 'key', '') ?? child.local
      if (Object.hasOwn(map, name)) throw new BadValueError('is a key twice', undefined, name)
      setEntry(map, name, this.value(type, child, key))
    }
    return map
  }
}

/** The elements of the field's name, or else the attribute; but none that has the very name of another field. */
function nodesOf({ name, aliases }: RecordField, owner: RecordType, parent: XmlNode): XmlNode[] {
  const exact = parent.children.filter(({ local }) => local === name)
  if (exact.length > 0) return exact
  const isOurs = ({ local }: XmlNode): boolean => local === name || !owner.fields.some((other) => other.name === local)
  for (const local of [name, ...aliases]) {
    for (const nodes of [parent.children, parent.attributes]) {
      const found = namedNodes(nodes, { local }).filter(isOurs)
      if (found.length > 0) return found
    }
  }
  return []
}

/** Whether a lone element is around a list's items, as `<tags><tag>a</tag></tags>` is, and not itself the one item. */
function holdsItems(node: XmlNode, items: AvroType): boolean {
  const item = withoutNull(items)
  if (item.kind !== 'record') return textOf(node) === ''
  return item.fields.every((field) => nodesOf(field, item, node).length === 0)
}

/** With no schema: text stays text, attributes are fields, and only an element that repeats is a list. */
export function looseRow(node: XmlNode, paths: Paths): Row {
  if (paths.fields.size > 0) {
    return Object.fromEntries([...paths.fields].map(([name, path]) => [name, looseValue(select(node, path))]))
  }
  const row = looseValue([node])
  if (isObject(row)) return row
  if (row === '') return {}
  throw new BadValueError(
    `the element ${node.local} holds only text. Name the element of a record: xml({ record: 'order' })`,
  )
}

function looseValue(nodes: readonly XmlNode[]): unknown {
  if (nodes.length !== 1) return nodes.length === 0 ? null : nodes.map((node) => looseValue([node]))
  const [node] = nodes
  if (isNil(node)) return null
  const parts = [
    ...node.attributes.filter(
      ({ uri, local }) => uri !== INSTANCE_NAMESPACE && !(uri === XML_NAMESPACE && local === 'space'),
    ),
    ...node.children,
  ]
  const text = textOf(node)
  if (parts.length === 0) return text
  if (text.trim() !== '') parts.push({ ...node, local: 'text', attributes: [], children: [] })
  const byName = new Map<string, XmlNode[]>(parts.map(({ local }) => [local, []]))
  for (const part of parts) byName.get(part.local)?.push(part)
  return Object.fromEntries([...byName].map(([name, same]) => [name, looseValue(same)]))
}
