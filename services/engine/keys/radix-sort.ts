/** Sorts keys a character at a time, which for thousands of short ones is several times faster than comparing them. */
import type { Key } from './keys.js'

/** Fewer keys than this are compared. So are keys whose characters are spread wider than the counts. */
const FEW = 12
const counts = new Int32Array(258)
let codes = new Int32Array(0)
let moved = new Int32Array(0)

/** Puts `order[from, to)`, which are indexes of keys, in the order that `<` gives those keys. */
export function sortByKey(keys: readonly Key[], order: Int32Array, from: number, to: number): void {
  if (codes.length < to) {
    codes = new Int32Array(order.length)
    moved = new Int32Array(order.length)
  }
  // Each is a range of `order` whose keys are the same up to `depth`.
  const ranges = [from, to, 0]
  while (ranges.length > 0) {
    const depth = ranges.pop() as number
    const end = ranges.pop() as number
    const start = ranges.pop() as number
    if (end - start < FEW) {
      insertEach(keys, order, start, end)
      continue
    }
    let least = 0xffff
    let greatest = -1
    for (let at = start; at < end; at++) {
      const key = keys[order[at]]
      const code = depth < key.length ? key.charCodeAt(depth) : -1
      codes[at] = code
      if (code < least) least = code
      if (code > greatest) greatest = code
    }
    const width = greatest - least + 1
    if (width === 1) {
      if (least >= 0) ranges.push(start, end, sharedLength(keys, order, start, end, depth + 1))
      continue
    }
    if (width >= counts.length) {
      order.subarray(start, end).sort((a, b) => (keys[a] < keys[b] ? -1 : keys[a] > keys[b] ? 1 : 0))
      continue
    }
    counts.fill(0, 0, width)
    for (let at = start; at < end; at++) counts[codes[at] - least]++
    for (let digit = 0, next = start; digit < width; digit++) {
      const count = counts[digit]
      if (count > 1 && least + digit >= 0) ranges.push(next, next + count, depth + 1)
      counts[digit] = next
      next += count
    }
    for (let at = start; at < end; at++) moved[counts[codes[at] - least]++] = order[at]
    for (let at = start; at < end; at++) order[at] = moved[at]
  }
}

/** Of keys that are the same up to `depth`. Those of numbers and of several fields share many characters, which one pass finds. */
function sharedLength(keys: readonly Key[], order: Int32Array, start: number, end: number, depth: number): number {
  const first = keys[order[start]]
  let length = first.length
  for (let at = end - 1; at > start && length > depth; at--) {
    const key = keys[order[at]]
    const most = Math.min(length, key.length)
    length = depth
    while (length < most && key.charCodeAt(length) === first.charCodeAt(length)) length++
  }
  return length
}

function insertEach(keys: readonly Key[], order: Int32Array, start: number, end: number): void {
  for (let next = start + 1; next < end; next++) {
    const index = order[next]
    let at = next
    for (; at > start && keys[order[at - 1]] > keys[index]; at--) order[at] = order[at - 1]
    order[at] = index
  }
}
