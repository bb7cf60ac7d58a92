/**
 * `countDistinct`. Most of what is counted are ids, so while every value is a whole number the state is those numbers in order, which
 * merge and store with no text and no hashing. Any other state is a Set of the values' keys.
 */
import { isNumberKey, type Key, keyOfValue, valueOfKey } from '../keys/keys.js'
import { sortableNumber } from '../keys/sortable.js'
import type { KeyedMaps, Section } from '../state/keyed-maps.js'
import type { Accumulator } from './accumulators.js'
import { countedKey, countedValue } from './counted-value.js'

export type Distinct = number[] | Set<Key>

/** An insertion moves half of the numbers, so past this a Set is faster. */
const MOST_NUMBERS = 2 ** 16
/** So few are inserted one by one, and not merged. */
const MOST_INSERTED = 4

export const distinctCount = (seen: Distinct): number => (Array.isArray(seen) ? seen.length : seen.size)

/** A Set that release 0.1.0 stored has each value's key in its own type, and nothing else tells it from ours. */
const checked = new WeakSet<Set<Key>>()

export function distinctKeys(seen: Distinct): Set<Key> {
  if (Array.isArray(seen)) {
    const keys = new Set(seen.map(keyOfValue))
    checked.add(keys)
    return keys
  }
  if (checked.has(seen)) return seen
  for (const key of seen) {
    const counted = countedKey(valueOfKey(key))
    if (counted !== key && seen.delete(key)) seen.add(counted)
  }
  checked.add(seen)
  return seen
}

/** Of the first number that is not less than the value. */
function placeOf(numbers: readonly number[], value: number): number {
  let high = numbers.length
  if (high === 0) return 0
  // No more numbers can follow the value than there are whole ones up to the greatest. Among ids with few gaps, it is near there.
  const earliest = high - 1 - (numbers[high - 1] - value)
  if (earliest >= high) return high
  let low = earliest > 0 ? earliest | 0 : 0
  if (low > 0 && numbers[low] >= value) return low
  while (low < high) {
    const middle = (low + high) >>> 1
    if (numbers[middle] < value) low = middle + 1
    else high = middle
  }
  return low
}

export function insert(numbers: number[], value: number): void {
  const low = placeOf(numbers, value)
  if (low < numbers.length && numbers[low] === value) return
  // A new id is mostly among the greatest, and for so short a move `splice` costs more than it saves.
  if (numbers.length - low > 64) numbers.splice(low, 0, value)
  else {
    for (let at = numbers.push(value) - 1; at > low; at--) numbers[at] = numbers[at - 1]
    numbers[low] = value
  }
}

function union(own: number[], others: number[]): number[] {
  if (own.length < others.length) return union(others.slice(), own)
  const untouched = others.length <= MOST_INSERTED ? 0 : placeOf(own, others[0])
  if (others.length <= MOST_INSERTED || others.length * 64 < own.length - untouched) {
    for (const value of others) insert(own, value)
    return own
  }
  const moved = own.splice(untouched)
  let at = 0
  for (const value of others) {
    while (at < moved.length && moved[at] < value) own.push(moved[at++])
    if (at === moved.length || moved[at] !== value) own.push(value)
  }
  while (at < moved.length) own.push(moved[at++])
  return own
}

export const countingDistinct: Accumulator<Distinct> = {
  init: () => [],
  add(seen, given) {
    const value = typeof given === 'number' ? given : countedValue(given)
    if (!Array.isArray(seen) || !Number.isSafeInteger(value) || seen.length >= MOST_NUMBERS)
      return distinctKeys(seen).add(keyOfValue(value))
    insert(seen, (value as number) + 0)
    return seen
  },
  merge(seen, others) {
    if (Array.isArray(seen) && Array.isArray(others) && seen.length < MOST_NUMBERS) return union(seen, others)
    const keys = distinctKeys(seen)
    for (const key of distinctKeys(others)) keys.add(key)
    return keys
  },
  result: distinctCount,
  itemCount: distinctCount,
}

/** In a key's map, neighbouring whole numbers share an entry, as the bits of one word. No value's key begins with this. */
const WORD = '\0w'
const WORD_BITS = 32

/** Adds the values to a section of a key's map. Gives how many were new to it, and about how many bytes those take. */
export function storeDistinct(
  maps: KeyedMaps<unknown>,
  section: Section,
  seen: Distinct,
  isEmpty: boolean,
): [count: number, bytes: number] {
  const [numbers, names] = Array.isArray(seen) ? [seen, []] : numbersAndOthers(distinctKeys(seen))
  let count = 0
  let bytes = 0
  for (let at = 0; at < numbers.length; ) {
    const word = Math.floor(numbers[at] / WORD_BITS)
    const name = WORD + sortableNumber(word)
    const before = isEmpty ? 0 : ((maps.get(section, name) as number | undefined) ?? 0)
    let bits = before
    for (; at < numbers.length && numbers[at] < (word + 1) * WORD_BITS; at++) {
      const bit = 1 << (numbers[at] - word * WORD_BITS)
      if ((bits & bit) === 0) count++
      bits |= bit
    }
    const size = bits === before ? 0 : maps.set(section, name, bits)
    if (before === 0) bytes += size
  }
  for (const name of names) {
    if (!isEmpty && maps.has(section, name)) continue
    count++
    bytes += maps.set(section, name, null)
  }
  return [count, bytes]
}

/** Both in order. */
function numbersAndOthers(seen: Set<Key>): [numbers: number[], others: Key[]] {
  const numbers: number[] = []
  const others: Key[] = []
  for (const key of [...seen].sort()) {
    const value = isNumberKey(key) && valueOfKey(key)
    if (Number.isSafeInteger(value)) numbers.push(value as number)
    else others.push(key)
  }
  return [numbers, others]
}
