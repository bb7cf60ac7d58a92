/** The fast path of the value codec for whole rows: field names are stored once a block, and code is made for each list. */
import type { ByteReader } from '../bytes/reader.js'
import type { ByteWriter } from '../bytes/writer.js'
import type { Row } from '../records/schema.js'
import { readValue, writeValue } from './codec.js'
import { fieldCode, generate, hasFields, literalCode } from './codegen.js'

export interface RowShape {
  /** Null for the plain shape, which writes names with each row. */
  readonly names: readonly string[] | null
  write(out: ByteWriter, row: Row): void
  read(reader: ByteReader): Row
}

export const PLAIN_SHAPE: RowShape = {
  names: null,
  write: (out, row) => writeValue(out, { ...row }),
  read: (reader) => readValue(reader) as Row,
}

// JSON with ever new field names must not compile code without end.
const MAX_SHAPES = 512
const shapes = new Map<string, RowShape>()

export function shapeNamed(names: readonly string[]): RowShape {
  const id = JSON.stringify(names)
  let shape = shapes.get(id)
  if (shape === undefined) {
    shape = generate<RowShape>(
      { names, readValue, writeValue },
      `return {
        names,
        write(out, row) { ${names.map((name) => `writeValue(out, ${fieldCode('row', name)})`).join('; ')} },
        read: (reader) => (${literalCode(names.map((name) => [name, 'readValue(reader)']))}),
      }`,
    )
    if (shapes.size < 2 * MAX_SHAPES) shapes.set(id, shape)
  }
  return shape
}

/** The shape of `row`. `likely` is tried first, at no allocation. */
export function shapeOf(row: Row, likely: RowShape): RowShape {
  if (likely.names !== null && hasFields(row, likely.names)) return likely
  const names = Object.keys(row)
  return shapes.size < MAX_SHAPES ? shapeNamed(names) : (shapes.get(JSON.stringify(names)) ?? PLAIN_SHAPE)
}

type Extend = (row: Row, value: unknown) => Row

/** `{ ...row, [field]: value }`, several times faster. */
export function rowExtender(field: string): Extend {
  const plain: Extend = (row, value) => ({ ...row, [field]: value })
  const extenders = new Map([[PLAIN_SHAPE, plain]])
  let shape = PLAIN_SHAPE
  let extend = plain
  return (row, value) => {
    const found = shapeOf(row, shape)
    if (found !== shape) {
      shape = found
      const copied = (found.names ?? []).map((name) => [name, fieldCode('row', name)] as const)
      extend =
        extenders.get(found) ?? generate({}, `return (row, value) => (${literalCode([...copied, [field, 'value']])})`)
      extenders.set(found, extend)
    }
    return extend(row, value)
  }
}
