/** The model's records, their order, and the arithmetic that it needs. Neither this, keyed.ts nor model.ts uses the engine. */
import type { Column, Node, Window } from './spec.js'
import { inAnyOrder, inOrder, passes } from './spec.js'

export interface Event {
  /** Null where a table's row is gone. */
  row: any
  /** Begins with the event time. */
  order: any[]
  /** The values of the key that it came with. */
  key?: unknown[]
  late?: boolean
  /** It is a null value in a table's topic. */
  tombstone?: boolean
  /** The source or keyed step that made it. */
  root: Node
}

export const timeOf = (event: Event): number => event.order[0]

/** Lists compare item by item, and null comes first. */
export function compare(a: any, b: any): number {
  if (!Array.isArray(a)) return a === b ? 0 : a === null ? -1 : b === null ? 1 : a < b ? -1 : 1
  for (let at = 0; at < Math.min(a.length, b.length); at++) {
    const found = compare(a[at], b[at])
    if (found !== 0) return found
  }
  return a.length - b.length
}

export const inOrderOf = (events: Event[]) => events.toSorted((a, b) => compare(a.order, b.order))
export const keyOf = (fields: string[], event: Event) => fields.map((field) => event.row[field] ?? null)

export function groupsOf<T>(items: T[], key: (item: T) => unknown): T[][] {
  const groups = new Map<string, T[]>()
  for (const item of items) {
    const id = JSON.stringify(key(item))
    if (!groups.get(id)?.push(item)) groups.set(id, [item])
  }
  return [...groups.values()]
}

const HOUR = 3_600_000
const formats = new Map<string, Intl.DateTimeFormat>()
const dates = new Map<string, string>()

function localDate(zone: string, hour: number): string {
  if (!formats.has(zone)) formats.set(zone, new Intl.DateTimeFormat('en-CA', { timeZone: zone }))
  if (!dates.has(zone + hour)) dates.set(zone + hour, formats.get(zone)!.format(hour * HOUR))
  return dates.get(zone + hour)!
}

/** The fixed windows that hold a time, earliest first. With no window there is one, of all time. */
export function windowsAt(window: Window | undefined, time: number): [number, number][] {
  if (window?.kind === 'day') {
    let start = Math.floor(time / HOUR)
    let end = start
    const today = localDate(window.zone, start)
    while (localDate(window.zone, start - 1) === today) start--
    while (localDate(window.zone, end) === today) end++
    return [[start * HOUR, end * HOUR]]
  }
  if (window?.kind !== 'hopping') return [[-Infinity, Infinity]]
  const windows: [number, number][] = []
  for (let start = Math.floor(time / window.hop) * window.hop + 0; start + window.size > time; start -= window.hop) {
    windows.unshift([start, start + window.size])
  }
  return windows
}

/** The values are tenths, so 2^70 times each is whole, and Number rounds a bigint once. */
const exactSum = (values: number[]) =>
  Number(values.reduce((sum, value) => sum + BigInt(value * 2 ** 70), 0n)) / 2 ** 70

export function columnOf({ kind, where, withTies }: Column, all: any[]): unknown {
  const [name, field] = kind.split(' ')
  const rows = all.filter((row) => (where === undefined || passes(where)(row)) && (!field || row[field] !== null))
  const values = field ? rows.map((row) => row[field]) : rows
  const unlessEmpty = (value: () => unknown) => (values.length === 0 ? null : value())
  const firstTwo = (ranked: any[]) =>
    ranked.filter((row, at) => at < 2 || (withTies && row[field] === ranked[1][field]))
  const results: Record<string, () => unknown> = {
    count: () => values.length,
    countDistinct: () => new Set(values).size,
    collect: () => values,
    sum: () => unlessEmpty(() => exactSum(values)),
    avg: () => unlessEmpty(() => exactSum(values) / values.length),
    min: () => unlessEmpty(() => Math.min(...values)),
    max: () => unlessEmpty(() => Math.max(...values)),
    first: () => values[0],
    last: () => values.at(-1),
    top: () => firstTwo(rows.toSorted((a, b) => b[field] - a[field])),
    bottom: () => firstTwo(rows.toSorted((a, b) => a[field] - b[field])),
    inAnyOrder: () => rows.reduce(inAnyOrder.add, 0),
    inOrder: () => rows.reduce(inOrder.add, inOrder.init()).s,
  }
  return results[name]()
}
