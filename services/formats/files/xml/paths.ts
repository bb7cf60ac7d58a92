/** The part of XPath that names a place in a record: `college/id`, `@lat`, `g:hr`, `phone[2]`, `a[@k='v']` and `.`. */
import { UsageError } from '../../../engine/diagnostics/errors.js'
import type { AvroRecord } from '../../../engine/records/schema.js'
import { looseName } from '../../text/names.js'
import type { XmlFormat } from '../formats.js'

/** An element or an attribute. */
export interface XmlNode {
  readonly local: string
  readonly uri: string
  readonly attributes: readonly XmlNode[]
  readonly children: XmlNode[]
  text: string
}

export interface PathStep {
  /** As it was written, with its prefix. */
  readonly name: string
  readonly local: string
  /** Undefined for any namespace. */
  readonly uri?: string
  readonly isAttribute: boolean
  /** From 1. */
  readonly index?: number
  readonly where?: { readonly local: string; readonly text: string }
}

export const NAME = String.raw`[\p{L}_][\p{L}\p{M}\p{Nd}_.-]*`
const STEP = new RegExp(
  String.raw`(@?)((?:(${NAME}):)?(${NAME}))(?:\[(\d+)\]|\[@(${NAME})=(['"])(.*?)\7\])?(?:/|$)`,
  'guy',
)

function stepsOf(path: string, { namespaces = {} }: XmlFormat): PathStep[] {
  const plain = path.replace(/^\/\/?|^\.\/|(?:^|\/)(?:\.|text\(\))$/g, '')
  const matches = [...plain.matchAll(STEP)]
  if (matches.map(([whole]) => whole).join('') !== plain || matches.slice(0, -1).some(([, at]) => at)) {
    throw new UsageError(
      `The XML path ${path} is not understood. Paths look like college/id, @lat, phone[2] or item[@kind='a'].`,
    )
  }
  return matches.map(([, at, name, prefix, local, index, attribute, , text]) => {
    const uri = prefix === 'xml' ? XML_NAMESPACE : prefix && namespaces[prefix]
    if (prefix && typeof uri !== 'string')
      throw new UsageError(`The prefix of ${name} is not among the format's namespaces.`)
    const where = attribute === undefined ? undefined : { local: attribute, text }
    return { name, local, uri, isAttribute: at === '@', index: index === undefined ? undefined : Number(index), where }
  })
}

export const XML_NAMESPACE = 'http://www.w3.org/XML/1998/namespace'
export const INSTANCE_NAMESPACE = 'http://www.w3.org/2001/XMLSchema-instance'

/** Where a format's records and fields are. */
export class Paths {
  /** Empty if nothing names a record's element. */
  readonly record: readonly PathStep[]
  /** The record's path starts at the root. */
  readonly rooted: boolean
  /** By a field's name, after those of the records around it and a dot. Each starts at the element of its record. */
  readonly fields = new Map<string, readonly PathStep[]>()

  constructor(format: XmlFormat, schema?: AvroRecord) {
    const fields = Object.entries(format.fields ?? {})
    const outermost = fields.map(([, path]) => /^\/+([^/]+)\//.exec(path)?.[1]).find(Boolean)
    const ofSchema = schema?.name.replace(/^.*\./, '').replace(/^[A-Z](?![A-Z])/, (first) => first.toLowerCase())
    this.record = stepsOf(format.record ?? outermost ?? ofSchema ?? '', format)
    this.rooted = /^\/[^/]/.test(format.record ?? '')
    if (this.record.some(({ isAttribute, index }) => isAttribute || index !== undefined)) {
      throw new UsageError(`The format's record, ${format.record}, must name elements, with no index.`)
    }
    for (const [field, path] of fields) {
      const steps = stepsOf(path, format)
      const own = path.startsWith('/') ? steps.findIndex(({ local }) => local === this.record.at(-1)?.local) : -1
      if (path.startsWith('/') && (own < 0 || field.includes('.'))) {
        throw new UsageError(`The XML path ${path} must be written from the element of the record that holds ${field}.`)
      }
      this.fields.set(field, steps.slice(own + 1))
    }
  }

  /** Whether the last of the open elements is a record. With no name to go by, the root's children are. */
  isRecord(open: readonly XmlNode[]): boolean {
    const skipped = open.length - this.record.length
    if (this.record.length === 0) return open.length === 2
    return (
      (this.rooted ? skipped === 0 : skipped >= 0) &&
      this.record.every((step, at) => namedNodes([open[skipped + at]], step).length > 0)
    )
  }
}

const spellings = new Map<string, string>()

function loosely(name: string): string {
  if (spellings.size > 10_000) spellings.clear()
  if (!spellings.has(name)) spellings.set(name, looseName(name))
  return spellings.get(name) as string
}

/** The nodes of the step's name, or if there are none, of that name in another spelling. */
export function namedNodes(
  nodes: readonly XmlNode[],
  { local, uri, where, index }: Pick<PathStep, 'local' | 'uri' | 'where' | 'index'>,
): XmlNode[] {
  let found = nodes.filter((node) => node.local === local)
  if (found.length === 0) found = nodes.filter((node) => loosely(node.local) === loosely(local))
  if (uri !== undefined) found = found.filter((node) => node.uri === uri)
  if (where) found = found.filter(({ attributes }) => namedNodes(attributes, where)[0]?.text === where.text)
  return index === undefined ? found : found.slice(index - 1, index)
}

/** An empty path gives the element itself, or its own text if it has any. */
export function select(from: XmlNode, path: readonly PathStep[]): XmlNode[] {
  if (path.length === 0) return [{ ...from, children: from.text.trim() === '' ? from.children : [] }]
  return path.reduce(
    (nodes, step) => nodes.flatMap((node) => namedNodes(step.isAttribute ? node.attributes : node.children, step)),
    [from],
  )
}
