/**
 * The fast path of `countDistinct` in a sender. Finding an id's place among its key's would wait for memory several times. So ids
 * are only noted as they come, and each key's are brought together and sorted once, when they are sent.
 */
import { doubled } from '../bytes/arrays.js'
import { insert } from './distinct.js'

const RECENT_PLACES = 2 ** 14
const LEAST_ROOM = 64
/** Up to so many, inserting one by one costs less than a native sort. */
const FEW = 24
/** In the log, and again once it is grouped. */
const BYTES_HELD = 12
/** At most, as the gaps between thousands of them. */
const BYTES_WRITTEN = 4

/** An id's owner is a slot and a column. Each slot has one owner more than it has columns, which counts the ids of them all. */
export class IdLog {
  /** In each place, an owner plus one and an id. An id mostly comes again soon, and is then not noted twice. */
  private readonly recent = new Int32Array(2 * RECENT_PLACES)
  /** An owner and an id for each of `size`. */
  private log = new Int32Array(LEAST_ROOM)
  private size = 0
  /** By owner, how many ids it has. Once they are grouped, where they end. */
  private counts = new Int32Array(LEAST_ROOM)
  private owners = 0
  private grouped: Int32Array | undefined
  private mostOfASlot = 0

  constructor(private readonly columns: number) {}

  get byteEstimate(): number {
    return this.size * BYTES_HELD + this.owners * 4
  }

  /** The most that one slot's ids take when they are written, in bytes, roughly. */
  get largestSlot(): number {
    return this.mostOfASlot * BYTES_WRITTEN
  }

  /** False for any value but a positive 32-bit integer. The caller then keeps it. */
  takes(slot: number, column: number, value: unknown): boolean {
    if (typeof value !== 'number' || (value | 0) !== value || value <= 0) return false
    const { recent, columns } = this
    const first = slot * (columns + 1)
    const owner = first + column
    // Neighbouring ids have neighbouring places, so those of one owner do not push one another out.
    const at = 2 * ((value + (Math.imul(owner, 0x9e3779b1) >> 18)) & (RECENT_PLACES - 1))
    if (recent[at] === owner + 1 && recent[at + 1] === value) return true
    recent[at] = owner + 1
    recent[at + 1] = value
    this.note(owner, first + columns, value)
    return true
  }

  private note(owner: number, total: number, id: number): void {
    if (total >= this.counts.length) this.counts = doubled(this.counts, total + 1)
    if (2 * this.size === this.log.length) this.log = doubled(this.log)
    const { log, counts } = this
    log[2 * this.size] = owner
    log[2 * this.size++ + 1] = id
    counts[owner]++
    this.mostOfASlot = Math.max(this.mostOfASlot, ++counts[total])
    this.owners = Math.max(this.owners, total + 1)
  }

  /** In order and each once, or undefined if there are none. No more may be noted until `clear`. */
  idsOf(slot: number, column: number): number[] | undefined {
    const owner = slot * (this.columns + 1) + column
    if (owner >= this.owners) return undefined
    this.grouped ??= this.group()
    const start = owner === 0 ? 0 : this.counts[owner - 1]
    const end = this.counts[owner]
    return start === end ? undefined : distinctInOrder(this.grouped, start, end)
  }

  /** A counting sort by owner. */
  private group(): Int32Array {
    const { log, counts, size } = this
    this.turnCountsIntoStarts()
    const grouped = new Int32Array(size)
    for (let at = 0; at < size; at++) grouped[counts[log[2 * at]]++] = log[2 * at + 1]
    return grouped
  }

  private turnCountsIntoStarts(): void {
    const { counts, columns, owners } = this
    for (let owner = 0, start = 0; owner < owners; counts[owner++] = start) {
      for (const total = owner + columns; owner < total; owner++) {
        const count = counts[owner]
        counts[owner] = start
        start += count
      }
    }
  }

  clear(): void {
    if (this.size === 0) return
    this.recent.fill(0)
    if (this.log.length > 16 * this.size + LEAST_ROOM) this.log = new Int32Array(LEAST_ROOM)
    if (this.counts.length > 16 * this.owners + LEAST_ROOM) this.counts = new Int32Array(LEAST_ROOM)
    else this.counts.fill(0, 0, this.owners)
    this.size = this.owners = this.mostOfASlot = 0
    this.grouped = undefined
  }
}

function distinctInOrder(ids: Int32Array, start: number, end: number): number[] {
  if (end - start > FEW) ids.subarray(start, end).sort()
  const distinct: number[] = []
  for (let at = start; at < end; at++) insert(distinct, ids[at])
  return distinct
}
