/**
 * Stored partial results have their columns by position, and say which layout that is. The job's record has every layout that a
 * step has had, so a result is brought to the present one, column by column, when it is next read.
 */
import type { Aggregation } from './aggregation.js'
import { CELLS } from './cells.js'
import type { Ranks } from './ranked-items.js'

/** A column keeps its id for as long as it keeps its name and its aggregate. */
export interface Column {
  readonly id: number
  readonly kind: string
}

/** Oldest first. The last is the plan's own. */
export type Layouts = readonly (readonly Column[])[]

/** The items of a `countDistinct`, a `collect` or a percentile that lie in a map under the key. */
export interface StoredItems {
  readonly id: number
  count: number
  bytes: number
  ranks?: Ranks
}

/** What a few results have after their plain states. */
export interface Extra {
  readonly layout: number
  /** The columns that were added after some of its records, and so have no value. */
  readonly lacks: number[]
  /** By column. */
  readonly stored: (StoredItems | undefined)[]
  /** Of removed columns, and still to be deleted. */
  readonly orphans: StoredItems[]
}

/** One plain state for each column, which is undefined where it has had no value. */
export type PlainStates = unknown[]

const widthOf = ({ kind }: Pick<Column, 'kind'>): number => CELLS.get(kind)?.initial.length ?? 0

export class Columns {
  /** The present layout's. */
  readonly number: number
  readonly present: readonly Column[]

  constructor(
    aggregations: readonly Aggregation[],
    private readonly layouts: Layouts = [aggregations.map(({ kind }, id) => ({ id, kind }))],
  ) {
    this.number = layouts.length - 1
    this.present = layouts[this.number]
  }

  /** It is past the states of the first layout too, which can thus be told by their length alone. */
  private extraAt(layout: number): number {
    return Math.max(this.layouts[0].length, this.layouts[layout].length)
  }

  extraOf(states: PlainStates | undefined): Extra | undefined {
    return states?.[this.extraAt(this.number)] as Extra | undefined
  }

  /** Adds one if there is none. */
  withExtra(states: PlainStates): Extra {
    states[this.extraAt(this.number)] ??= { layout: this.number, lacks: [], stored: [], orphans: [] } satisfies Extra
    return this.extraOf(states) as Extra
  }

  /** For states that have an extra whenever their layout is not the first. */
  layoutOf(states: PlainStates): number {
    return states.length > this.layouts[0].length ? (states.at(-1) as Extra).layout : 0
  }

  /** -1 for one that has been removed. */
  indexOf(id: number): number {
    return this.present.findIndex((column) => column.id === id)
  }

  widthOf(layout: number): number {
    return this.layouts[layout].reduce((sum, column) => sum + widthOf(column), 0)
  }

  /** Leaves the cells of a new column as they are. */
  convertCells(from: Float64Array, layout: number, into: Float64Array): void {
    let at = 0
    for (const column of this.layouts[layout]) {
      const index = this.indexOf(column.id)
      const offset = this.present.slice(0, index).reduce((sum, before) => sum + widthOf(before), 0)
      if (index >= 0) into.set(from.subarray(at, at + widthOf(column)), offset)
      at += widthOf(column)
    }
  }

  convertStates(states: PlainStates | undefined, layout: number): PlainStates {
    const was = this.layouts[layout]
    const old = states?.[this.extraAt(layout)] as Extra | undefined
    const places = this.present.map(({ id }) => was.findIndex((column) => column.id === id))
    const converted = places.map((place) => states?.[place])
    const { lacks, stored, orphans } = this.withExtra(converted)
    for (const [index, place] of places.entries()) {
      if (place < 0 || old?.lacks.includes(place)) lacks.push(index)
      stored[index] = old?.stored[place]
    }
    orphans.push(
      ...(old?.orphans ?? []),
      ...(old?.stored ?? []).flatMap((items, place) => (items && !places.includes(place) ? items : [])),
    )
    return converted
  }

  /** Only one of the two can have stored items: those are never sent. */
  mergeExtra(states: PlainStates, other: Extra): void {
    const { lacks, stored, orphans } = this.withExtra(states)
    lacks.push(...other.lacks.filter((index) => !lacks.includes(index)))
    for (const [index, items] of other.stored.entries()) stored[index] ??= items
    orphans.push(...other.orphans)
  }
}
