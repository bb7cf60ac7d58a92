import type { Field } from '../aggregates/agg.js'
import { toLength, toPositiveMillis } from '../duration.js'
import { UsageError } from '../errors.js'
import { checkOptions } from '../options.js'
import type { CallContext, CallStep } from '../plan/steps.js'
import type { FixedWindow } from '../time/windows.js'
import { checkFields, flowOf, handleOf, listOf } from './flow.js'
import { Grouped } from './grouped.js'
import { type AnyJoinOptions, addJoin, type JoinOperator } from './joins.js'
import { merging, Rows } from './rows.js'
import type { Table, TableRows } from './table.js'
import { addLatest } from './table-steps.js'
import type { BoundsIf, CallOptions, Fields, JoinAs, Joined, JoinOptions, KeyOf, Unmatched, With } from './types.js'

/**
 * Records of type `R`, each of which happened once. Each call adds a step and gives a new stream, so one stream can feed several.
 *
 * ```ts
 * t.source('orders', Order).filter((order) => order.cents > 0).to('paid', Order)
 * ```
 */
export class Stream<R> extends Rows<R, 'stream'> {
  merge(...others: readonly Stream<R>[]): Stream<R>
  merge(...others: readonly (Stream<R> | Table<R> | TableRows<R>)[]): TableRows<R>
  merge(...others: readonly object[]): unknown {
    return merging(this, others)
  }

  /**
   * The latest row of each key, by event time, as a table.
   *
   * ```ts
   * const latest = quotes.toTable('latest', { key: 'symbol' })
   * ```
   */
  toTable(name: string, options: { readonly key: Fields<R> }): Table<R> {
    const flow = flowOf(this)
    const id = flow.graph.named('toTable', name)
    checkOptions(`Step "${id}"`, options, ['key'])
    const key = listOf<string>(options?.key)
    if (key.length === 0) throw new UsageError(`Step "${id}" needs its key fields, as in { key: 'id' }.`)
    checkFields(flow, id, key)
    return handleOf(addLatest(flow, id, 'toTable', key))
  }

  /** Applies a sub-assembly. Its stateful steps are named `name/step`, so it can be used more than once. */
  pipe<Out>(name: string, assembly: (stream: Stream<R>) => Out): Out {
    return flowOf(this).graph.within(name, () => assembly(this))
  }

  /** Asks another system about each row, and adds its answer as a field. Rows keep their order. */
  call<Answer, const As extends string, Fallback = never>(
    name: string,
    ask: (row: R, context: CallContext) => Answer | Promise<Answer>,
    options: CallOptions<R, As, Fallback>,
  ): Stream<With<R, Record<As, Answer | Awaited<Fallback>>>> {
    const { graph, id: input } = flowOf(this)
    const id = graph.named('call', name)
    checkOptions(`Step "${id}"`, options, ['as', 'concurrency', 'timeout', 'retries', 'backoff', 'fallback'])
    const { as, concurrency = 16, timeout = '10s', retries = 5, backoff = '200ms', fallback } = { ...options }
    if (typeof as !== 'string' || !(concurrency >= 1 && retries >= 0)) {
      throw new UsageError(
        `Step "${id}" needs a field for its answer in \`as\`, a concurrency from 1 and retries from 0.`,
      )
    }
    const timing = { timeout: toPositiveMillis(timeout, 'timeout'), backoff: toLength(backoff, 'backoff') }
    const functions = { apply: ask, fallback } as Pick<CallStep, 'apply' | 'fallback'>
    graph.add({
      kind: 'call',
      id,
      operator: 'call',
      inputs: [input],
      as,
      concurrency,
      retries,
      ...timing,
      ...functions,
    })
    return new Stream({ graph, id, table: undefined })
  }

  /** With no field, all rows are one group. */
  groupBy<K extends Field<R> = never>(...fields: readonly (K | readonly K[])[]): Grouped<R, KeyOf<R, K>> {
    const flow = flowOf(this)
    const keys = fields.flat() as string[]
    checkFields(flow, 'groupBy', keys)
    return new Grouped(flow, { keys, window: undefined, early: false })
  }

  /** Joins a stream `within` an interval or in a `window`, a table as of each row's time, or the whole of bounded input. */
  join<Other, const As extends string, W extends FixedWindow | undefined = undefined>(
    name: string,
    other: Stream<Other> | Table<Other>,
    options: JoinAs<R, Other, As, W>,
  ): Stream<Joined<R, As, Other, W>> {
    return joining('join', name, this, other, options)
  }

  /** Also gives each row that matches nothing, with null for the other side. */
  leftJoin<Other, const As extends string, W extends FixedWindow | undefined = undefined>(
    name: string,
    other: Stream<Other> | Table<Other>,
    options: JoinAs<R, Other, As, W>,
  ): Stream<Joined<R, As, Other | null, W>> {
    return joining('leftJoin', name, this, other, options)
  }

  /** Also gives each of the other's rows that matches nothing, with its key in this side's key fields and null in the rest. */
  rightJoin<Other, const As extends string, W extends FixedWindow | undefined = undefined>(
    name: string,
    other: Stream<Other> | Table<Other>,
    options: JoinAs<R, Other, As, W>,
  ): Stream<Joined<Unmatched<R>, As, Other, W>> {
    return joining('rightJoin', name, this, other, options)
  }

  outerJoin<Other, const As extends string, W extends FixedWindow | undefined = undefined>(
    name: string,
    other: Stream<Other> | Table<Other>,
    options: JoinAs<R, Other, As, W>,
  ): Stream<Joined<Unmatched<R>, As, Other | null, W>> {
    return joining('outerJoin', name, this, other, options)
  }

  /** Gives only the rows that match nothing, as they are. */
  antiJoin<Other, W extends FixedWindow | undefined = undefined>(
    name: string,
    other: Stream<Other> | Table<Other>,
    options: JoinOptions<R, Other, W> & { readonly as?: string },
  ): Stream<With<R, BoundsIf<W>>> {
    return joining('antiJoin', name, this, other, options)
  }
}

function joining<Out>(operator: JoinOperator, name: string, left: object, right: object, options: object): Stream<Out> {
  const flow = flowOf(left)
  return new Stream(addJoin(operator, name, flow, flowOf(right, flow), { ...options } as AnyJoinOptions))
}
