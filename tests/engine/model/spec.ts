/** A topology as plain data, and the users' functions in it. The engine and the model each read it in their own way. */

export type Window =
  | { kind: 'hopping'; size: number; hop: number }
  | { kind: 'day'; zone: string }
  | { kind: 'session'; gap: number }
  | { kind: 'sliding'; size: number }
  | { kind: 'count'; size: number; every: number }

export type JoinKind = 'join' | 'leftJoin' | 'rightJoin' | 'outerJoin' | 'antiJoin'

export type Reach =
  | { kind: 'interval'; lower: number; upper: number }
  | { kind: 'window'; window?: Window }
  | { kind: 'asOf'; maxAge?: number; ties: 'include' | 'exclude' }
  | { kind: 'reference' }

export interface Column {
  kind: string
  /** Only rows that pass `passes(salt)`. */
  where?: number
  /** Of `top` and `bottom`. */
  withTies?: boolean
}

export type Operation =
  | { op: 'source'; timed: boolean; grace: number; tableKey?: string[] }
  | { op: 'map' | 'filter' | 'flatMap' | 'assert' | 'convert' | 'reshape' | 'call'; salt: number }
  | { op: 'branch'; salt: number; take: 'first' | 'second' | 'rest' }
  | { op: 'merge' }
  | { op: 'aggregate'; keys: string[]; window?: Window; early?: boolean; columns: Column[] }
  | { op: 'reduce'; keys: string[]; window?: Window; initial: boolean }
  | { op: 'groups'; keys: string[]; window?: Window; sortBy: string[] }
  | { op: 'join'; keys: string[]; rightKeys: string[]; kind: JoinKind; reach: Reach }
  | { op: 'dedupe'; keys: string[]; within?: number }
  | { op: 'process'; keys: string[]; ttl?: number; unit: number; repeats: boolean }
  | { op: 'toTable' | 'changes'; keys: string[] }
  | { op: 'regroup'; keys: string[]; columns: Column[] }
  | { op: 'top'; keys: string[]; count: number; by: string[]; ofStream?: boolean }
  | { op: 'tableJoin'; keys: string[]; rightKeys: string[]; kind: JoinKind }

/** `name` has a slash if the step is in a sub-assembly. */
export type Node = Operation & { name: string; inputs: Node[] }

export interface Spec {
  bounded: boolean
  nodes: Node[]
  sinks: Node[]
}

/** Every step gives rows of this shape. `s` is a hash of all that went into the row, so any fault reaches a sink. */
export interface Item {
  k: string | null
  j: number | null
  v: number | null
  s: string
}

export type Message =
  { row: (Item & { ts: number | null }) | null; timestamp: number } | { remove: unknown[]; timestamp: number }

/** By source name, then by partition. */
export type Input = Map<string, Message[][]>

export function hash(text: string): number {
  let value = 2166136261
  for (let at = 0; at < text.length; at++) value = Math.imul(value ^ text.charCodeAt(at), 16777619)
  return (value ^ (value >>> 15)) >>> 0
}

/** JSON with sorted fields and no null ones, as an unmatched side may have either. */
export function canonical(value: unknown): string {
  if (Array.isArray(value)) return `[${value.map(canonical)}]`
  if (typeof value !== 'object' || value === null) return JSON.stringify(value ?? null)
  const fields = Object.entries(value).filter(([, field]) => field !== null && field !== undefined)
  return `{${fields.map(([name, field]) => `${name}:${canonical(field)}`).sort()}}`
}

/** Tenths do not add up exactly as doubles, so a sum that rounds on the way shows. */
export function itemOf(bits: number, k: string | null): Item {
  const j = (bits >>> 4) % 9
  const v = (bits >>> 8) % 41
  return { k, j: j === 8 ? null : j % 2, v: v === 40 ? null : (v - 10) / 10, s: bits.toString(36) }
}

export const digest = (result: any): Item => itemOf(hash(canonical(result)), result.k ?? null)
const salted = (salt: number, row: Item) => hash(`${salt} ${row.s}`)

export const passes = (salt: number) => (row: Item) => salted(salt, row) % 3 > 0
export const holds = (salt: number) => (row: Item) => salted(salt, row) % 11 > 0
export const mapped = (salt: number) => (row: Item) =>
  itemOf(salted(salt, row), salt % 2 ? row.k : 'ab'[salted(salt, row) % 2])
export const several = (salt: number) => (row: Item) =>
  Array.from({ length: salted(salt, row) % 4 }, (_, index) => itemOf(salted(salt + index, row), row.k))
export const answer = (salt: number) => (row: Item) => salted(salt, row) % 100

/** The result depends on the order. */
export const chain = (state: { s: string }, row: Item) => ({ ...row, s: String(hash(state.s + row.s)) })
export const inAnyOrder = {
  init: () => 0,
  add: (sum: number, row: Item) => sum + hash(row.s),
  remove: (sum: number, row: Item) => sum - hash(row.s),
  merge: (a: number, b: number) => a + b,
}
export const inOrder = { init: () => ({ s: '' }), add: chain, result: (state: { s: string }) => state.s }

export function overGroups(sides: Item[][], group: object): object[] {
  return Array.from({ length: (sides[0].length + 1) % 3 }, (_, index) => ({ ...group, index, sides }))
}

export interface Context {
  key: object
  time: number
  state: { seen: number[] } | undefined
  emit(row: object): void
  setTimer(id: string, time: number): void
  clearTimer(id: string): void
}

/** Sets, moves and clears timers, some in the past, and changes its state in every way that it can. */
export function keyedLogic(unit: number, repeats: boolean) {
  const report = (context: Context, cause: unknown) =>
    context.emit({ ...context.key, at: context.time, seen: context.state?.seen.join(), cause })
  return {
    onRecord(row: Item, context: Context) {
      const bits = hash(row.s)
      if (bits % 7 === 0) context.state = undefined
      else if (context.state === undefined) context.state = { seen: [bits % 10] }
      else context.state.seen.push(bits % 10)
      for (let count = (bits >>> 3) % 3; count > 0; count--) report(context, count)
      const id = 'abc'[(bits >>> 6) % 3]
      if ((bits >>> 9) % 5 === 0) context.clearTimer(id)
      else context.setTimer(id, context.time + (((bits >>> 12) % 12) - 2) * unit)
    },
    onTimer(id: string, context: Context) {
      report(context, id)
      if (id === 'c') context.setTimer('b', context.time + (hash(`${context.time}`) % 2 ? 3 : -1) * unit)
      if (id === 'b') context.state = { seen: [...(context.state?.seen.slice(-2) ?? []), -1] }
      if (id === 'a' && repeats) context.setTimer('a', context.time + 7 * unit)
    },
  }
}
