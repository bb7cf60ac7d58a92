import type { Aggregator, Field, TakesBack } from '../aggregates/agg.js'
import type { ToStreamStep } from '../plan/steps.js'
import type { Row } from '../schema.js'
import { attach, checkFields, type Flow, flowOf, handleOf, needsStream } from './flow.js'
import type { AnyJoinOptions, JoinOperator } from './joins.js'
import { merging, Rows } from './rows.js'
import type { Stream } from './stream.js'
import { addTableAggregate, addTableJoin, addTop } from './table-steps.js'
import type { Flat, KeyOf, Results, TableJoinOptions, TopOptions, Unmatched, With } from './types.js'

/**
 * What happened to one of a table's rows. `before` is null for a new row, and `after` for a deleted one.
 *
 * ```ts
 * orders.changes().filter(({ before, after }) => before?.status !== after?.status)
 * ```
 */
export interface Change<R> {
  before: R | null
  after: R | null
}

type JoinAs<L, R, As> = TableJoinOptions<L, R> & {
  /** The field that takes the other table's row. */
  readonly as: As
}

/**
 * A table's rows on their way to a sink, after `flatMap` or `merge`. They have no key of their own, so no stateful step takes them.
 *
 * ```ts
 * large.merge(small).to('all')
 * ```
 */
export class TableRows<R, Kind extends 'table' | 'tableRows' = 'tableRows'> extends Rows<R, Kind> {
  merge(...others: readonly (Stream<R> | Table<R> | TableRows<R>)[]): TableRows<R> {
    return merging(this, others)
  }

  /** Applies a sub-assembly. Its stateful steps are named `name/step`, so it can be used more than once. */
  pipe<Out>(name: string, assembly: (rows: this) => Out): Out
  /** One that is written for a stream may take a table if it has no stateful step. */
  pipe<Out>(name: string, assembly: (rows: Stream<R>) => Stream<Out>): TableRows<Out>
  pipe(name: string, assembly: (rows: never) => unknown): unknown {
    return flowOf(this).graph.within(name, () => assembly(this as never))
  }
}

/**
 * Rows of type `R` that replace one another by key. Each step after it follows their updates and deletes.
 *
 * ```ts
 * t.table('orders', Order, { key: 'id' }).groupBy('status').aggregate('by-status', { n: agg.count() }).to('counts')
 * ```
 */
export class Table<R> extends TableRows<R, 'table'> {
  /** With no field, all rows are one group. */
  groupBy<K extends Field<R> = never>(...fields: readonly (K | readonly K[])[]): GroupedTable<R, KeyOf<R, K>> {
    const flow = flowOf(this)
    const keys = fields.flat() as string[]
    checkFields(flow, 'groupBy', keys)
    return new GroupedTable(flow, keys)
  }

  /** Each pair of rows that match now. On the other table's key it keeps this table's key, and otherwise it has both. */
  join<Other, const As extends string>(
    name: string,
    other: Table<Other>,
    options: JoinAs<R, Other, As>,
  ): Table<With<R, Record<As, Other>>> {
    return joining('join', name, this, other, options)
  }

  /** Also gives each row that matches nothing, with null for the other side. */
  leftJoin<Other, const As extends string>(
    name: string,
    other: Table<Other>,
    options: JoinAs<R, Other, As>,
  ): Table<With<R, Record<As, Other | null>>> {
    return joining('leftJoin', name, this, other, options)
  }

  /** Also gives each of the other's rows that matches nothing, with its values in this side's `on` fields and null in the rest. */
  rightJoin<Other, const As extends string>(
    name: string,
    other: Table<Other>,
    options: JoinAs<R, Other, As>,
  ): Table<With<Unmatched<R>, Record<As, Other>>> {
    return joining('rightJoin', name, this, other, options)
  }

  /** Also gives the rows of either side that match nothing. */
  outerJoin<Other, const As extends string>(
    name: string,
    other: Table<Other>,
    options: JoinAs<R, Other, As>,
  ): Table<With<Unmatched<R>, Record<As, Other | null>>> {
    return joining('outerJoin', name, this, other, options)
  }

  /** Gives only the rows that match nothing, as they are. */
  antiJoin<Other>(
    name: string,
    other: Table<Other>,
    options: TableJoinOptions<R, Other> & { readonly as?: string },
  ): Table<R> {
    return joining('antiJoin', name, this, other, options)
  }

  /** Each change, with the old row and the new. */
  changes(): Stream<Change<R>> {
    return toStream(this, 'changes')
  }

  /** Every version of each row, in event time. A deletion gives nothing. */
  versions(): Stream<R> {
    return toStream(this, 'versions')
  }
}

/**
 * A table's rows by group. A row that changes leaves its old group and joins its new one.
 *
 * ```ts
 * orders.groupBy('status').top('largest', 3, { by: '-cents' })
 * ```
 */
export class GroupedTable<R, Key> {
  readonly #keys: readonly string[]

  constructor(flow: Flow, keys: readonly string[]) {
    attach(this, flow)
    this.#keys = keys
  }

  /** One row for each group that has any: its key fields, and a column for each aggregator. */
  aggregate<A extends Record<string, Aggregator<R, unknown> & TakesBack>>(
    name: string,
    columns: A,
  ): Table<Flat<Key & Results<A>>> {
    return handleOf(addTableAggregate(flowOf(this), name, this.#keys, columns))
  }

  /** The first `count` rows of each group, with a `rank` from 1. It is keyed by group and rank. */
  top(name: string, count: number, options: TopOptions<R>): Table<With<R, { rank: number }>> {
    return handleOf(addTop(flowOf(this), name, this.#keys, count, options as TopOptions<Row>))
  }
}

function joining<Out>(operator: JoinOperator, name: string, left: object, right: object, options: object): Out {
  const flow = flowOf(left)
  return handleOf(addTableJoin(operator, name, flow, flowOf(right, flow), { ...options } as AnyJoinOptions))
}

function toStream<Out>(table: object, kind: ToStreamStep['kind']): Out {
  const { graph, id: input } = flowOf(table)
  return handleOf({
    graph,
    id: graph.add({ kind, id: graph.numbered(kind), operator: kind, inputs: [input] }),
    table: undefined,
  })
}

// Topologies are compiled without checking types, so what does not compile is also refused by name.
for (const [{ prototype }, methods] of [
  [TableRows, ['call', 'toTable', 'groupBy', 'join', 'leftJoin', 'rightJoin', 'outerJoin', 'antiJoin']],
  [GroupedTable, ['window', 'reduce', 'mapGroups', 'coGroup', 'dedupe', 'process']],
] as const) {
  for (const method of methods) {
    const value = (name: unknown): never => {
      throw needsStream(typeof name === 'string' && method !== 'groupBy' ? `Step "${name}"` : method)
    }
    Object.defineProperty(prototype, method, { value })
  }
}
