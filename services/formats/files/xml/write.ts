/** Rows as nested elements, in the shape that the same format reads. */
import { BadValueError, UsageError } from '../../../engine/diagnostics/errors.js'
import { TYPE_FIELD } from '../../../engine/types/value-type.js'
import { MAX_NESTING, tooDeep } from '../../avro/limits.js'
import { parseRecordSchema } from '../../avro/parse.js'
import { type AvroType, isNullable, nameOf, withoutNull } from '../../avro/types.js'
import { fieldOf, inField, isMapValue, isObject, MAP_ENTRY, misfit } from '../../avro/value-checks.js'
import { looseName } from '../../text/names.js'
import { type PrintText, printAny, textPrinter } from '../../text/values.js'
import type { XmlFormat } from '../formats.js'
import type { FileOutputPlan, FormatWriter } from '../write/contract.js'
import { enclosed } from '../write/frames.js'
import { Element, isName } from './elements.js'
import { Paths } from './paths.js'
import { checkXmlFields } from './rows.js'

/** The paths, and the elements around the records, outermost first. */
function outlineOf(plan: FileOutputPlan): { paths: Paths; around: Element[] } {
  const format = plan.format as XmlFormat
  const { root = 'records', namespaces = {} } = format
  const paths = new Paths(format, plan.schema)
  const around = paths.record.slice(0, -1).map((step) => new Element(step.name, step))
  if (!paths.rooted || around.length === 0) around.unshift(new Element(root))
  const [rootName, rootPrefix] = root.split(/:(.*)/, 2).reverse()
  const names = [rootName, ...Object.keys(namespaces).filter(Boolean)]
  if (!names.every(isName) || (rootPrefix !== undefined && !Object.hasOwn(namespaces, rootPrefix))) {
    throw new UsageError(`The format's root and the prefixes of its namespaces must be XML names: ${names.join(', ')}.`)
  }
  for (const [prefix, uri] of Object.entries(namespaces))
    around[0].setAttribute(prefix ? `xmlns:${prefix}` : 'xmlns', uri)
  return { paths, around }
}

export const xmlWriter: FormatWriter = {
  encoder(plan) {
    const { paths, around } = outlineOf(plan)
    const type = plan.schema && parseRecordSchema(plan.schema)
    if (type) checkXmlFields(paths, type)
    const filler = new Filler(paths)
    const step = paths.record.at(-1)
    const indent = '  '.repeat(around.length)
    return (row, out) => {
      const element = new Element(step?.name ?? 'record', step)
      filler.fill(element, type, row, '', around.length + 1)
      out.utf8(element.print(indent))
    }
  },

  async framings(plan) {
    const { around } = outlineOf(plan)
    const starts = around.map(({ startTag }, depth) => `${'  '.repeat(depth)}${startTag}\n`)
    const ends = around.map(({ name }, depth) => `${'  '.repeat(depth)}</${name}>\n`).reverse()
    return () => enclosed(`<?xml version="1.0" encoding="UTF-8"?>\n${starts.join('')}`, ends.join(''))
  },
}

/** A type is undefined where there is no schema. `prefix` leads the names by which a record's fields have paths. */
class Filler {
  private readonly printers = new Map<AvroType, PrintText>()

  constructor(private readonly paths: Paths) {}

  fill(element: Element, type: AvroType | undefined, value: unknown, prefix: string, depth: number): void {
    if (depth > MAX_NESTING) throw tooDeep()
    const held = type && withoutNull(type)
    if (value === null && (!type || isNullable(type))) element.setNil()
    else if (held?.kind === 'record') {
      if (!isObject(value)) throw misfit(nameOf(held), value)
      for (const { name, type: inner, makeDefault } of held.fields) {
        const given = fieldOf(value, name)
        // A field that is left out reads back as its default. One with no default would look misspelt.
        if ((given ?? null) === null && makeDefault?.() === null) continue
        inField(name, () =>
          this.field(element, name, inner, given === undefined ? makeDefault?.() : given, prefix, depth),
        )
      }
    } else if (held?.kind === 'map') {
      if (!isMapValue(value)) throw misfit('map', value)
      for (const [key, item] of Object.entries(value)) {
        inField(MAP_ENTRY, () =>
          this.fill(element.add('entry').setAttribute('key', key), held.items, item, prefix, depth + 1),
        )
      }
    } else if (held?.kind === 'array' || (!held && Array.isArray(value))) {
      const name = itemName(held?.items)
      this.items(() => element.add(name), held?.items, value, prefix, depth)
    } else if (!held && isMapValue(value) && (prefix === '' || !(TYPE_FIELD in value))) {
      for (const [name, inner] of Object.entries(value)) {
        if (inner !== undefined) inField(name, () => this.field(element, name, undefined, inner, prefix, depth))
      }
    } else element.setText(this.print(type, value) ?? '')
  }

  private field(
    parent: Element,
    name: string,
    type: AvroType | undefined,
    value: unknown,
    prefix: string,
    depth: number,
  ): void {
    const path = this.paths.fields.get(prefix + name)
    const inner = `${prefix}${name}.`
    if (!path && !isName(name))
      throw new BadValueError("cannot name an element. Rename it, or give it a path in the format's fields")
    const last = path?.at(-1)
    const holder = path?.slice(0, -1).reduce((element, step) => element.child(step), parent) ?? parent
    const held = type && withoutNull(type)
    const add = (): Element => holder.add(last?.name ?? name, last)
    if (last?.isAttribute) {
      const text = this.print(type, value)
      if (text !== null) holder.setAttribute(last.name, text)
    } else if (path && !last) this.fill(parent, type, value, inner, depth + 1)
    else if (Array.isArray(value) && (!held || (path && held.kind === 'array')))
      this.items(add, held?.items, value, inner, depth)
    else this.fill(last ? holder.child(last) : add(), type, value, inner, depth + 1)
  }

  private items(add: () => Element, type: AvroType | undefined, items: unknown, prefix: string, depth: number): void {
    if (!Array.isArray(items)) throw misfit('array', items)
    for (const [index, item] of items.entries())
      inField(`[${index}]`, () => this.fill(add(), type, item, prefix, depth + 1))
  }

  private print(type: AvroType | undefined, value: unknown): string | null {
    if (!type) return printAny(value)
    const print = this.printers.get(type) ?? textPrinter(type)
    this.printers.set(type, print)
    return print(value)
  }
}

/** A name that no field of the items has, or the list would read back as one item. */
function itemName(items: AvroType | undefined): string {
  const held = items && withoutNull(items)
  const taken = held?.kind === 'record' ? held.fields.map(({ name }) => looseName(name)) : []
  let name = 'item'
  for (let copy = 2; taken.includes(name); copy++) name = `item${copy}`
  return name
}
