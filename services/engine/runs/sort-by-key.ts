/** The fast path of sorting entries whose order starts with their key. */
import { sortByKey } from '../keys/radix-sort.js'
import type { CompareEntries, EntryHead } from './block.js'

/** As `heads.toSorted(compare)`. */
export function sortedByKeyFirst<T extends EntryHead>(heads: readonly T[], compare: CompareEntries): T[] {
  const keys = heads.map(({ key }) => key)
  const order = new Int32Array(heads.length).map((_, index) => index)
  sortByKey(keys, order, 0, heads.length)
  const sorted: T[] = []
  for (let start = 0, end = 1; start < order.length; start = end++) {
    let isInOrder = true
    for (; end < order.length && keys[order[end]] === keys[order[start]]; end++)
      isInOrder &&= compare(heads[order[end - 1]], heads[order[end]]) <= 0
    if (isInOrder) for (let at = start; at < end; at++) sorted.push(heads[order[at]])
    else
      for (const head of Array.from(order.subarray(start, end), (index) => heads[index]).sort(compare))
        sorted.push(head)
  }
  return sorted
}
