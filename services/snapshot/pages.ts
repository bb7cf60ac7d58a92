/** A sorted part of a collection by key, as pages of the store's own layout, though larger. */
import { ByteReader } from '../engine/bytes/reader.js'
import { ByteWriter } from '../engine/bytes/writer.js'
import type { Extent, Spill } from '../store/spill.js'
import { PageCursor } from '../store/tree/page.js'
import type { SortedPart } from './snapshot.js'

export const PART_CHUNK_BYTES = 64 * 1024

export class PartWriter {
  entries = 0
  private readonly chunks: Extent[] = []
  private readonly page = new ByteWriter(256)
  private previous: Buffer = Buffer.allocUnsafe(64)
  private previousLength = 0

  constructor(
    private readonly spill: Spill,
    private readonly chunkBytes = PART_CHUNK_BYTES,
  ) {}

  /** The cursor's key, with its own value or another. */
  add({ key, keyLength, page: from, valueStart, end: valueEnd }: PageCursor, value?: Buffer): void {
    if (keyLength > this.previous.length) this.previous = Buffer.concat([this.previous], 2 * keyLength)
    const { page, previous } = this
    let shared = 0
    for (const most = Math.min(keyLength, this.previousLength); shared < most && key[shared] === previous[shared]; )
      shared++
    page.varint(shared)
    page.varint(keyLength - shared)
    page.varint((value?.length ?? valueEnd - valueStart) + 1)
    page.append(key, shared, keyLength)
    if (value) page.append(value)
    else page.append(from.bytes, valueStart, valueEnd)
    for (let at = shared; at < keyLength; at++) previous[at] = key[at]
    this.previousLength = keyLength
    this.entries++
    if (page.length >= this.chunkBytes) this.endPage()
  }

  seal(): SortedPart {
    if (this.page.length > 0) this.endPage()
    return this.chunks
  }

  private endPage(): void {
    this.chunks.push(this.spill.put(this.page.bytes.subarray(0, this.page.length)))
    this.page.length = 0
    this.previousLength = 0
  }
}

export class PartCursor extends PageCursor {
  private chunk = 0

  /** `onChunk` is told each one's size as it is opened. */
  constructor(
    private readonly part: SortedPart,
    private readonly spill: Spill,
    private readonly onChunk?: (bytes: number) => void,
  ) {
    super()
  }

  advance(): boolean {
    if (this.next()) return true
    if (this.chunk === this.part.length) return false
    this.open(new ByteReader(this.spill.get(this.part[this.chunk++])))
    this.onChunk?.(this.page.bytes.length)
    return this.next()
  }
}
