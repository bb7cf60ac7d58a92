import type { Aggregator, Field, TakesBack } from '../aggregates/agg-types.js'
import type { ToStreamStep } from '../plan/steps.js'
import type { Row } from '../records/schema.js'
import { attach, checkFields, flowOf, handleOf, needsStream } from './flow.js'
import type { Flow } from './graph.js'
import { Grouped, Groups } from './grouped.js'
import type { AnyJoinOptions, JoinOperator } from './joins.js'
import type { Kinds } from './kinds.js'
import { addMerge, Rows } from './rows.js'
import { addTableAggregate, addTableJoin, addTop } from './table-steps.js'
import type { Flat, KeyOf, Results, TableJoinOptions, TopOptions, Unmatched, With } from './types.js'

/**
 * What happened to one of a table's rows. `before` is null for a new row, and `after` for a deleted one.
 *
 * @example
 * accounts.changes().filter(({ before, after }) => before?.status !== after?.status)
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
 * A table's rows on their way to a sink, after `flatMap` or `merge`. They have no key of their own, so no stateful step
 * takes them.
 *
 * @example
 * accounts.flatMap(({ id, user }) => [{ id }, { user }]).to('mentions')
 */
export class TableRows<R, Kind extends 'table' | 'tableRows' = 'tableRows'> extends Rows<R, Kind> {
  /**
   * Unites these rows with others of the same type, on their way to a sink.
   *
   * @example
   * const { large, rest } = accounts.branch({ large: (account) => account.cents > 10_000 })
   * large.merge(rest.filter((account) => account.status === 'open')).to('watched')
   */
  merge(...others: readonly (Kinds<R>['stream'] | Table<R> | TableRows<R>)[]): TableRows<R> {
    return addMerge(this, others)
  }

  /**
   * Applies a function that adds steps. Its stateful steps are named `name/step`, so it can be used more than once.
   *
   * @example
   * accounts.pipe('accounts', (rows) => rows.groupBy('status').aggregate('count', { n: agg.count() }))
   */
  pipe<Out>(name: string, assembly: (rows: this) => Out): Out
  /** One that is written for a stream may take a table if it has no stateful step. */
  pipe<Out>(name: string, assembly: (rows: Kinds<R>['stream']) => Kinds<Out>['stream']): TableRows<Out>
  pipe(name: string, assembly: (rows: never) => unknown): unknown {
    return flowOf(this).graph.within(name, () => assembly(this as never))
  }
}

/**
 * Rows of type `R` that replace one another by key. Each step after it follows their updates and deletes.
 *
 * @example
 * t.table('orders', Order, { key: 'id' }).groupBy('status').aggregate('by-status', { n: agg.count() }).to('counts')
 */
export class Table<R> extends TableRows<R, 'table'> {
  /**
   * Groups the rows by the values of some fields, for `aggregate` or `top`. With no field, all rows are one group.
   *
   * @example
   * accounts.groupBy('status').aggregate('by-status', { n: agg.count() })
   */
  groupBy<K extends Field<R> = never>(...fields: readonly (K | readonly K[])[]): GroupedTable<R, KeyOf<R, K>> {
    const flow = flowOf(this)
    const keys = fields.flat() as string[]
    checkFields(flow, 'groupBy', keys)
    return new GroupedTable(flow, keys)
  }

  /**
   * Gives each pair of rows that match now. A join on the other table's key keeps this table's key, and any other is
   * keyed by both.
   *
   * @example
   * accounts.join('owned', users, { on: { user: 'id' }, as: 'owner' })
   */
  join<Other, const As extends string>(
    name: string,
    other: Table<Other>,
    options: JoinAs<R, Other, As>,
  ): Table<With<R, Record<As, Other>>> {
    return joining('join', name, this, other, options)
  }

  /**
   * Like `join`, but also gives each row that matches nothing, with null under `as`.
   *
   * @example
   * accounts.leftJoin('owned', users, { on: { user: 'id' }, as: 'owner' })
   */
  leftJoin<Other, const As extends string>(
    name: string,
    other: Table<Other>,
    options: JoinAs<R, Other, As>,
  ): Table<With<R, Record<As, Other | null>>> {
    return joining('leftJoin', name, this, other, options)
  }

  /**
   * Like `join`, but also gives each of the other's rows that matches nothing. This side's `on` fields then hold its
   * values, and the rest are null.
   *
   * @example
   * accounts.rightJoin('owned', users, { on: { user: 'id' }, as: 'owner' })
   */
  rightJoin<Other, const As extends string>(
    name: string,
    other: Table<Other>,
    options: JoinAs<R, Other, As>,
  ): Table<With<Unmatched<R>, Record<As, Other>>> {
    return joining('rightJoin', name, this, other, options)
  }

  /**
   * Like `join`, but also gives the rows of either side that match nothing.
   *
   * @example
   * accounts.outerJoin('owned', users, { on: { user: 'id' }, as: 'owner' })
   */
  outerJoin<Other, const As extends string>(
    name: string,
    other: Table<Other>,
    options: JoinAs<R, Other, As>,
  ): Table<With<Unmatched<R>, Record<As, Other | null>>> {
    return joining('outerJoin', name, this, other, options)
  }

  /**
   * Gives only the rows that match nothing, as they are.
   *
   * @example
   * users.antiJoin('no-account', accounts, { on: { id: 'user' } })
   */
  antiJoin<Other>(
    name: string,
    other: Table<Other>,
    options: TableJoinOptions<R, Other> & { readonly as?: string },
  ): Table<R> {
    return joining('antiJoin', name, this, other, options)
  }

  /**
   * Makes a stream of the table's changes, each with the old row and the new.
   *
   * @example
   * accounts.changes().filter(({ after }) => after === null).to('deleted')
   */
  changes(): Kinds<Change<R>>['stream'] {
    return toStream(this, 'changes')
  }

  /**
   * Makes a stream of every version of each row, in event time. A deletion gives nothing.
   *
   * @example
   * accounts.versions().groupBy('user').window(tumbling('1h')).aggregate('edits', { n: agg.count() })
   */
  versions(): Kinds<R>['stream'] {
    return toStream(this, 'versions')
  }
}

/**
 * A table's rows by group. A row that changes leaves its old group and joins its new one.
 *
 * @example
 * accounts.groupBy('status').top('largest', 3, { by: '-cents' })
 */
export class GroupedTable<R, Key> {
  readonly #keys: readonly string[]

  constructor(flow: Flow, keys: readonly string[]) {
    attach(this, flow)
    this.#keys = keys
  }

  /**
   * Gives one row for each group that has any, with its key fields and a column for each aggregator.
   *
   * @example
   * accounts.groupBy('user').aggregate('balances', { cents: agg.sum('cents') })
   */
  aggregate<A extends Record<string, Aggregator<R, unknown> & TakesBack>>(
    name: string,
    columns: A,
  ): Table<Flat<Key & Results<A>>> {
    return handleOf(addTableAggregate(flowOf(this), name, this.#keys, columns))
  }

  /**
   * Gives the first `count` rows of each group, with a `rank` from 1. The result is keyed by group and rank.
   *
   * @example
   * accounts.groupBy().top('richest', 10, { by: '-cents' })
   */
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

const groupMethods = [Groups, Grouped].flatMap(({ prototype }) => Object.getOwnPropertyNames(prototype))

// Topologies are compiled without checking types, so what does not compile is also refused by name.
for (const [{ prototype }, methods] of [
  [TableRows, ['call', 'toTable', 'groupBy', 'join', 'leftJoin', 'rightJoin', 'outerJoin', 'antiJoin']],
  [GroupedTable, groupMethods.filter((method) => !(method in GroupedTable.prototype))],
] as const) {
  for (const method of methods) {
    const value = (name: unknown): never => {
      throw needsStream(typeof name === 'string' && method !== 'groupBy' ? `Step "${name}"` : method)
    }
    Object.defineProperty(prototype, method, { value })
  }
}

declare module './kinds.js' {
  interface Kinds<R> {
    table: Table<R>
    tableRows: TableRows<R>
  }
}
