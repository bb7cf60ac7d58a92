import { Stamp } from '../order.js'
import type { EntryBuffer } from '../runs/entry-buffer.js'
import type { Aggregation } from './agg.js'
import { KeyNumbers, type LooseKey } from './key-numbers.js'
import { Partials } from './partials.js'

const LEAST_PLACES = 64
/** Keys are forgotten when there are this many more than twice the entries of a drain, so that memory stays in proportion. */
const SPARE_KEYS = 4096

/**
 * Partial results by time and key, in memory. The time is the end of a pane or window. Times and keys are numbered, and a
 * hash table of typed arrays leads from the two numbers to a slot, so an entry is no object and no entry of a Map.
 */
export class PartialTable {
  readonly partials: Partials
  private keys: KeyNumbers
  private readonly times = new Map<number, number>()
  /** For each slot, the numbers of its time and key. */
  private owners = new Int32Array(LEAST_PLACES)
  /** Open addressing. Each place holds a slot plus one, and at most half are taken. */
  private places = new Int32Array(LEAST_PLACES)
  private count = 0
  private readonly order = Object.assign(new Stamp(), { seq: 0 })

  constructor(
    aggregations: readonly Aggregation[],
    private readonly taskCount = 1,
  ) {
    this.partials = new Partials(aggregations)
    this.keys = new KeyNumbers(taskCount)
  }

  get byteEstimate(): number {
    return this.partials.byteEstimate + this.times.size * 64
  }

  /** Valid until the next drain. */
  numberOfTime(time: number): number {
    return this.times.get(time) ?? this.times.set(time, this.times.size).size - 1
  }

  slotOf(timeNumber: number, key: LooseKey): number {
    const keyNumber = this.keys.numberOf(key)
    const place = this.placeOf(timeNumber, keyNumber)
    return this.places[place] > 0 ? this.places[place] - 1 : this.add(place, timeNumber, keyNumber)
  }

  private placeOf(timeNumber: number, keyNumber: number): number {
    const { places, owners } = this
    const mask = places.length - 1
    const hash = Math.imul(keyNumber + Math.imul(timeNumber, 0x85ebca6b), 0x9e3779b1)
    for (let place = (hash ^ (hash >>> 15)) & mask; ; place = (place + 1) & mask) {
      const slot = places[place] - 1
      if (slot < 0 || (owners[2 * slot] === timeNumber && owners[2 * slot + 1] === keyNumber)) return place
    }
  }

  private add(place: number, timeNumber: number, keyNumber: number): number {
    const slot = this.partials.allocate()
    this.places[place] = ++this.count
    this.owners[2 * slot] = timeNumber
    this.owners[2 * slot + 1] = keyNumber
    if (2 * this.count === this.places.length) this.grow()
    return slot
  }

  private grow(): void {
    const owners = new Int32Array(2 * this.owners.length)
    owners.set(this.owners)
    this.owners = owners
    this.places = new Int32Array(owners.length)
    for (let slot = 0; slot < this.count; slot++)
      this.places[this.placeOf(owners[2 * slot], owners[2 * slot + 1])] = slot + 1
  }

  /** Writes every entry, by time and key, to the buffer of its key's task. The table is then empty. */
  drain(bufferOf: (task: number) => EntryBuffer, timeOf = (time: number): number => time): void {
    const { owners, order, partials, count } = this
    const times = [...this.times.keys()]
    this.times.clear()
    if (count === 0) return
    const { keys, tasks } = this.keys
    const timeRanks = new Int32Array(times.length)
    for (const [rank, number] of [...times.keys()].sort((a, b) => times[a] - times[b]).entries())
      timeRanks[number] = rank
    const byKey = this.sortedBy(undefined, 1, this.keys.ranks())
    const written = times.map(timeOf)
    for (const slot of this.sortedBy(byKey, 0, timeRanks)) {
      const keyNumber = owners[2 * slot + 1]
      const buffer = bufferOf(tasks[keyNumber])
      order.time = written[owners[2 * slot]]
      partials.write(slot, buffer.open(order, keys[keyNumber], 0))
      buffer.close()
    }
    if (keys.length > 2 * count + SPARE_KEYS) this.keys = new KeyNumbers(this.taskCount)
    if (this.places.length > 16 * count + LEAST_PLACES) this.owners = new Int32Array(LEAST_PLACES)
    this.places = new Int32Array(this.owners.length)
    this.count = 0
    partials.clear()
  }

  /** A stable counting sort of slots, by the rank of their time (column 0) or key (1). */
  private sortedBy(slots: Int32Array | undefined, column: number, ranks: Int32Array): Int32Array {
    const { owners, count } = this
    const starts = new Int32Array(ranks.length + 1)
    for (let slot = 0; slot < count; slot++) starts[ranks[owners[2 * slot + column]] + 1]++
    for (let rank = 1; rank < starts.length; rank++) starts[rank] += starts[rank - 1]
    const sorted = new Int32Array(count)
    for (let index = 0; index < count; index++) {
      const slot = slots === undefined ? index : slots[index]
      sorted[starts[ranks[owners[2 * slot + column]]]++] = slot
    }
    return sorted
  }
}
