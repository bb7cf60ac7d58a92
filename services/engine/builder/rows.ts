import { UsageError } from '../diagnostics/errors.js'
import { noteDeclared } from '../diagnostics/user-stack.js'
import type { ConvertStep, FunctionStep } from '../plan/steps.js'
import type { AnySchema, Row, Schema } from '../records/schema.js'
import { attach, checkFields, flowOf, handleOf, isFromTable } from './flow.js'
import type { Flow } from './graph.js'
import type { Kinds } from './kinds.js'
import { addSink } from './sinks.js'
import { addLimit, addOrderBy } from './sorts.js'
import type { Conversions, ConvertedFields, Fits, SinkOptions, SortBy, With } from './types.js'

const FIELD_TYPE = /^(string|number|integer|long|decimal|boolean|timestamp)\??$/

/** The steps that streams and tables share. Functions must not change the rows that they are given. */
export abstract class Rows<R, Kind extends keyof Kinds<R>> {
  constructor(flow: Flow) {
    attach(this, flow)
  }

  /**
   * Replaces each row with what the function returns. The function must not change the row that it is given, or be
   * asynchronous.
   *
   * @example
   * orders.map(({ user, cents }) => ({ user, euros: cents / 100 }))
   */
  map<Out extends object>(apply: (row: R) => Out extends PromiseLike<unknown> ? never : Out): Kinds<Out>[Kind] {
    return applying(this, 'map', 'map', apply)
  }

  /**
   * Keeps the rows that pass a test. In a table, a row that no longer passes is deleted.
   *
   * @example
   * orders.filter((order) => order.status === 'paid')
   */
  filter<Kept extends R>(passes: (row: R) => row is Kept): Kinds<Kept>[Kind]
  filter(passes: (row: R) => boolean): Kinds<R>[Kind]
  filter(passes: (row: R) => boolean): Kinds<R>[Kind] {
    return applying(this, 'filter', 'filter', passes)
  }

  /**
   * Replaces each row with any number of rows.
   *
   * @example
   * clicks.flatMap(({ user, page }) => page.split('/').map((part) => ({ user, part })))
   */
  flatMap<Out extends object>(
    apply: (row: R) => Iterable<Out>,
  ): Kinds<Out>[Kind extends 'stream' ? Kind : 'tableRows'] {
    return applying(this, 'flatMap', 'flatMap', apply)
  }

  /**
   * Checks each row. One that fails is a bad record, or fails the run if a keyed step came before.
   *
   * @example
   * orders.assert((order) => order.cents > 0, 'the amount must be positive')
   */
  assert(holds: (row: R) => boolean, message: string): Kinds<R>[Kind] {
    const check = (row: R): boolean => {
      if (!holds(row)) throw new Error(message)
      return true
    }
    return applying(this, 'filter', 'assert', check, [holds])
  }

  /**
   * Keeps the fields that the schema has, by name, and gives the missing ones their defaults.
   *
   * @example
   * orders.map((order) => ({ ...order, note: 'dropped again' })).reshape(Order)
   */
  reshape<Read, Write>(schema: Schema<Read, Write> & Fits<R, Write>): Kinds<Read>[Kind] {
    const flow = flowOf(this)
    const id = flow.graph.numbered('reshape')
    flow.graph.add({ kind: 'reshape', id, operator: 'reshape', inputs: [flow.id], schema })
    return handleOf({ ...flow, id })
  }

  /**
   * Gives fields a type. With `?` after the type an empty field is null, and otherwise it makes the record bad.
   *
   * @example
   * t.source('rows').convert({ cents: 'integer', paidAt: 'timestamp?' })
   */
  convert<const C extends Conversions<R>>(types: C): Kinds<With<R, ConvertedFields<C>>>[Kind] {
    const flow = flowOf(this)
    const id = flow.graph.numbered('convert')
    checkFields(flow, id, Object.keys(types))
    const unknown = Object.values(types).find((type) => !FIELD_TYPE.test(String(type)))
    if (unknown)
      throw new UsageError(
        `Step "${id}": "${unknown}" is not string, number, integer, long, decimal, boolean or timestamp.`,
      )
    flow.graph.add({
      kind: 'convert',
      id,
      operator: 'convert',
      inputs: [flow.id],
      types: types as ConvertStep['types'],
    })
    return handleOf({ ...flow, id })
  }

  /**
   * Sends each row to the first branch whose test it passes, or else to `rest`. A branch may be left unused.
   *
   * @example
   * const { large, rest } = orders.branch({ large: (order) => order.cents >= 10_000 })
   * large.to('to-review')
   * rest.to('accepted')
   */
  branch<Name extends string>(tests: Record<Name, (row: R) => boolean>): Record<Name | 'rest', Kinds<R>[Kind]> {
    if ('rest' in tests)
      throw new UsageError('branch gives the rows that pass no test as "rest". Name the test otherwise.')
    const all: [string, (row: R) => boolean][] = [...Object.entries<(row: R) => boolean>(tests), ['rest', () => true]]
    const branches = all.map(([name], index) => {
      const takes = (row: R): boolean => all.findIndex(([, passes], at) => at > index || passes(row)) === index
      return [name, applying(this, 'filter', 'branch', takes, Object.values(tests).slice(0, index + 1))]
    })
    return Object.fromEntries(branches)
  }

  /**
   * Sorts all of bounded input, or a table's final rows. A `-` before a field is descending, and null is least.
   *
   * @example
   * orders.orderBy('-cents', 'user').to('report')
   */
  orderBy(...fields: readonly (SortBy<R> | readonly SortBy<R>[])[]): Kinds<R>['stream'] {
    return handleOf(addOrderBy(flowOf(this), fields.flat() as string[]))
  }

  /**
   * Keeps the first `count` rows of bounded input: in the order of an `orderBy` before it, or else in event order.
   *
   * @example
   * orders.orderBy('-cents').limit(10).to('largest')
   */
  limit(count: number): Kinds<R>['stream'] {
    return handleOf(addLimit(flowOf(this), count))
  }

  /**
   * Writes the rows to a sink, which is a topic in a live run and a file or table in a replay. Fields that the schema
   * lacks are left out.
   *
   * @example
   * orders.to('orders-by-user', Order, { key: 'user' })
   */
  to(name: string, options?: SinkOptions<R> & { readonly avro?: never }): void
  to<Write>(name: string, schema: Schema<unknown, Write> & Fits<R, Write>, options?: SinkOptions<R>): void
  to(name: string, second?: AnySchema | SinkOptions<R>, third?: SinkOptions<R>): void {
    addSink(flowOf(this), name, second, third)
  }
}

function applying<Out>(
  from: object,
  kind: FunctionStep['kind'],
  operator: string,
  apply: (row: never) => unknown,
  written?: readonly unknown[],
): Out {
  if (typeof apply !== 'function') throw new UsageError(`${operator} takes a function.`)
  noteDeclared(apply)
  const flow = flowOf(from)
  const id = flow.graph.numbered(operator)
  flow.graph.add({ kind, id, operator, inputs: [flow.id], apply: apply as (row: Row) => unknown, written })
  return handleOf({ ...flow, id, ...(kind === 'flatMap' && { table: undefined, fromTable: isFromTable(flow) }) })
}

export function addMerge<Out>(first: object, others: readonly object[]): Out {
  const flow = flowOf(first)
  const flows = [flow, ...others.map((other) => flowOf(other, flow))]
  const { graph } = flow
  const id = graph.add({
    kind: 'merge',
    id: graph.numbered('merge'),
    operator: 'merge',
    inputs: flows.map(({ id }) => id),
  })
  return handleOf({ graph, id, table: undefined, fromTable: flows.some(isFromTable) })
}
