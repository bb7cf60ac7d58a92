import { type Key, keyOfValue } from '../keys.js'
import { Stamp } from '../order.js'
import type { EntryBuffer } from '../runs/entry-buffer.js'
import { sortedIndexes } from '../sort-keys.js'
import type { Aggregation } from './agg.js'
import { Partials } from './partials.js'

/** A key, or a number that is made one only when it is written out. */
export type LooseKey = Key | number | bigint

/** Partial results by time and key, in memory. The time is the end of a pane or window. */
export class PartialTable {
  readonly partials: Partials
  private readonly byTime = new Map<number, Map<LooseKey, number>>()
  private readonly order = Object.assign(new Stamp(), { seq: 0 })

  constructor(aggregations: readonly Aggregation[]) {
    this.partials = new Partials(aggregations)
  }

  get byteEstimate(): number {
    return this.partials.byteEstimate + this.byTime.size * 256
  }

  slotsAt(time: number): Map<LooseKey, number> {
    let slots = this.byTime.get(time)
    if (slots === undefined) {
      slots = new Map()
      this.byTime.set(time, slots)
    }
    return slots
  }

  slotIn(slots: Map<LooseKey, number>, key: LooseKey): number {
    let slot = slots.get(key)
    if (slot === undefined) {
      slot = this.partials.allocate()
      slots.set(key, slot)
    }
    return slot
  }

  /** Writes every entry, by time and key, to the buffer that `bufferFor` picks. The table is then empty. */
  drain(bufferFor: (key: Key) => EntryBuffer, timeOf = (time: number): number => time): void {
    for (const time of Float64Array.from(this.byTime.keys()).sort()) {
      const byKey = this.byTime.get(time) as Map<LooseKey, number>
      const keys = [...byKey.keys()].map((loose) => (typeof loose === 'string' ? loose : keyOfValue(loose)))
      const slots = [...byKey.values()]
      this.order.time = timeOf(time)
      for (const index of sortedIndexes(keys)) {
        const buffer = bufferFor(keys[index])
        this.partials.write(slots[index], buffer.open(this.order, keys[index], 0))
        buffer.close()
      }
    }
    this.byTime.clear()
    this.partials.clear()
  }
}
