/**
 * A percentile over values that lie in a map under their key. It keeps its place among them, and a change moves that by one
 * value at most, so a result reads a few entries however many there are.
 */
import { parseSortableNumber } from '../keys/sortable.js'
import type { CountedItems } from './counted-items.js'
import { RankPicker } from './rank-picker.js'

export interface Ranks {
  count: number
  /** A value's name, or where one was. */
  place: string
  /** How many values come before the place. */
  before: number
}

export const noRanks = (): Ranks => ({ count: 0, place: '', before: 0 })

/** `name` is the value as a sortable number. */
export function changeRanked(ranks: Ranks, items: CountedItems, name: string, weight: number): void {
  if (weight === 0) return
  items.change(name, [weight])
  ranks.count += weight
  if (name < ranks.place) ranks.before += weight
}

/** Moves the place to the lower of the two values around the percentile. */
export function seekRank(ranks: Ranks, items: CountedItems, fraction: number): void {
  const rank = Math.floor(new RankPicker(ranks.count, fraction).rank)
  const isBehind = ranks.before > rank
  for (const [name, count] of items.counts(isBehind ? { until: ranks.place, reverse: true } : { from: ranks.place })) {
    ranks.place = name
    if (isBehind) ranks.before -= count
    if (ranks.before <= rank && rank < ranks.before + count) return
    if (!isBehind) ranks.before += count
  }
  Object.assign(ranks, { place: '', before: 0 })
}

/** Once the place has been sought. */
export function percentileAt({ count, place, before }: Ranks, items: CountedItems, fraction: number): number | null {
  const picker = new RankPicker(count, fraction, before)
  for (const [name, weight] of items.counts({ from: place }))
    if (!picker.take(parseSortableNumber(name, 0), weight)) break
  return picker.result
}
