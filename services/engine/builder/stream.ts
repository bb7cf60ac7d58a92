import type { Field } from '../aggregates/agg-types.js'
import { checkOptions } from '../diagnostics/check-options.js'
import { UsageError } from '../diagnostics/errors.js'
import type { CallContext, CallStep } from '../plan/steps.js'
import { toLength, toPositiveMillis } from '../time/duration.js'
import type { FixedWindow } from '../time/windows.js'
import { checkFields, flowOf, handleOf, listOf } from './flow.js'
import { Grouped } from './grouped.js'
import { type AnyJoinOptions, addJoin, type JoinOperator } from './joins.js'
import { addMerge, Rows } from './rows.js'
import type { Table, TableRows } from './table.js'
import { addLatest } from './table-steps.js'
import type { BoundsIf, CallOptions, Fields, JoinAs, Joined, JoinOptions, KeyOf, Unmatched, With } from './types.js'

/**
 * Records of type `R`, each of which happened once. Each call adds a step and gives a new stream, so one stream can
 * feed several.
 *
 * @example
 * t.source('orders', Order).filter((order) => order.cents > 0).to('paid', Order)
 */
export class Stream<R> extends Rows<R, 'stream'> {
  /**
   * Unites streams of one row type.
   *
   * @example
   * orders.merge(refunds).to('payments')
   */
  merge(...others: readonly Stream<R>[]): Stream<R>
  merge(...others: readonly (Stream<R> | Table<R> | TableRows<R>)[]): TableRows<R>
  merge(...others: readonly object[]): unknown {
    return addMerge(this, others)
  }

  /**
   * Makes a table of the latest row of each key, by event time.
   *
   * @example
   * const lastOrders = orders.toTable('last-order', { key: 'user' })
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

  /**
   * Applies a function that adds steps. Its stateful steps are named `name/step`, so it can be used more than once.
   *
   * @example
   * const once = (rows: Stream<Order>) => rows.groupBy('id').dedupe('once')
   * orders.pipe('orders', once).merge(refunds.pipe('refunds', once))
   */
  pipe<Out>(name: string, assembly: (stream: Stream<R>) => Out): Out {
    return flowOf(this).graph.within(name, () => assembly(this))
  }

  /**
   * Asks another system about each row, and adds its answer as a field. Rows keep their order. A crash repeats the
   * calls since the last checkpoint.
   *
   * @example
   * orders.call('risk', (order, { signal }) => riskOf(order, signal), { as: 'risk', timeout: '2s', fallback: () => null })
   */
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

  /**
   * Groups the rows by the values of some fields, for a step that keeps state. With no field, all rows are one group.
   *
   * @example
   * orders.groupBy('user', 'item').aggregate('totals', { cents: agg.sum('cents') })
   */
  groupBy<K extends Field<R> = never>(...fields: readonly (K | readonly K[])[]): Grouped<R, KeyOf<R, K>> {
    const flow = flowOf(this)
    const keys = fields.flat() as string[]
    checkFields(flow, 'groupBy', keys)
    return new Grouped(flow, { keys, window: undefined, early: false })
  }

  /**
   * Gives each matching pair, with the other side's row under `as`. It joins a stream `within` an interval or in a
   * `window`, a table as of each row's time, or the whole of bounded input.
   *
   * @example
   * orders.join('led-by', clicks, { on: 'user', as: 'click', within: ['-5m', '0s'] })
   */
  join<Other, const As extends string, W extends FixedWindow | undefined = undefined>(
    name: string,
    other: Stream<Other> | Table<Other>,
    options: JoinAs<R, Other, As, W>,
  ): Stream<Joined<R, As, Other, W>> {
    return joining('join', name, this, other, options)
  }

  /**
   * Like `join`, but also gives each row that matches nothing, with null under `as`.
   *
   * @example
   * orders.leftJoin('located', users, { on: { user: 'id' }, as: 'who' })
   */
  leftJoin<Other, const As extends string, W extends FixedWindow | undefined = undefined>(
    name: string,
    other: Stream<Other> | Table<Other>,
    options: JoinAs<R, Other, As, W>,
  ): Stream<Joined<R, As, Other | null, W>> {
    return joining('leftJoin', name, this, other, options)
  }

  /**
   * Like `join`, but also gives each of the other's rows that matches nothing. This side's key fields then hold its
   * key, and the rest are null.
   *
   * @example
   * orders.rightJoin('visits', clicks, { on: 'user', as: 'click', window: tumbling('1h') })
   */
  rightJoin<Other, const As extends string, W extends FixedWindow | undefined = undefined>(
    name: string,
    other: Stream<Other> | Table<Other>,
    options: JoinAs<R, Other, As, W>,
  ): Stream<Joined<Unmatched<R>, As, Other, W>> {
    return joining('rightJoin', name, this, other, options)
  }

  /**
   * Like `join`, but also gives the rows of either side that match nothing.
   *
   * @example
   * orders.outerJoin('matched', refunds, { on: 'id', as: 'refund', within: ['0s', '1d'] })
   */
  outerJoin<Other, const As extends string, W extends FixedWindow | undefined = undefined>(
    name: string,
    other: Stream<Other> | Table<Other>,
    options: JoinAs<R, Other, As, W>,
  ): Stream<Joined<Unmatched<R>, As, Other | null, W>> {
    return joining('outerJoin', name, this, other, options)
  }

  /**
   * Gives only the rows that match nothing, as they are.
   *
   * @example
   * clicks.antiJoin('never-bought', orders, { on: 'user', within: ['0s', '30m'] })
   */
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

declare module './kinds.js' {
  interface Kinds<R> {
    stream: Stream<R>
  }
}
