import { type Key, keyOfValue, taskOfKey } from '../keys.js'

/** A key, or a number that is made one only when it is first met. */
export type LooseKey = Key | number | bigint

/** Gives keys numbers. Keys recur from one window to the next, so each is sorted and given its task once, not once a window. */
export class KeyNumbers {
  readonly keys: Key[] = []
  readonly tasks: number[] = []
  private readonly numbers = new Map<LooseKey, number>()
  private readonly sorted: number[] = []

  constructor(private readonly taskCount: number) {}

  numberOf(loose: LooseKey): number {
    return this.numbers.get(loose) ?? this.add(loose)
  }

  private add(loose: LooseKey): number {
    const key = typeof loose === 'string' ? loose : keyOfValue(loose)
    this.numbers.set(loose, this.keys.length)
    this.tasks.push(taskOfKey(key, this.taskCount))
    return this.keys.push(key) - 1
  }

  /** For each number, its key's place among all the keys. */
  ranks(): Int32Array {
    const { keys, sorted } = this
    if (sorted.length < keys.length) {
      while (sorted.length < keys.length) sorted.push(sorted.length)
      // The sort finds the run that is in order already.
      sorted.sort((a, b) => (keys[a] < keys[b] ? -1 : 1))
    }
    const ranks = new Int32Array(keys.length)
    for (let rank = 0; rank < sorted.length; rank++) ranks[sorted[rank]] = rank
    return ranks
  }
}
