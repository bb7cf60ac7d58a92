/** From rows to columns: a file's schema, and each leaf's values with the levels of Dremel's encoding. */
import type { SchemaElement } from 'hyparquet'
import { BadValueError } from '../../../engine/diagnostics/errors.js'
import type { Row } from '../../../engine/records/schema.js'
import type { RecordShape, ValueType } from '../../../engine/types/value-type.js'
import { UNKNOWN } from '../../../engine/types/value-type.js'
import { fieldOf, within } from '../../avro/value-checks.js'
import { type Declaration, type LeafElement, leafElementOf } from './elements.js'
import { annotationOf } from './leaves.js'

export interface Leaf extends LeafElement {
  /** From the root. */
  readonly path: readonly SchemaElement[]
  readonly defined: number
  readonly isRepeated: boolean
  /** With a null for each entry that has no value. */
  values: unknown[]
  definitionLevels: number[]
  repetitionLevels: number[]
}

/** Adds a value at this repetition level. */
type Add = (value: unknown, repetition: number) => void

interface Place {
  readonly path: readonly SchemaElement[]
  readonly defined: number
  readonly repeats: number
  /** The records that it is in, of which a recursive type would have no end. */
  readonly around: readonly unknown[]
}

const KEY: ValueType = { kind: 'text', stored: {} }

export class Shredder {
  readonly schema: SchemaElement[] = []
  readonly leaves: Leaf[] = []
  private readonly addRow: Add

  constructor(type: RecordShape) {
    const root = this.declare({ name: 'schema', num_children: type.fields.size })
    this.addRow = this.fields(type, { path: [root], defined: 0, repeats: 0, around: [] })
  }

  /** After a BadValueError the columns are of no use. */
  add(row: Row): void {
    this.addRow(row, 0)
  }

  clear(): void {
    for (const leaf of this.leaves) Object.assign(leaf, { values: [], definitionLevels: [], repetitionLevels: [] })
  }

  private declare(element: SchemaElement): SchemaElement {
    this.schema.push(element)
    return element
  }

  private fields({ fields }: RecordShape, place: Place): Add {
    const inside = { ...place, around: [...place.around, fields] }
    const names = [...fields.keys()]
    const adds = [...fields].map(([name, type]) => this.column(name, type, inside))
    return (row, repetition) => {
      let at = 0
      try {
        for (; at < adds.length; at++) adds[at](fieldOf(row as Row, names[at]), repetition)
      } catch (error) {
        throw within(names[at], error)
      }
    }
  }

  /** Only a file or a schema is trusted to say that a value is never null. */
  private column(name: string, type: ValueType, place: Place): Add {
    const isRequired = type.stored !== undefined && !type.nullable && type.kind !== 'null'
    const firstLeaf = this.leaves.length
    const add = this.value(
      { name, repetition_type: isRequired ? 'REQUIRED' : 'OPTIONAL' },
      type,
      isRequired ? place : { ...place, defined: place.defined + 1 },
    )
    const addNothing = this.nothing(firstLeaf, place.defined)
    return (value, repetition) => {
      if (value !== null && value !== undefined) add(value, repetition)
      else if (isRequired) throw new BadValueError('is null, and its type says that it never is')
      else addNothing(null, repetition)
    }
  }

  /** Notes in each leaf from `firstLeaf` on that nothing below the level `defined` is there. */
  private nothing(firstLeaf: number, defined: number): Add {
    const leaves = this.leaves.slice(firstLeaf)
    return (_, repetition) => {
      for (const leaf of leaves) push(leaf, null, defined, repetition)
    }
  }

  private value(named: SchemaElement, type: ValueType, place: Place): Add {
    const annotation = annotationOf(type.stored ?? {})
    const group = (declared: Declaration): Place => ({
      ...place,
      path: [...place.path, this.declare({ ...declared, ...named })],
    })
    if (type.kind === 'list' || type.kind === 'map') {
      const isMap = type.kind === 'map' || annotation?.startsWith('MAP') === true
      const kind = isMap ? 'MAP' : 'LIST'
      const outer = group({ num_children: 1, converted_type: kind, logical_type: { type: kind } })
      if (type.kind === 'list') return this.items(outer, type.items, isMap)
      const entry = new Map([
        ['key', KEY],
        ['value', type.items],
      ])
      const add = this.items(outer, { kind: 'record', fields: entry }, true)
      const entriesOf = (map: unknown): Row[] => Object.entries(map as Row).map(([key, value]) => ({ key, value }))
      return (map, repetition) => add(entriesOf(map), repetition)
    }
    const isGroup = type.kind === 'record' && annotation !== 'INTERVAL'
    if (isGroup && type.fields.size > 0 && !place.around.includes(type.fields)) {
      const { logical_type } = (type.stored ?? {}) as Declaration
      return this.fields(type, group({ num_children: type.fields.size, logical_type }))
    }
    const element = leafElementOf(isGroup ? UNKNOWN : type)
    const { defined, repeats } = place
    const { path } = group(element.declared)
    const leaf = {
      ...element,
      path,
      defined,
      isRepeated: repeats > 0,
      values: [],
      definitionLevels: [],
      repetitionLevels: [],
    }
    this.leaves.push(leaf)
    return (value, repetition) => push(leaf, element.toPhysical(value), defined, repetition)
  }

  private items(outer: Place, item: ValueType, isMap: boolean): Add {
    const repeated = this.declare({
      name: isMap ? 'key_value' : 'list',
      repetition_type: 'REPEATED',
      num_children: isMap ? 2 : 1,
    })
    const place = { ...outer, path: [...outer.path, repeated], defined: outer.defined + 1, repeats: outer.repeats + 1 }
    const firstLeaf = this.leaves.length
    const add = isMap ? this.fields(item as RecordShape, place) : this.column('element', item, place)
    const addEmpty = this.nothing(firstLeaf, outer.defined)
    return (value, repetition) => {
      const items = value as readonly unknown[]
      if (items.length === 0) addEmpty(null, repetition)
      for (let at = 0; at < items.length; at++) add(items[at], at === 0 ? repetition : place.repeats)
    }
  }
}

function push(leaf: Leaf, value: unknown, definition: number, repetition: number): void {
  leaf.values.push(value)
  if (leaf.defined > 0) leaf.definitionLevels.push(definition)
  if (leaf.isRepeated) leaf.repetitionLevels.push(repetition)
}
