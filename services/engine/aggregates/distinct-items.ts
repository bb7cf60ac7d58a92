/**
 * In a window's sorted runs, a large `countDistinct` leaves its partial result, and becomes an entry for each value. These sort
 * right after the partial results of their time and key, so that merging drops the repeats, and closing counts them as they pass.
 */
import type { Key } from '../keys.js'
import { type Block, byTimeAndKey, copyHead, type EntryCursor, type EntryHead } from '../runs/block.js'
import { EntryBuffer } from '../runs/entry-buffer.js'
import type { Entries } from '../runs/sorted-runs.js'
import type { Columns, PlainStates } from './columns.js'

/** An item's lane is this plus its column's id, and its `rest` is the value. Lower lanes are layouts. */
const ITEM_LANES = 2 ** 20
const LARGE_SET_BYTES = 16 * 1024
const ITEM_BYTES = 24

export const isItem = ({ lane }: EntryHead): boolean => lane >= ITEM_LANES
export const columnOfItem = ({ lane }: EntryHead, columns: Columns): number => columns.indexOf(lane - ITEM_LANES)

function isLarge(values: Set<string>): boolean {
  let bytes = values.size * ITEM_BYTES
  if (bytes < LARGE_SET_BYTES) for (const value of values) bytes += value.length
  return bytes >= LARGE_SET_BYTES
}

/** Takes the large sets out of the states. */
export function splitItems(states: PlainStates, columns: Columns, time: number, key: Key): Block[] {
  let buffer: EntryBuffer | undefined
  for (const [index, { id, kind }] of columns.present.entries()) {
    const values = states[index] as Set<string> | undefined
    if (kind !== 'countDistinct' || values === undefined || !isLarge(values)) continue
    buffer ??= new EntryBuffer(byTimeAndKey)
    for (const rest of [...values].sort())
      addItem(buffer, { time, lane: ITEM_LANES + id, seq: 0, rest, key, flags: 0, round: 0 })
    states[index] = undefined
  }
  return buffer?.seal() ?? []
}

export function addItem(buffer: EntryBuffer, item: EntryHead): void {
  buffer.open(item, item.key, 0)
  buffer.close()
}

/** Takes the least entry, which is an item, with its repeats. */
export function takeItem(entries: Entries): EntryHead {
  const item = copyHead(entries.peek() as EntryCursor)
  let next: EntryCursor | undefined
  do {
    entries.pop()
    next = entries.peek()
  } while (next !== undefined && byTimeAndKey(next, item) === 0)
  return item
}

/** Takes the items of a time and key, and gives by column how many are not in the states' own sets. */
export function countItems(
  entries: Entries,
  time: number,
  key: Key,
  states: PlainStates | undefined,
  columns: Columns,
): number[] {
  const counts = columns.present.map(() => 0)
  for (let next = entries.peek(); next?.time === time && next.key === key; next = entries.peek()) {
    const item = takeItem(entries)
    const index = columnOfItem(item, columns)
    if (index >= 0 && !(states?.[index] as Set<string> | undefined)?.has(item.rest)) counts[index]++
  }
  return counts
}
