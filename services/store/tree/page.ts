/**
 * A page is 4 to 16 kB of entries in the order of their keys. An entry is three varints (how many bytes its key shares with the
 * one before, how many follow, and its value's length plus one, or 0 for a deletion), the rest of its key, and its value.
 */
import { ByteReader } from '../../engine/bytes/reader.js'

/** With its checksum, it fills one of lmdb's pages. */
export const PAGE_BYTES = 4060
const DISK_PAGE_BYTES = 4096
const MOST_PAGE_BYTES = PAGE_BYTES + 3 * DISK_PAGE_BYTES
const ENTRIES_WORTH_A_PAGE = 32

/**
 * The room of a page that is full at `room` with so many entries. Logging, storing and deleting a page cost far more than its bytes
 * do, so one with few entries grows.
 */
export function roomFor(needed: number, room: number, entries: number): number {
  if (needed <= room || entries >= ENTRIES_WORTH_A_PAGE) return room
  return Math.min(MOST_PAGE_BYTES, room + Math.ceil((needed - room) / DISK_PAGE_BYTES) * DISK_PAGE_BYTES)
}

/** Where the entry ends that `findInPage` has last found. */
export const lastFound = { end: 0 }

export type Found = 'value' | 'deleted' | 'absent'

/**
 * Leaves the reader at the key's value. Most entries are passed by what they share, without a look at their keys.
 * The search can begin at the end of an entry whose key is before this one, and has its first `shares` bytes.
 */
export function findInPage(page: ByteReader, key: string, from = 0, shares = 0): Found {
  const { bytes } = page
  const { length } = bytes
  let matched = shares
  for (let at = from; at < length; ) {
    let shared = bytes[at]
    let rest = bytes[at + 1]
    let size = bytes[at + 2]
    if ((shared | rest | size) < 0x80) at += 3
    else {
      page.at = at
      shared = page.varint()
      rest = page.varint()
      size = page.varint()
      at = page.at
    }
    const keyEnd = at + rest
    if (shared < matched) break
    if (shared === matched) {
      for (; at < keyEnd && matched < key.length && bytes[at] === key.charCodeAt(matched); at++) matched++
      page.at = keyEnd
      if (at === keyEnd && matched === key.length) {
        lastFound.end = size === 0 ? keyEnd : keyEnd + size - 1
        return size === 0 ? 'deleted' : 'value'
      }
      if (at < keyEnd && (matched === key.length || bytes[at] > key.charCodeAt(matched))) break
    }
    at = size === 0 ? keyEnd : keyEnd + size - 1
  }
  return 'absent'
}

const NO_PAGE = new ByteReader(Buffer.alloc(0))

/** Walks a page's entries. Its value is `page.bytes[valueStart, end)`. */
export class PageCursor {
  page = NO_PAGE
  key: Buffer = Buffer.allocUnsafe(64)
  keyLength = 0
  /** How many bytes its key shares with the one that it stood at before. A merge makes it relative to the key that was last taken. */
  shared = 0
  start = 0
  valueStart = 0
  end = 0
  isDeleted = false

  open(page: ByteReader): void {
    this.page = page
    this.end = 0
  }

  next(): boolean {
    const { page } = this
    const { bytes } = page
    if (this.end >= bytes.length) return false
    page.at = this.end
    this.start = this.end
    let shared = page.varint()
    const length = shared + page.varint()
    const size = page.varint()
    if (length > this.key.length) this.key = Buffer.concat([this.key], 2 * length)
    const { key } = this
    let { at } = page
    // A page's first key is written whole.
    if (this.start === 0)
      for (const most = Math.min(length, this.keyLength); shared < most && key[shared] === bytes[at]; at++) shared++
    for (let to = shared; to < length; ) key[to++] = bytes[at++]
    this.shared = shared
    this.keyLength = length
    this.isDeleted = size === 0
    this.valueStart = at
    this.end = size === 0 ? at : at + size - 1
    return true
  }

  get binaryKey(): string {
    return this.key.toString('latin1', 0, this.keyLength)
  }

  isBefore(other: string): boolean {
    const { key, keyLength } = this
    const length = Math.min(keyLength, other.length)
    for (let at = 0; at < length; at++) if (key[at] !== other.charCodeAt(at)) return key[at] < other.charCodeAt(at)
    return keyLength < other.length
  }

  compare({ key: otherKey, keyLength: otherLength }: PageCursor): number {
    const { key, keyLength } = this
    const length = Math.min(keyLength, otherLength)
    for (let at = 0; at < length; at++) if (key[at] !== otherKey[at]) return key[at] - otherKey[at]
    return keyLength - otherLength
  }
}
