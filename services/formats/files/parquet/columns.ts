/** A file's schema as a tree of columns, with the lists and maps of every writer in one form. */
import type { SchemaTree } from 'hyparquet'
import type { ValueType } from '../../../engine/types/value-type.js'
import { annotationOf, leafTypeOf } from './leaves.js'

const MOST_DEPTH = 100

interface Common {
  readonly name: string
  readonly type: ValueType
  /** The definition level from which on it is not null. */
  readonly defined: number
}

export interface LeafColumn extends Common {
  readonly form: 'leaf'
  /** Among a row group's chunks. */
  readonly index: number
  /** From the root. */
  readonly path: SchemaTree[]
}

/** A map's item is a record of its key and its value. */
interface RepeatedColumn extends Common {
  readonly form: 'list' | 'map'
  readonly item: ParquetColumn
  /** The repetition level of its second and later items. */
  readonly repeats: number
}

export interface RecordColumn extends Common {
  readonly form: 'record'
  readonly fields: readonly ParquetColumn[]
}

export type ParquetColumn = LeafColumn | RepeatedColumn | RecordColumn

export function leavesOf(column: ParquetColumn): LeafColumn[] {
  if (column.form === 'leaf') return [column]
  return column.form === 'record' ? column.fields.flatMap(leavesOf) : leavesOf(column.item)
}

export function parquetColumnsOf(root: SchemaTree): RecordColumn {
  let leaves = 0

  /** The value of the last node of `path`, where it is known to be there. */
  const present = (path: SchemaTree[], defined: number, repeats: number): ParquetColumn => {
    const { element, children } = path[path.length - 1]
    const { name, repetition_type, num_children, field_id, ...stored } = element
    if (path.length > MOST_DEPTH) throw new Error(`its columns nest more than ${MOST_DEPTH} deep`)
    if (children.length === 0 && path.length > 1)
      return { form: 'leaf', name, defined, path, index: leaves++, type: { ...leafTypeOf(element), stored } }
    const annotation = annotationOf(element)
    const [inner] = children
    const isWrapper = children.length === 1 && inner.element.repetition_type === 'REPEATED'
    if (isWrapper && annotation?.startsWith('MAP') && inner.children.length === 2) {
      const item = record([...path, inner], defined + 1, repeats + 1)
      const [key, value] = item.fields
      const common = { name, defined, item, repeats: repeats + 1 }
      // An object's keys are text, so other maps are lists of their entries.
      return key.type.kind === 'text' && annotationOf(key.type.stored ?? {})?.match(/STRING|UTF8/)
        ? { ...common, form: 'map', type: { kind: 'map', items: value.type, stored } }
        : { ...common, form: 'list', type: { kind: 'list', items: item.type, stored } }
    }
    if (isWrapper && annotation === 'LIST') {
      // Older writers have the repeated node for the item, with no node for the item below it.
      const isItem = inner.children.length !== 1 || ['array', `${name}_tuple`].includes(inner.element.name)
      const item = isItem
        ? present([...path, inner], defined + 1, repeats + 1)
        : column([...path, inner, inner.children[0]], defined + 1, repeats + 1)
      return {
        form: 'list',
        name,
        defined,
        item,
        repeats: repeats + 1,
        type: { kind: 'list', items: item.type, stored },
      }
    }
    const plain = record(path, defined, repeats)
    return { ...plain, type: { ...plain.type, stored: annotation === 'VARIANT' ? stored : {} } }
  }

  const record = (path: SchemaTree[], defined: number, repeats: number): RecordColumn => {
    const { element, children } = path[path.length - 1]
    const fields = children.map((child) => column([...path, child], defined, repeats))
    const types = new Map(fields.map(({ name, type }) => [name, type]))
    if (types.size < fields.length) throw new Error(`two of its columns in ${element.name} have the same name`)
    return { form: 'record', name: element.name, defined, fields, type: { kind: 'record', fields: types, stored: {} } }
  }

  const column = (path: SchemaTree[], defined: number, repeats: number): ParquetColumn => {
    const { name, repetition_type } = path[path.length - 1].element
    if (repetition_type === 'REPEATED') {
      const item = present(path, defined + 1, repeats + 1)
      return { form: 'list', name, defined, item, repeats: repeats + 1, type: { kind: 'list', items: item.type } }
    }
    if (repetition_type !== 'OPTIONAL') return present(path, defined, repeats)
    const optional = present(path, defined + 1, repeats)
    return { ...optional, type: { ...optional.type, nullable: true } }
  }

  return record([root], 0, 0)
}
