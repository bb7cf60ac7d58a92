import { FETCHED_TOGETHER } from '../bytes/arrays.js'
import { type Key, taskOfKey } from '../keys/keys.js'
import { keySorter } from '../keys/radix-sort.js'
import { Stamp } from '../records/order.js'
import type { EntryBuffer } from '../runs/entry-buffer.js'
import type { Aggregation } from './aggregation.js'
import type { Columns } from './columns.js'
import { KeySlots, type LooseKey } from './key-slots.js'
import { Partials } from './partials.js'

/**
 * With so many entries, each look-up is a wait for memory. If this share of them finds a new key, it is cheaper to give every
 * row a slot, and to merge those that the sort brings together.
 */
const MANY_ENTRIES = 16_384
const MOSTLY_NEW = 0.7

/** Partial results by time and key, in memory. The time is the end of a pane or window. An entry is no object. */
export class PartialTable {
  readonly partials: Partials
  private readonly slots: KeySlots
  private readonly times = new Map<number, number>()
  private readonly order = Object.assign(new Stamp(), { seq: 0 })
  private looksUp = true
  /** Since the last drain. */
  private asked = 0
  size = 0

  constructor(
    aggregations: readonly Aggregation[],
    private readonly taskCount = 1,
    columns?: Columns,
    keyWidth = 1,
  ) {
    this.slots = new KeySlots(keyWidth)
    this.partials = new Partials(aggregations, columns, true)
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
    this.asked++
    let slot: number
    if (!this.looksUp) slot = slots.append(timeNumber, key)
    else slot = typeof key === 'object' ? slots.slotOfSeveral(timeNumber, key) : slots.slotOf(timeNumber, key)
    if (slot === this.size) this.size = this.partials.allocate() + 1
    return slot
  }

  /** Writes every entry, by time and key, to the buffer of its key's task. The table is then empty. */
  drain(bufferOf: (task: number) => EntryBuffer, timeOf = (time: number): number => time): void {
    const { slots, partials, size } = this
    const times = [...this.times].sort(([a], [b]) => a - b)
    this.times.clear()
    if (size === 0) return
    const ends = new Int32Array(times.length)
    const sorted = this.byTime(times, ends)
    const keys: Key[] = []
    const tasks = new Int32Array(size)
    keySorter.begin()
    // A key that has just been made is in the processor's cache, and its values are still known.
    for (let slot = 0; slot < size; slot++) {
      const key = slots.firmKey(slot)
      keys.push(key)
      keySorter.add(key)
      tasks[slot] = taskOfKey(key, this.taskCount)
    }
    const bufferOfSlot = (slot: number): EntryBuffer => bufferOf(tasks[slot])
    let start = 0
    let entries = 0
    for (const [time, number] of times) {
      this.order.time = timeOf(time)
      keySorter.sort(sorted, start, ends[number])
      entries += this.write(keys, sorted, start, ends[number], bufferOfSlot)
      start = ends[number]
    }
    keySorter.end()
    this.looksUp = entries < MANY_ENTRIES || entries < MOSTLY_NEW * this.asked || !partials.hasOnlyCells
    this.asked = 0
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

  /** Writes the slots of `sorted[start, end)`, and gives how many entries they made. */
  private write(
    keys: readonly Key[],
    sorted: Int32Array,
    start: number,
    end: number,
    bufferOf: (slot: number) => EntryBuffer,
  ): number {
    const { partials, order } = this
    const { tied } = keySorter
    let entries = 0
    for (let at = start, fetched = start; at < end; entries++) {
      if (at >= fetched) {
        fetched = Math.min(at + FETCHED_TOGETHER, end)
        partials.fetch(sorted, at, fetched, keys)
      }
      const slot = sorted[at++]
      for (; at < end && tied[at] === 1; at++) partials.absorbSlot(slot, partials, sorted[at])
      const buffer = bufferOf(slot)
      partials.write(slot, buffer.open(order, keys[slot], 0))
      buffer.close()
    }
    return entries
  }
}
