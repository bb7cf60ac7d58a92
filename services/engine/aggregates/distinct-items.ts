/**
 * In a window's sorted runs, a large `countDistinct` or percentile leaves its partial result, and becomes an entry for each distinct
 * value. These sort right after the partial results of their time and key, so that merging folds the repeats, and closing takes
 * them as they pass.
 */
import type { Key } from '../keys/keys.js'
import { parseSortableNumber, sortableNumber } from '../keys/sortable.js'
import { type Block, byTimeAndKey, copyHead, type EntryCursor, type EntryHead } from '../runs/block.js'
import { EntryBuffer } from '../runs/entry-buffer.js'
import type { Entries } from '../runs/sorted-runs.js'
import type { Aggregation } from './aggregation.js'
import type { Columns, PlainStates } from './columns.js'
import { type Distinct, distinctKeys } from './distinct.js'
import { sortedValues, type Values } from './percentiles.js'
import { RankPicker } from './rank-picker.js'

/** An item's lane is this plus its column's id, and its `rest` is the value. Lower lanes are layouts. */
const ITEM_LANES = 2 ** 20
const LARGE_SET_BYTES = 16 * 1024
const ITEM_BYTES = 24
const MANY_VALUES = 4096

/** `weight` is how many rows hold a percentile's value, and is its entry's payload. For a distinct value it is 0. */
export type Item = EntryHead & { readonly weight: number }

export const isItem = ({ lane }: EntryHead): boolean => lane >= ITEM_LANES
export const columnOfItem = ({ lane }: EntryHead, columns: Columns): number => columns.indexOf(lane - ITEM_LANES)
export const weightOf = ({ reader, end }: EntryCursor): number => (reader.at < end ? reader.varint() : 0)

function isLarge(values: Distinct): boolean {
  if (Array.isArray(values)) return values.length >= MANY_VALUES
  let bytes = values.size * ITEM_BYTES
  if (bytes < LARGE_SET_BYTES) for (const value of values) bytes += value.length
  return bytes >= LARGE_SET_BYTES
}

/** Takes the large sets and lists out of the states. */
export function splitItems(
  states: PlainStates,
  aggregations: readonly Aggregation[],
  columns: Columns,
  time: number,
  key: Key,
): Block[] {
  let buffer: EntryBuffer | undefined
  for (const [index, { kind, fraction }] of aggregations.entries()) {
    const state = states[index]
    if (state === undefined) continue
    const add = (rest: string, weight: number): void => {
      buffer ??= new EntryBuffer(byTimeAndKey)
      addItem(buffer, {
        time,
        lane: ITEM_LANES + columns.present[index].id,
        seq: 0,
        rest,
        key,
        flags: 0,
        round: 0,
        weight,
      })
    }
    if (kind === 'countDistinct' && isLarge(state as Distinct)) {
      for (const rest of [...distinctKeys(state as Distinct)].sort()) add(rest, 0)
      states[index] = undefined
    } else if (fraction !== undefined && (state as Values).values.length >= MANY_VALUES) {
      const sorted = sortedValues(state as Values)
      for (let from = 0, to = 1; from < sorted.length; from = to++) {
        while (Object.is(sorted[to], sorted[from])) to++
        add(sortableNumber(sorted[from]), to - from)
      }
      states[index] = { values: [], apart: (state as Values).apart + sorted.length } satisfies Values
    }
  }
  return buffer?.seal() ?? []
}

export function addItem(buffer: EntryBuffer, item: Item): void {
  const out = buffer.open(item, item.key, 0)
  if (item.weight > 0) out.varint(item.weight)
  buffer.close()
}

/** Takes the least entry, which is an item, with its repeats. */
export function takeItem(entries: Entries): Item {
  let next = entries.peek()
  const item = Object.assign(copyHead(next as EntryCursor), { weight: 0 })
  while (next !== undefined && byTimeAndKey(next, item) === 0) {
    item.weight += weightOf(next)
    entries.pop()
    next = entries.peek()
  }
  return item
}

/** The plain state that holds just this entry's value. */
export function stateOfItem(rest: string, weight: number): unknown {
  return weight === 0 ? new Set([rest]) : { values: Array(weight).fill(parseSortableNumber(rest, 0)), apart: -weight }
}

/** Is shown a column's items in order, and then gives its result from that of its plain state alone. */
interface Closing {
  take(item: Item): void
  result(own: unknown): unknown
}

function closingDistinct(state: Distinct = []): Closing {
  const own = distinctKeys(state)
  let others = 0
  return {
    take({ rest }) {
      if (!own.has(rest)) others++
    },
    result: (count) => (count as number) + others,
  }
}

function closingPercentile(state: Values, fraction: number): Closing {
  const own = sortedValues(state)
  const picker = new RankPicker(own.length + state.apart, fraction)
  let at = 0
  return {
    take({ rest, weight }) {
      const value = parseSortableNumber(rest, 0)
      while (at < own.length && (own[at] < value || Number.isNaN(value))) picker.take(own[at++], 1)
      picker.take(value, weight)
    },
    result() {
      while (at < own.length) picker.take(own[at++], 1)
      return picker.result
    },
  }
}

/** Takes the items of a time and key. What it gives brings them into the results of the states, whose columns begin at `from`. */
export function closeItems(
  entries: Entries,
  time: number,
  key: Key,
  states: PlainStates | undefined,
  aggregations: readonly Aggregation[],
  columns: Columns,
): (values: unknown[], from: number) => void {
  const closings = new Map<number, Closing>()
  const lacks = columns.extraOf(states)?.lacks ?? []
  for (let next = entries.peek(); next?.time === time && next.key === key; next = entries.peek()) {
    const item = takeItem(entries)
    const index = columnOfItem(item, columns)
    if (index < 0 || lacks.includes(index)) continue
    if (!closings.has(index)) {
      const [{ fraction }, state] = [aggregations[index], states?.[index]]
      closings.set(
        index,
        fraction === undefined
          ? closingDistinct(state as Distinct | undefined)
          : closingPercentile(state as Values, fraction),
      )
    }
    closings.get(index)?.take(item)
  }
  return (values, from) => {
    for (const [index, closing] of closings) values[from + index] = closing.result(values[from + index])
  }
}
