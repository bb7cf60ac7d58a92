/**
 * The fast path, for plain and dictionary pages of a column that is in no list. The library makes arrays as long as the
 * page, which cost more to collect than to fill. This goes a slice at a time, in buffers that it reuses.
 */
import type { DecodedArray, ParquetType, SchemaElement } from 'hyparquet'
import { readPlain } from 'hyparquet/src/plain.js'
import type { LeafValues } from './leaves.js'
import { type ColumnRoom, SLICE } from './room.js'

const NO_LEVELS = new Int32Array(0)

/** Reads Parquet's hybrid of runs and packed bits. It throws RangeError at the end of its bytes. */
export class HybridReader {
  private readonly view: DataView
  private at = 0
  /** Of the current run. */
  private left = 0
  private repeated = 0
  /** Where the next packed value starts, in bits, or -1 in a run of one value. */
  private bit = -1

  constructor(
    private readonly bytes: Uint8Array,
    private readonly width: number,
  ) {
    if (!(width <= 24)) throw new RangeError('Its values are too wide.')
    this.view = new DataView(bytes.buffer, bytes.byteOffset, bytes.length)
  }

  /** Passes the next `count` values if it can tell at once that all are `value`. */
  skipsRunOf(value: number, count: number): boolean {
    if (this.left === 0) this.startRun()
    if (this.bit >= 0 || this.repeated !== value || this.left < count) return false
    this.left -= count
    return true
  }

  read(out: Int32Array, count: number): void {
    const { bytes, width } = this
    const mask = (1 << width) - 1
    if (width === 0) out.fill(0, 0, count)
    for (let done = width === 0 ? count : 0; done < count; ) {
      if (this.left === 0) this.startRun()
      const end = done + Math.min(this.left, count - done)
      this.left -= end - done
      if (this.bit < 0) out.fill(this.repeated, done, end)
      else {
        let bit = this.bit
        this.bit += (end - done) * width
        if (this.bit > bytes.length * 8) throw new RangeError('Its values are cut short.')
        const { view } = this
        const last = bytes.length - 4
        for (let index = done; index < end; index++, bit += width) {
          const at = bit >>> 3
          const word = at <= last ? view.getInt32(at, true) : bytes[at] | (bytes[at + 1] << 8) | (bytes[at + 2] << 16)
          out[index] = (word >>> (bit & 7)) & mask
        }
      }
      done = end
    }
  }

  private startRun(): void {
    let header = 0
    for (let byte = 0x80, scale = 1; byte > 0x7f; scale *= 128) {
      byte = this.view.getUint8(this.at++)
      header += (byte & 0x7f) * scale
    }
    const length = header >>> 1
    if (header & 1) {
      this.left = length * 8
      this.bit = this.at * 8
      this.at += length * this.width
      return
    }
    this.left = length
    this.bit = -1
    this.repeated = 0
    for (let shift = 0; shift < this.width; shift += 8) this.repeated |= this.view.getUint8(this.at++) << shift
  }
}

/** Gives a list that starts with a page's next `count` values. What it gives is good until it is called again. */
export type ReadValues = (count: number) => LeafValues

/** `decode` is the column's plain way from raw values to its own. `asNumbers` says that it gives numbers for small ones. */
export function plainValues(
  bytes: Uint8Array,
  { type, type_length }: SchemaElement,
  decode: (raw: DecodedArray) => LeafValues,
  asNumbers: boolean,
  room: ColumnRoom,
): ReadValues {
  const reader = { view: new DataView(bytes.buffer, bytes.byteOffset, bytes.length), offset: 0 }
  const readNumbers = type === 'DOUBLE' ? readDoubles : type === 'INT64' && asNumbers ? readSmallLongs : undefined
  return (count) => {
    const numbers = readNumbers && room.doubles(count)
    if (numbers && readNumbers(reader.view, reader.offset, numbers)) {
      reader.offset += 8 * count
      return numbers
    }
    const raw = readPlain(reader, type as ParquetType, count, type_length)
    if (reader.offset > bytes.length) throw new RangeError('Its values are cut short.')
    return decode(raw)
  }
}

function readDoubles(view: DataView, offset: number, out: Float64Array): boolean {
  for (let at = 0; at < out.length; at++) out[at] = view.getFloat64(offset + 8 * at, true)
  return true
}

/** False if one is negative or beyond 2^53, where the column's own type decides what it is. */
function readSmallLongs(view: DataView, offset: number, out: Float64Array): boolean {
  let highs = 0
  for (let at = 0; at < out.length; at++) {
    const high = view.getInt32(offset + 8 * at + 4, true)
    out[at] = high * 2 ** 32 + view.getUint32(offset + 8 * at, true)
    highs |= high
  }
  return highs >>> 21 === 0
}

export function dictionaryValues(bytes: Uint8Array, dictionary: LeafValues, room: ColumnRoom): ReadValues {
  const reader = new HybridReader(bytes.subarray(1), bytes[0] ?? 0)
  return (count) => {
    const indexes = room.indexes(count)
    const values = roomLike(dictionary, count, room)
    reader.read(indexes, count)
    lookUp(indexes, dictionary, values)
    return values
  }
}

export function roomLike(dictionary: LeafValues, count: number, room: ColumnRoom): LeafValues {
  return dictionary instanceof Float64Array ? room.doubles(count) : room.values(count)
}

/** Doubles have a loop of their own, as one that also saw plain arrays would box each. */
export function lookUp(indexes: ArrayLike<number>, dictionary: LeafValues, values: LeafValues): void {
  const [count, size] = [indexes.length, dictionary.length]
  let at = 0
  if (dictionary instanceof Float64Array)
    for (; at < count && indexes[at] < size; at++) (values as Float64Array)[at] = dictionary[indexes[at]]
  else for (; at < count && indexes[at] < size; at++) (values as unknown[])[at] = dictionary[indexes[at]]
  if (at < count) throw new RangeError('A value is not in its dictionary.')
}

export interface PageSlice {
  readonly count: number
  /** How many are not null. */
  readonly present: number
  readonly values: LeafValues
  /** Empty if every value is there. */
  readonly definitionLevels: ArrayLike<number>
}

/** `levels` are the page's definition levels, for a column that may be null. */
export function* slicesOf(
  total: number,
  levels: Uint8Array | undefined,
  read: ReadValues,
  room: ColumnRoom,
): Generator<PageSlice> {
  const reader = levels && new HybridReader(levels, 1)
  for (let left = total; left > 0; left -= SLICE) {
    const count = Math.min(left, SLICE)
    if (!reader || reader.skipsRunOf(1, count)) {
      yield { count, present: count, values: read(count), definitionLevels: NO_LEVELS }
      continue
    }
    const definitionLevels = room.levels(count)
    reader.read(definitionLevels, count)
    let present = 0
    for (let at = 0; at < count; at++) present += definitionLevels[at]
    yield { count, present, values: read(present), definitionLevels }
  }
}
