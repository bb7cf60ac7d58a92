/**
 * A run is a sorted list of entries that is written once, in segments. A segment is up to 64 pages and an index, which has a key
 * that divides each page from the one before, and the hashes of all its keys. Each is a block of the store.
 */
import { ByteReader } from '../../engine/bytes/reader.js'
import type { BlockTable } from '../../engine/state/store.js'
import { decodeValue, encodeValue } from '../../engine/values/codec.js'
import { firstNotBefore, type Range } from './binary.js'
import { Filter } from './filter.js'
import { type Found, findInPage, lastFound } from './page.js'

/** What the tree's manifest holds of a run. */
export interface StoredRun {
  readonly id: number
  /** Its segments are numbered from `first` up to `end`. */
  first: number
  end: number
  /** A merge has taken its keys before this one. */
  from: string
  bytes: number
  /** As written. */
  entries: number
  /** About how many bytes of older runs its deletions free. */
  freed: number
  /** Every key of older runs in these is deleted. */
  cleared: readonly Range[]
}

export interface Segment {
  readonly dividers: readonly string[]
  readonly bytes: number
}

export type PageRead = 'get' | 'peek' | 'fetch'

type Index = [dividers: readonly string[], bytes: number, hashes: Buffer]

/** Filling the filter costs about as much as one search for so many entries. A run that is seldom asked in vain needs none. */
const ENTRIES_FOR_A_SEARCH = 500

export class Run {
  /** The page that was last read, which `find` leaves at a value. Keys often come in order. */
  page = new ByteReader(Buffer.alloc(0))
  /** About how many of its bytes are of keys that no older run has. It is 0 where that is not known. */
  newBytes = 0
  /** A key that a seek has found to be past all of its own. Ids rise, so most new ones are, in most runs. */
  pastEnd: string | undefined
  private pageSegment = -1
  private pageNumber = -1
  /** The entry that was last found in that page, and the key at which the next page begins. Empty if no search can go on from there. */
  private foundKey = ''
  private foundEnd = 0
  private pageUntil = ''
  private readonly segments: (Segment | undefined)[] = []
  private filter: Filter | undefined
  private vainSearches = 0

  constructor(
    readonly record: StoredRun,
    private readonly blocks: BlockTable,
    /** For a run that is still being written: the most entries that it can come to have. */
    private readonly mostEntries = 0,
  ) {}

  get weight(): number {
    return this.record.bytes + this.record.freed
  }

  get isEmpty(): boolean {
    return this.record.first === this.record.end
  }

  /** 1 if it surely has no key of this hash, and otherwise 0. */
  lacks(hash: number): number {
    return this.filter === undefined ? 0 : this.filter.lacks(hash)
  }

  find(key: string): Found {
    if (key < this.record.from || this.isEmpty) return 'absent'
    const found = key > this.foundKey && key < this.pageUntil ? this.findOnwards(key) : this.findAnywhere(key)
    if (found !== 'absent') {
      this.foundKey = key
      this.foundEnd = lastFound.end
    } else if (
      this.filter === undefined &&
      ++this.vainSearches * ENTRIES_FOR_A_SEARCH > Math.max(this.record.entries, this.mostEntries)
    )
      this.fillFilter()
    return found
  }

  private findOnwards(key: string): Found {
    const { foundKey } = this
    let shares = 0
    while (key.charCodeAt(shares) === foundKey.charCodeAt(shares)) shares++
    return findInPage(this.page, key, this.foundEnd, shares)
  }

  private findAnywhere(key: string): Found {
    const segment = this.segmentOf(key)
    const number = this.pageOf(segment, key)
    const found = findInPage(this.read(segment, number, 'fetch'), key)
    this.pageUntil = found === 'absent' ? '' : (this.segment(segment).dividers[number + 1] ?? '')
    return found
  }

  segmentOf(key: string): number {
    let low = this.record.first
    for (let high = this.record.end - 1; low < high; ) {
      const middle = (low + high + 1) >>> 1
      if (this.segment(middle).dividers[0] <= key) low = middle
      else high = middle - 1
    }
    return low
  }

  pageOf(segment: number, key: string): number {
    const { dividers } = this.segment(segment)
    const at = firstNotBefore(dividers, key)
    return dividers[at] === key ? at : Math.max(0, at - 1)
  }

  segment(number: number): Segment {
    if (this.segments[number] === undefined) this.readIndex(number)
    return this.segments[number] as Segment
  }

  read(segment: number, number: number, how: PageRead): ByteReader {
    if (segment !== this.pageSegment || number !== this.pageNumber) {
      this.page = new ByteReader(this.blocks[how](`${this.record.id}.${segment}.${number}`))
      this.pageUntil = ''
      this.pageSegment = segment
      this.pageNumber = number
    }
    return this.page
  }

  append(pages: readonly Buffer[], dividers: readonly string[], hashes: Buffer): void {
    const { record } = this
    const number = record.end++
    this.pastEnd = undefined
    const bytes = pages.reduce((sum, page) => sum + page.length, 0)
    for (const [at, page] of pages.entries()) this.blocks.add(`${record.id}.${number}.${at}`, page)
    this.blocks.add(`${record.id}.${number}`, encodeValue([dividers, bytes, hashes] satisfies Index))
    record.bytes += bytes
    record.entries += hashes.length / 4
    this.segments[number] = { dividers, bytes }
    this.noteHashes(hashes)
  }

  /** Deletes the segments before this one. */
  dropBefore(end: number): void {
    const { record } = this
    for (; record.first < end; record.first++) {
      const { dividers, bytes } = this.segment(record.first)
      for (const at of dividers.keys()) this.blocks.delete(`${record.id}.${record.first}.${at}`)
      this.blocks.delete(`${record.id}.${record.first}`)
      this.segments[record.first] = undefined
      record.bytes -= bytes
    }
  }

  private readIndex(number: number): Buffer {
    const [dividers, bytes, hashes] = decodeValue(this.blocks.peek(`${this.record.id}.${number}`)) as Index
    this.segments[number] ??= { dividers, bytes }
    return hashes
  }

  private fillFilter(): void {
    const { entries, first, end } = this.record
    this.filter = new Filter(Math.max(entries, this.mostEntries))
    for (let number = first; number < end; number++) this.noteHashes(this.readIndex(number))
  }

  private noteHashes(hashes: Buffer): void {
    const { filter } = this
    if (filter !== undefined) for (let at = 0; at < hashes.length; at += 4) filter.add(hashes.readInt32LE(at))
  }
}
