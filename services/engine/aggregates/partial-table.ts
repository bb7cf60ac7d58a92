import { type Key, taskOfKey } from '../keys/keys.js'
import { sortByKey } from '../keys/radix-sort.js'
import { Stamp } from '../records/order.js'
import type { EntryBuffer } from '../runs/entry-buffer.js'
import type { Aggregation } from './aggregation.js'
import type { Columns } from './columns.js'
import { KeySlots, type LooseKey } from './key-slots.js'
import { Partials } from './partials.js'

/** Sorted slots lie all over memory. So many are asked for together, and the processor then waits for them all at once. */
const FETCHED_TOGETHER = 32

/** Partial results by time and key, in memory. The time is the end of a pane or window. An entry is no object. */
export class PartialTable {
  readonly partials: Partials
  private readonly slots: KeySlots
  private readonly times = new Map<number, number>()
  private readonly order = Object.assign(new Stamp(), { seq: 0 })
  size = 0

  constructor(
    aggregations: readonly Aggregation[],
    private readonly taskCount = 1,
    columns?: Columns,
    keyWidth = 1,
  ) {
    this.slots = new KeySlots(keyWidth)
    this.partials = new Partials(aggregations, columns)
    // A partial result has no place in the order of records, so its lane is free to name its layout.
    this.order.lane = this.partials.columns.number
  }

  get byteEstimate(): number {
    return this.partials.byteEstimate + this.times.size * 64
  }

  /** Valid until the next drain. */
  numberOfTime(time: number): number {
    return this.times.get(time) ?? this.times.set(time, this.times.size).size - 1
  }

  slotOf(timeNumber: number, key: LooseKey | readonly LooseKey[]): number {
    const { slots } = this
    const slot = typeof key === 'object' ? slots.slotOfSeveral(timeNumber, key) : slots.slotOf(timeNumber, key)
    if (slot === this.size) this.size = this.partials.allocate() + 1
    return slot
  }

  /** Writes every entry, by time and key, to the buffer of its key's task. The table is then empty. */
  drain(bufferOf: (task: number) => EntryBuffer, timeOf = (time: number): number => time): void {
    const { slots, partials, size } = this
    const times = [...this.times].sort(([a], [b]) => a - b)
    this.times.clear()
    if (size === 0) return
    const keys = slots.firmKeys()
    const ends = new Int32Array(times.length)
    const sorted = this.byTime(times, ends)
    let start = 0
    for (const [time, number] of times) {
      this.order.time = timeOf(time)
      sortByKey(keys, sorted, start, ends[number])
      this.write(keys, sorted.subarray(start, ends[number]), bufferOf)
      start = ends[number]
    }
    slots.clear()
    partials.clear()
    this.size = 0
  }

  /** A counting sort of the slots. `ends` is told, by a time's number, where its slots end. */
  private byTime(times: readonly (readonly [time: number, number: number])[], ends: Int32Array): Int32Array {
    const { slots, size } = this
    for (let slot = 0; slot < size; slot++) ends[slots.timeNumberOf(slot)]++
    let start = 0
    for (const [, number] of times) {
      const count = ends[number]
      ends[number] = start
      start += count
    }
    const sorted = new Int32Array(size)
    for (let slot = 0; slot < size; slot++) sorted[ends[slots.timeNumberOf(slot)]++] = slot
    return sorted
  }

  private write(keys: readonly Key[], sorted: Int32Array, bufferOf: (task: number) => EntryBuffer): void {
    const { partials, order, taskCount } = this
    for (let at = 0; at < sorted.length; at++) {
      if (at % FETCHED_TOGETHER === 0) partials.fetch(sorted, at, Math.min(at + FETCHED_TOGETHER, sorted.length), keys)
      const key = keys[sorted[at]]
      const buffer = bufferOf(taskOfKey(key, taskCount))
      partials.write(sorted[at], buffer.open(order, key, 0))
      buffer.close()
    }
  }
}
