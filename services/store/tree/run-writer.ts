import { WordCopier } from '../../engine/bytes/copy.js'
import { ByteWriter } from '../../engine/bytes/writer.js'
import { hashOfBytes } from './binary.js'
import { PAGE_BYTES, roomFor } from './page.js'
import type { Run } from './run.js'

const SEGMENT_PAGES = 64
const SEGMENT_BYTES = SEGMENT_PAGES * PAGE_BYTES
const LONGEST_HEAD = 9

const NO_PAGES = new ByteWriter(0)
/** Writers take turns, and each would otherwise grow a buffer of its own at every checkpoint. */
const spare: { pages: ByteWriter | undefined } = { pages: undefined }

/** Appends entries, in the order of their keys, to a run. */
export class RunWriter {
  /** The pages of the segment that is being written, one after another. */
  private pages = NO_PAGES
  private readonly hashes = new ByteWriter(64)
  private readonly values = new WordCopier()
  private starts: number[] = []
  private dividers: string[] = []
  private pageStart = 0
  private pageRoom = PAGE_BYTES
  private pageEntries = 0
  private previous: Buffer = Buffer.allocUnsafe(64)
  private previousLength = 0

  constructor(private readonly run: Run) {}

  /** With `start` below zero it is a deletion. */
  add(key: Buffer, length: number, value: Buffer, start: number, end: number): void {
    if (length > this.previous.length) this.previous = Buffer.concat([this.previous], 2 * length)
    if (this.pages === NO_PAGES) this.takePages()
    const { previous, pages, hashes } = this
    let shared = 0
    for (const most = Math.min(length, this.previousLength); shared < most && key[shared] === previous[shared]; )
      shared++
    const size = start < 0 ? 0 : end - start
    const needed = pages.length - this.pageStart + LONGEST_HEAD + length - shared + size
    this.pageRoom = roomFor(needed, this.pageRoom, this.pageEntries)
    const opensPage = pages.length === 0 || needed > this.pageRoom
    if (opensPage) this.openPage(key.toString('latin1', 0, Math.min(length, shared + 1)))
    const skipped = opensPage ? 0 : shared
    const mark = start < 0 ? 0 : size + 1
    pages.reserve(LONGEST_HEAD + length + size)
    if ((length | mark) < 0x80) {
      pages.view.setInt32(pages.length, skipped | ((length - skipped) << 8) | (mark << 16), true)
      pages.length += 3
    } else {
      pages.varint(skipped)
      pages.varint(length - skipped)
      pages.varint(mark)
    }
    const { bytes } = pages
    let to = pages.length
    for (let at = skipped; at < length; at++) bytes[to++] = previous[at] = key[at]
    pages.length = this.values.copy(value, start, start + size, bytes, pages.view, to)
    this.previousLength = length
    this.pageEntries++
    hashes.reserve(4)
    hashes.view.setInt32(hashes.length, hashOfBytes(key, length), true)
    hashes.length += 4
  }

  /** Stores all that has been added. More may follow. */
  seal(): void {
    if (this.pages === NO_PAGES) return
    this.storeSegment()
    if (this.pages.bytes.length <= 4 * SEGMENT_BYTES) spare.pages = this.pages
    this.pages = NO_PAGES
  }

  private takePages(): void {
    this.pages = spare.pages ?? new ByteWriter(PAGE_BYTES)
    spare.pages = undefined
  }

  private storeSegment(): void {
    // One buffer for all of them, as the garbage collector pays for each.
    const bytes = this.pages.take()
    const pages = this.starts.map((start, at, starts) => bytes.subarray(start, starts[at + 1]))
    this.run.append(pages, this.dividers, this.hashes.take())
    this.starts = []
    this.dividers = []
  }

  private openPage(divider: string): void {
    if (this.starts.length === SEGMENT_PAGES || this.pages.length >= SEGMENT_BYTES) this.storeSegment()
    this.pageStart = this.pages.length
    this.pageRoom = PAGE_BYTES
    this.pageEntries = 0
    this.starts.push(this.pageStart)
    this.dividers.push(divider)
  }
}
