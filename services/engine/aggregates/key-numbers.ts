import { type Key, keyOfValue, taskOfKey } from '../keys.js'
import { sortedIndexes } from '../sort-keys.js'
import { ShortKeys } from './short-keys.js'

/** A key, or a number that is made one only when it is first met. */
export type LooseKey = Key | number | bigint

/** Gives keys numbers. Keys recur from one window to the next, so each is sorted and given its task once, not once a window. */
export class KeyNumbers {
  readonly keys: Key[] = []
  readonly tasks: number[] = []
  private readonly short = new ShortKeys()
  private readonly others = new Map<LooseKey, number>()
  private ranked = new Int32Array(0)

  constructor(private readonly taskCount: number) {}

  numberOf(loose: LooseKey): number {
    const next = this.keys.length
    const short = typeof loose === 'string' ? this.short.numberOf(loose, next) : -1
    const number = short >= 0 ? short : (this.others.get(loose) ?? next)
    if (number === next) this.add(loose, short < 0)
    return number
  }

  private add(loose: LooseKey, isOther: boolean): void {
    const key = typeof loose === 'string' ? loose : keyOfValue(loose)
    if (isOther) this.others.set(loose, this.keys.length)
    this.tasks.push(taskOfKey(key, this.taskCount))
    this.keys.push(key)
  }

  /** For each number, its key's place among all the keys. */
  ranks(): Int32Array {
    if (this.ranked.length < this.keys.length) {
      const sorted = sortedIndexes(this.keys)
      this.ranked = new Int32Array(sorted.length)
      for (let rank = 0; rank < sorted.length; rank++) this.ranked[sorted[rank]] = rank
    }
    return this.ranked
  }
}
