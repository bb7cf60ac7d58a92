/** The ordered state of a table's group: items by name, each with the number of rows that hold it. */
import type { KeyedMaps, Section } from '../state/keyed-maps.js'
import type { ScanRange } from '../state/store.js'

/** How many more rows hold an item, and the value of one that was put in. */
export type ItemChange = [weight: number, value?: unknown]

/** The first so many items by name. It has all up to `upTo`, which is null if there are none beyond. */
export interface LeadingItems {
  readonly items: [name: string, value: unknown][]
  upTo: string | null
}

export const noLeadingItems = (): LeadingItems => ({ items: [], upTo: null })

/** Roughly, for the room that deleting one frees. */
const VALUE_BYTES = 16

export class CountedItems {
  constructor(
    private readonly maps: KeyedMaps<[count: number, value: unknown]>,
    private readonly section: Section,
  ) {}

  /** A count may be negative until all of a moment's changes are in, as they come from several tasks. */
  change(name: string, [weight, given]: ItemChange): { was: number; is: number; value: unknown } {
    const [was = 0, old] = this.maps.get(this.section, name) ?? []
    const [is, value] = [was + weight, given ?? old]
    if (is !== 0) this.maps.set(this.section, name, [is, value])
    else if (was !== 0) this.maps.delete(this.section, name, name.length + VALUE_BYTES)
    return { was, is, value }
  }

  /** The same, keeping the first `count` at hand, so that most changes read no others. */
  changeAmong(leaders: LeadingItems, count: number, name: string, change: ItemChange): void {
    const { is, value } = this.change(name, change)
    const { items, upTo } = leaders
    if (upTo !== null && name > upTo) return
    const next = items.findIndex(([other]) => other >= name)
    const at = next < 0 ? items.length : next
    if (items[at]?.[0] === name) items.splice(at, 1)
    if (is > 0) items.splice(at, 0, [name, value])
    if (items.length <= count) return
    items.pop()
    leaders.upTo = items[count - 1][0]
  }

  /** Their values, once those that have gone are made up for. */
  first(leaders: LeadingItems, count: number): unknown[] {
    const { items, upTo } = leaders
    if (items.length < count && upTo !== null) {
      leaders.upTo = null
      for (const [name, [, value]] of this.maps.scan(this.section, { from: `${upTo}\0` })) {
        if (items.push([name, value]) < count) continue
        leaders.upTo = name
        break
      }
    }
    return items.map(([, value]) => value)
  }

  /** The values of the items after a name, for as long as theirs begin with `prefix`. */
  *after(name: string, prefix: string): Generator<unknown> {
    for (const [next, [, value]] of this.maps.scan(this.section, { from: `${name}\0` })) {
      if (!next.startsWith(prefix)) return
      yield value
    }
  }

  *counts(range: ScanRange): Generator<[name: string, count: number]> {
    for (const [name, [count]] of this.maps.scan(this.section, range)) yield [name, count]
  }

  values(): unknown[] {
    return Array.from(this.maps.scan(this.section), ([, [, value]]) => value)
  }

  clear(): void {
    this.maps.clear(this.section, Infinity, 0)
  }
}
