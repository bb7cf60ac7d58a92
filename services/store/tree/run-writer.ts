import { ByteWriter } from '../../engine/bytes/writer.js'
import { hashOfBytes } from './binary.js'
import { PAGE_BYTES } from './page.js'
import type { Run } from './run.js'

const SEGMENT_PAGES = 64
const SEGMENT_BYTES = SEGMENT_PAGES * PAGE_BYTES
const LONGEST_HEAD = 9

/** Appends entries, in the order of their keys, to a run. */
export class RunWriter {
  private readonly page = new ByteWriter(256)
  private readonly hashes = new ByteWriter(64)
  private pages: Buffer[] = []
  private dividers: string[] = []
  private bytes = 0
  private previous: Buffer = Buffer.allocUnsafe(64)
  private previousLength = 0

  constructor(private readonly run: Run) {}

  /** With `start` below zero it is a deletion. */
  add(key: Buffer, length: number, value: Buffer, start: number, end: number): void {
    if (length > this.previous.length) this.previous = Buffer.concat([this.previous], 2 * length)
    const { previous, page, hashes } = this
    let shared = 0
    for (const most = Math.min(length, this.previousLength); shared < most && key[shared] === previous[shared]; )
      shared++
    const size = start < 0 ? 0 : end - start
    if (page.length > 0 && page.length + LONGEST_HEAD + length - shared + size > PAGE_BYTES) this.endPage()
    if (page.length === 0) this.dividers.push(key.toString('latin1', 0, Math.min(length, shared + 1)))
    const skipped = page.length === 0 ? 0 : shared
    page.varint(skipped)
    page.varint(length - skipped)
    page.varint(start < 0 ? 0 : size + 1)
    page.append(key, skipped, length)
    if (start >= 0) page.append(value, start, end)
    for (let at = shared; at < length; at++) previous[at] = key[at]
    this.previousLength = length
    hashes.reserve(4)
    hashes.view.setInt32(hashes.length, hashOfBytes(key, length), true)
    hashes.length += 4
  }

  /** Stores all that has been added. More may follow. */
  seal(): void {
    if (this.page.length > 0) this.endPage()
    if (this.pages.length > 0) this.endSegment()
  }

  private endPage(): void {
    this.bytes += this.page.length
    if (this.pages.push(this.page.take()) === SEGMENT_PAGES || this.bytes >= SEGMENT_BYTES) this.endSegment()
  }

  private endSegment(): void {
    this.run.append(this.pages, this.dividers, this.hashes.take())
    this.pages = []
    this.dividers = []
    this.bytes = 0
  }
}
