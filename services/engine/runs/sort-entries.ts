/** The two ways in which a buffer's entries are put in order. Each gives the start and the end of one entry after another. */
import { FETCHED_TOGETHER, fetched } from '../bytes/arrays.js'
import { keySorter, sortedNumbers } from '../keys/radix-sort.js'
import { type CompareEntries, copyHead, type EntryCursor, HAS_REST, TRUNCATION } from './block.js'

type Spans = Int32Array

/** Reads a little of some entries from this place in `spans` on, which brings them into the processor's cache. */
export function fetchAhead(bytes: Buffer, spans: Spans, from: number): void {
  if (from % (2 * FETCHED_TOGETHER) !== 0) return
  const until = Math.min(spans.length, from + 2 * FETCHED_TOGETHER)
  let sum = 0
  for (let at = from; at < until; at += 2) sum += bytes[spans[at]] + bytes[spans[at + 1] - 1]
  fetched[0] = sum
}

/** Sorts `spans[from, to)` by comparing. */
function sortSpans(cursor: EntryCursor, spans: Spans, from: number, to: number, compare: CompareEntries): void {
  const entries = []
  for (let at = from; at < to; at += 2) {
    cursor.moveTo(spans[at])
    entries.push({ head: copyHead(cursor), start: cursor.start, end: cursor.end })
  }
  entries.sort((a, b) => compare(a.head, b.head))
  for (let index = 0; index < entries.length; index++) {
    spans[from + 2 * index] = entries[index].start
    spans[from + 2 * index + 1] = entries[index].end
  }
}

/** `newCursor` gives one that stands before the first of `count` entries. */
export function sortedSpans(newCursor: () => EntryCursor, count: number, compare: CompareEntries): Spans {
  const spans = new Int32Array(2 * count)
  const cursor = newCursor()
  for (let at = 0; cursor.next(); at += 2) spans[at] = cursor.start
  sortSpans(cursor, spans, 0, spans.length, compare)
  return spans
}

/** The fast path of `sortedSpans` for an order that starts with the key. The entries of one key have mostly come in order. */
export function spansByKeyFirst(
  newCursor: () => EntryCursor,
  count: number,
  compare: CompareEntries,
  isSortedWithinKeys: boolean,
): Spans {
  keySorter.begin()
  const cursor = newCursor()
  const spans = spansInOrder(startsOf(cursor, count), sortedNumbers(count))
  if (!isSortedWithinKeys) sortTies(spans, keySorter.tied, newCursor(), newCursor(), compare)
  return compare.lastWins ? withoutReplaced(spans, keySorter.tied, cursor.reader.bytes) : spans
}

// As in the radix sort, a loop has a function to itself.

/** Gives the keys to the sorter on the way. The last start is the end of all. */
function startsOf(cursor: EntryCursor, count: number): Int32Array {
  const starts = new Int32Array(count + 1)
  for (let number = 1; cursor.passInto(keySorter); number++) starts[number] = cursor.end
  return starts
}

function spansInOrder(starts: Int32Array, order: Int32Array): Spans {
  const spans = new Int32Array(2 * order.length)
  for (let at = 0; at < order.length; at++) {
    spans[2 * at] = starts[order[at]]
    spans[2 * at + 1] = starts[order[at] + 1]
  }
  return spans
}

/** A tombstone, which has a rest, and a truncation also act on the rows of other senders. So they neither go nor replace a row. */
function withoutReplaced(spans: Spans, tied: Uint8Array, bytes: Buffer): Spans {
  let to = 0
  for (let at = 0; at < spans.length; at += 2) {
    const hasNext = at + 2 < spans.length && tied[at / 2 + 1] === 1
    if (hasNext && ((bytes[spans[at]] | bytes[spans[at + 2]]) & (HAS_REST | TRUNCATION)) === 0) continue
    spans[to++] = spans[at]
    spans[to++] = spans[at + 1]
  }
  return spans.subarray(0, to)
}

function sortTies(
  spans: Spans,
  tied: Uint8Array,
  one: EntryCursor,
  another: EntryCursor,
  compare: CompareEntries,
): void {
  const count = spans.length / 2
  let cursor = one
  let other = another
  for (let first = 0, past = 1; first < count; first = past++) {
    let isInOrder = true
    for (; past < count && tied[past] === 1; past++) {
      if (!isInOrder) continue
      if (past === first + 1) cursor.moveTo(spans[2 * first])
      const before = cursor
      cursor = other
      other = before
      cursor.moveTo(spans[2 * past])
      isInOrder = compare(before, cursor) <= 0
    }
    if (!isInOrder) sortSpans(cursor, spans, 2 * first, 2 * past, compare)
  }
}
