/**
 * `countDistinct`, `collect` and exact percentiles grow with their input. Past a few items they move to a map under their key, so that a record
 * touches one entry, and a checkpoint logs that one.
 */
import type { Key } from '../keys/keys.js'
import { parseSortableNumber, sortableCount, sortableNumber } from '../keys/sortable.js'
import { recordCause } from '../records/order.js'
import type { KeyedMaps, Section } from '../state/keyed-maps.js'
import type { StageState } from '../state/stage-state.js'
import type { Placed } from './accumulators.js'
import type { Aggregation } from './aggregation.js'
import type { Columns, PlainStates, StoredItems } from './columns.js'
import { CountedItems } from './counted-items.js'
import { type Distinct, storeDistinct } from './distinct.js'
import type { Values } from './percentiles.js'
import { changeRanked, noRanks, percentileAt, type Ranks, seekRank } from './ranked-items.js'

const FEW_ITEMS = 16
/** Writing so many whole numbers again costs about as much as a few entries of their own. */
const FEW_NUMBERS = 512
const RANKED_BYTES = 16

const sectionOf = (owner: Key, { id }: StoredItems): Section => ({ owner, prefix: sortableNumber(id) })

export function growsWithInput({ kind, fraction }: Aggregation): boolean {
  return kind === 'countDistinct' || kind === 'collect' || fraction !== undefined
}

/** Undefined if the step has never had such a column. */
export function largeColumnsOf(
  aggregations: readonly Aggregation[],
  columns: Columns,
  state: StageState,
  isOneForAKey = false,
): LargeColumns | undefined {
  const indexes = aggregations.flatMap((aggregation, index) => (growsWithInput(aggregation) ? index : []))
  return indexes.length > 0 || columns.number > 0
    ? new LargeColumns(indexes, aggregations, columns, state.maps('items'), isOneForAKey)
    : undefined
}

export class LargeColumns {
  constructor(
    private readonly indexes: readonly number[],
    private readonly aggregations: readonly Aggregation[],
    private readonly columns: Columns,
    private readonly maps: KeyedMaps<unknown>,
    /** A key has one result at a time, and not one for each of several windows. */
    private readonly isOneForAKey: boolean,
  ) {}

  /** To be called after each change to the states. */
  settle(owner: Key, states: PlainStates): void {
    const extra = this.columns.extraOf(states)
    for (const items of extra?.orphans.splice(0) ?? []) this.clear(owner, items)
    // In the order of the store, which then has nothing to sort.
    const idOf = (index: number): number => extra?.stored[index]?.id ?? Number.MAX_VALUE
    for (const index of extra ? this.indexes.toSorted((a, b) => idOf(a) - idOf(b)) : this.indexes) {
      const { kind, fraction } = this.aggregations[index]
      const state = (fraction === undefined ? states[index] : (states[index] as Values | undefined)?.values) as
        | Set<string>
        | unknown[]
        | undefined
      if (state === undefined) continue
      const few = kind === 'countDistinct' && Array.isArray(state) ? FEW_NUMBERS : FEW_ITEMS
      if ((Array.isArray(state) ? state.length : state.size) <= (extra?.stored[index] ? 0 : few)) continue
      const { stored } = this.columns.withExtra(states)
      stored[index] ??= { id: this.freeId(owner, stored), count: 0, bytes: 0 }
      if (fraction !== undefined) this.storeRanked(owner, stored[index], state as number[], fraction)
      else if (kind === 'collect') this.storeCollected(owner, stored[index], state as Placed[])
      else this.storeDistinct(owner, stored[index], state as Distinct)
      states[index] = this.aggregations[index].accumulator.init()
    }
  }

  /** Puts the results of the stored columns into `values`, whose columns begin at `from`. */
  results(owner: Key, states: PlainStates | undefined, values: unknown[], from: number): void {
    const extra = this.columns.extraOf(states)
    for (const index of this.indexes) {
      const items = extra?.stored[index]
      if (items === undefined || extra?.lacks.includes(index)) continue
      const { kind, fraction } = this.aggregations[index]
      if (fraction !== undefined)
        values[from + index] = percentileAt(items.ranks as Ranks, this.counted(owner, items), fraction)
      else if (kind === 'collect')
        values[from + index] = Array.from(this.maps.scan(sectionOf(owner, items)), ([, value]) => value)
      else values[from + index] = items.count
    }
  }

  free(owner: Key, states: PlainStates | undefined): void {
    const extra = this.columns.extraOf(states)
    for (const items of extra ? [...extra.stored, ...extra.orphans] : []) if (items) this.clear(owner, items)
  }

  private storeDistinct(owner: Key, items: StoredItems, seen: Distinct): void {
    const [count, bytes] = storeDistinct(this.maps, sectionOf(owner, items), seen, items.count === 0)
    items.count += count
    items.bytes += bytes
  }

  private storeCollected(owner: Key, items: StoredItems, collected: readonly Placed[]): void {
    const section = sectionOf(owner, items)
    // The count keeps apart two rows of one place in the order, as a stream that is merged with itself gives.
    for (const item of collected)
      items.bytes += this.maps.set(section, recordCause(item) + sortableCount(items.count++), item.value)
  }

  private storeRanked(owner: Key, items: StoredItems, values: readonly number[], fraction: number): void {
    const counted = this.counted(owner, items)
    items.ranks ??= noRanks()
    for (const value of values) changeRanked(items.ranks, counted, sortableNumber(value), 1)
    seekRank(items.ranks, counted, fraction)
    items.count += values.length
    items.bytes += values.length * RANKED_BYTES
  }

  private counted(owner: Key, items: StoredItems): CountedItems {
    return new CountedItems(this.maps as KeyedMaps<[number, unknown]>, sectionOf(owner, items))
  }

  private freeId(owner: Key, stored: readonly (StoredItems | undefined)[]): number {
    if (this.isOneForAKey) return stored.reduce((free, items) => Math.max(free, (items?.id ?? -1) + 1), 0)
    const [last] = this.maps.scan({ owner, prefix: '' }, { reverse: true })
    return last === undefined ? 0 : parseSortableNumber(last[0], 0) + 1
  }

  private clear(owner: Key, items: StoredItems): void {
    this.maps.clear(sectionOf(owner, items), items.count, items.bytes)
  }
}
