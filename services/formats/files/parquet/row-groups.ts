/**
 * The row groups of a footer, which stay bytes until one is asked for. As objects they take ten times the room on every thread,
 * so memory would grow with the file.
 */
import type { FileMetaData, RowGroup } from 'hyparquet'
import { parquetMetadata } from 'hyparquet/src/metadata.js'
import { deserializeTCompactProtocol as readStruct, readVarInt, readZigZag } from 'hyparquet/src/thrift.js'
import type { DataReader } from 'hyparquet/src/types.js'

/** Of Thrift's compact protocol. */
const [I32, I64, BINARY, LIST, STRUCT] = [5, 6, 8, 9, 12]
const ROW_GROUPS_FIELD = 4
/** The footer's length, and `PAR1`. */
const TRAILER_BYTES = 8

const asCount = <Count>(count: Count): Count => count
const PARSING = {
  geoparquet: false,
  parsers: {
    timestampFromMilliseconds: asCount,
    timestampFromMicroseconds: asCount,
    timestampFromNanoseconds: asCount,
    dateFromDays: asCount,
  },
}

export class RowGroups {
  /** By group, and then the number of all rows. */
  readonly rowsBefore = [0]
  /** By group, before compression. */
  readonly sizes: number[] = []
  /** Where each group starts in the footer, and then where the last ends. */
  private readonly offsets: number[]
  private readonly listStart: number

  /** `footer` ends where the file does. */
  constructor(private readonly footer: Buffer) {
    const reader = { view: new DataView(footer.buffer, footer.byteOffset, footer.length), offset: 0 }
    passToField(reader, ROW_GROUPS_FIELD)
    this.listStart = reader.offset
    const count = readListLength(reader)
    this.offsets = [reader.offset]
    for (let at = 0; at < count; at++) {
      const { field_2: size, field_3: rows } = readStruct(reader)
      if (!(rows >= 0)) throw new RangeError('A row group has no number of rows.')
      this.sizes.push(Number(size))
      this.rowsBefore.push(this.rowsBefore[at] + Number(rows))
      this.offsets.push(reader.offset)
    }
  }

  get count(): number {
    return this.sizes.length
  }

  rowsIn(group: number): number {
    return this.rowsBefore[group + 1] - this.rowsBefore[group]
  }

  at(group: number): RowGroup {
    return this.parseWith(group, 1).row_groups[0]
  }

  /** All that the footer says besides. */
  metadata(): FileMetaData {
    return this.parseWith(0, 0)
  }

  /** The library reads only whole footers, so it is given one without the other groups. */
  private parseWith(first: number, count: 0 | 1): FileMetaData {
    const { footer, offsets } = this
    const bytes = Buffer.concat([
      footer.subarray(0, this.listStart),
      Uint8Array.of((count << 4) | STRUCT),
      footer.subarray(offsets[first], offsets[first + count]),
      footer.subarray(offsets[this.count]),
    ])
    bytes.writeUInt32LE(bytes.length - TRAILER_BYTES, bytes.length - TRAILER_BYTES)
    return parquetMetadata(bytes, PARSING)
  }
}

function passToField(reader: DataReader, wanted: number): void {
  for (let field = 0; ; ) {
    const header = reader.view.getUint8(reader.offset++)
    field = header >> 4 ? field + (header >> 4) : readZigZag(reader)
    const type = header & 15
    if (field === wanted && type === LIST) return
    if (type === LIST) for (let left = readListLength(reader); left > 0; left--) readStruct(reader)
    else if (type === STRUCT) readStruct(reader)
    else if (type === I32 || type === I64) readVarInt(reader)
    else if (type === BINARY) reader.offset = (readVarInt(reader) >>> 0) + reader.offset
    else throw new RangeError('Its footer has no row groups.')
  }
}

function readListLength(reader: DataReader): number {
  const length = reader.view.getUint8(reader.offset++) >> 4
  return length === 15 ? readVarInt(reader) >>> 0 : length
}
