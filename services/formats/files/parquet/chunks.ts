/** Fetches the chunks of some columns, a row group at a time. */
import type { ColumnMetaData, RowGroup } from 'hyparquet'
import { inParallel } from '../../../engine/concurrency/in-parallel.js'
import { isS3Url } from '../../s3/url.js'
import type { InputFile } from '../read/contract.js'
import { readRange, sizeOf } from '../read/ranges.js'
import { type PageCodec, pageCodec } from './codecs.js'
import type { LeafColumn } from './columns.js'
import type { Footer } from './footer.js'
import type { ColumnRoom, ReadRoom } from './room.js'

const RANGES_AT_ONCE = 8
/** Chunks that lie this close are fetched together, as a request costs more than the bytes between them. */
const LONGEST_GAP = 32 * 1024

export interface Chunk {
  readonly metadata: ColumnMetaData
  readonly bytes: Buffer
  readonly codec: PageCodec
  readonly room: ColumnRoom
}

export type ColumnChunks = ReadonlyMap<LeafColumn, Chunk>

export class ChunkFetcher {
  private ahead: Promise<ColumnChunks> | undefined
  private fetched = 0

  constructor(
    private readonly file: InputFile,
    private readonly footer: Footer,
    private readonly leaves: readonly LeafColumn[],
    private readonly groups: readonly number[],
    private readonly room: ReadRoom,
  ) {}

  /** Those of the next of `groups`, good until the next call. From a bucket, the ones after them come meanwhile. */
  async next(): Promise<ColumnChunks> {
    const chunks = await (this.ahead ?? this.fetch(0))
    this.ahead = isS3Url(this.file.path) && this.fetched < this.groups.length ? this.fetch(this.fetched % 2) : undefined
    // Its failure is reported when it is waited for.
    this.ahead?.catch(() => {})
    return chunks
  }

  private async fetch(turn: number): Promise<ColumnChunks> {
    const { file, room } = this
    const { tail, groups } = this.footer
    const group = groups.at(this.groups[this.fetched++])
    const places = this.leaves.map((leaf) => placeOf(group, leaf, sizeOf(file))).sort((a, b) => a.start - b.start)
    const ranges: { start: number; end: number; at: number; places: Place[] }[] = []
    let length = 0
    for (const place of places) {
      const last = ranges.at(-1)
      const range = last && place.start - last.end <= LONGEST_GAP ? last : { ...place, at: length, places: [] }
      if (range !== last) ranges.push(range)
      range.end = Math.max(range.end, place.end)
      range.places.push(place)
      length = range.at + range.end - range.start
    }
    const buffer = room.chunks[turn].take(length)
    const tailStart = sizeOf(file) - tail.length
    const chunks = new Map<LeafColumn, Chunk>()
    await inParallel(ranges, RANGES_AT_ONCE, async ({ start, end, at, places: inside }) => {
      const fetched = buffer.subarray(at, at + end - start)
      // A copy, since values may be changed where they lie.
      if (start >= tailStart) tail.copy(fetched, 0, start - tailStart)
      else await readRange(file, start, end, fetched)
      for (const { leaf, metadata, ...place } of inside) {
        const bytes = fetched.subarray(place.start - start, place.end - start)
        chunks.set(leaf, { metadata, bytes, codec: await pageCodec(metadata.codec), room: room.column(leaf.index) })
      }
    })
    return chunks
  }
}

interface Place {
  readonly leaf: LeafColumn
  readonly metadata: ColumnMetaData
  readonly start: number
  readonly end: number
}

function placeOf(group: RowGroup, leaf: LeafColumn, fileSize: number): Place {
  const { meta_data: metadata, file_path, crypto_metadata } = group.columns[leaf.index]
  if (!metadata || file_path || crypto_metadata)
    throw new Error(`its column ${leaf.name} is ${file_path ? 'in another file' : 'encrypted'}`)
  // Writers put 0 for an offset that does not apply.
  const offsets = [metadata.dictionary_page_offset, metadata.data_page_offset].map(Number).filter((at) => at > 0)
  const start = Math.min(...offsets)
  const end = start + Number(metadata.total_compressed_size)
  if (start <= end && end <= fileSize) return { leaf, metadata, start, end }
  throw new RangeError('A column lies outside the file.')
}
