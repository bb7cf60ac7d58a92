/** Rows in the store as they come from the shuffle: the id of their shape, then their values, which need no decoding on the way. */
import { ByteReader } from '../bytes/reader.js'
import { ByteWriter } from '../bytes/writer.js'
import { partitionOfText } from '../keys/murmur2.js'
import type { Row } from '../records/schema.js'
import type { StageState } from '../state/stage-state.js'
import type { Note } from '../state/store.js'
import { PLAIN_SHAPE, type RowShape, shapeNamed, shapeOf } from '../values/row-shape.js'

/** A row's values, in a block or a page. */
export interface PackedRow {
  shape: RowShape
  reader: ByteReader
  start: number
  end: number
}

/** Rows with ever new field names are stored with their names. */
const MOST_SHAPES = 256
const PLAIN_ID = 0

export function pack(row: Row, shape = shapeOf(row, PLAIN_SHAPE)): PackedRow {
  const out = new ByteWriter(256)
  shape.write(out, row)
  return { shape, reader: new ByteReader(out.bytes), start: 0, end: out.length }
}

/** It leaves the reader where it is, which may by now be at the next entry. */
export function unpack({ shape, reader, start }: PackedRow): Row {
  const { at } = reader
  reader.at = start
  const row = shape.read(reader)
  reader.at = at
  return row
}

export function isSamePacked(a: PackedRow, b: PackedRow): boolean {
  const length = a.end - a.start
  if (a.shape !== b.shape || length !== b.end - b.start) return false
  const [own, other] = [a.reader.bytes, b.reader.bytes]
  for (let at = 0; at < length; at++) if (own[a.start + at] !== other[b.start + at]) return false
  return true
}

export class PackedRows {
  /** An id is a hash of the names, so that every task gives a shape the same. */
  private readonly names: Note<Map<number, readonly string[]>>
  private readonly shapes = new Map([[PLAIN_ID, PLAIN_SHAPE]])
  private readonly ids = new Map([[PLAIN_SHAPE, PLAIN_ID]])

  constructor(state: StageState) {
    this.names = state.note('shapes')
    for (const [id, names] of this.names.get() ?? []) this.learn(id, shapeNamed(names))
  }

  readonly write = (out: ByteWriter, row: PackedRow): void => {
    const id = this.ids.get(row.shape) ?? this.register(row.shape)
    out.reserve(4)
    out.view.setInt32(out.length, id ?? PLAIN_ID, true)
    out.length += 4
    const { reader, start, end } = id === undefined ? pack(unpack(row), PLAIN_SHAPE) : row
    out.varint(end - start)
    out.append(reader.bytes, start, end)
  }

  /** It is good for as long as the reader is. */
  read(reader: ByteReader): PackedRow {
    const shape = this.shapes.get(reader.view.getInt32(reader.at, true)) as RowShape
    reader.at += 4
    const length = reader.varint()
    return { shape, reader, start: reader.at, end: reader.at + length }
  }

  private register(shape: RowShape): number | undefined {
    const text = JSON.stringify(shape.names)
    const id = partitionOfText(text, 2 ** 31 - 2) + 1
    const known = this.shapes.get(id)
    if (known !== undefined) return JSON.stringify(known.names) === text ? id : undefined
    if (this.shapes.size > MOST_SHAPES) return undefined
    this.learn(id, shape)
    this.names.set(new Map(this.names.get()).set(id, shape.names as readonly string[]))
    return id
  }

  private learn(id: number, shape: RowShape): void {
    this.shapes.set(id, shape)
    this.ids.set(shape, id)
  }
}
