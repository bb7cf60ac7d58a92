import { agg } from '../aggregates/agg.js'
import type { Aggregator } from '../aggregates/agg-types.js'
import type { Aggregation } from '../aggregates/aggregation.js'
import { WINDOW_FIELDS } from '../aggregates/result-rows.js'
import { checkOptions } from '../diagnostics/check-options.js'
import { UsageError } from '../diagnostics/errors.js'
import type { GroupsStep, KeyedStep, ProcessStep, StepTraits } from '../plan/steps.js'
import type { Row } from '../records/schema.js'
import { type Duration, formatDuration, toPositiveMillis } from '../time/duration.js'
import { isFixed, type Window } from '../time/windows.js'
import { typeOfSchema } from '../types/schema-type.js'
import { asRecord, UNKNOWN } from '../types/value-type.js'
import { columnsOf, sortFieldsOf } from './columns.js'
import { attach, flowOf, handleOf } from './flow.js'
import type { Flow } from './graph.js'
import type { Kinds } from './kinds.js'
import { addTop } from './table-steps.js'
import type { Flat, GroupOptions, NoFields, ProcessOptions, Results, TopOptions, WindowBounds, With } from './types.js'

/** With no window, an aggregate is a table. */
type Result<Bounds, R> = Bounds extends WindowBounds ? Kinds<R>['stream'] : Kinds<R>['table']

export interface Grouping {
  readonly keys: readonly string[]
  readonly window: Window | undefined
  readonly early: boolean
}

const groupings = new WeakMap<object, Grouping>()

/**
 * Rows grouped by key, and perhaps by window, that wait for an aggregate. `Bounds` is what a window adds to each
 * result.
 *
 * @example
 * const minutes = orders.groupBy('user').window(tumbling('1m'))
 * minutes.aggregate('per-minute', { orders: agg.count() }).to('counts')
 */
export class Groups<R, Key, Bounds> {
  constructor(flow: Flow, grouping: Grouping) {
    attach(this, flow)
    groupings.set(this, grouping)
  }

  /**
   * Gives one row for each group, with its key fields, its window's bounds and a column for each aggregator. With no
   * window the result is a table.
   *
   * @example
   * orders.groupBy('user').aggregate('spending', { orders: agg.count(), cents: agg.sum('cents') })
   */
  aggregate<A extends Record<string, Aggregator<R, unknown>>>(
    name: string,
    columns: A,
  ): Result<Bounds, Flat<Key & Bounds & Results<A>>> {
    return aggregating(this, 'aggregate', name, columns)
  }

  /**
   * Folds each group's rows in event order, starting from `initial` or from the first row. The result has the state's
   * fields, with the key and the window.
   *
   * @example
   * clicks.groupBy('user').reduce('paths', ({ path }, click) => ({ path: `${path}/${click.page}` }), { path: '' })
   */
  reduce(name: string, fold: (state: R, row: R) => R): Result<Bounds, With<R, Key & Bounds>>
  reduce<S extends object>(
    name: string,
    fold: (state: S, row: R) => S,
    initial: S,
  ): Result<Bounds, With<S, Key & Bounds>>
  reduce(name: string, fold: (state: never, row: R) => unknown, initial: unknown = null): unknown {
    const add = (state: unknown, row: R): unknown => (state === null ? row : fold(state as never, row))
    return aggregating(this, 'reduce', name, { state: agg.custom({ init: () => initial, add }) })
  }

  /**
   * Calls a function with all the rows of each group, when its window closes or bounded input ends. One group must fit
   * in memory.
   *
   * @example
   * orders.groupBy('user').window(tumbling('1h')).mapGroups('largest', (rows) => rows.slice(0, 3), { sortBy: '-cents' })
   */
  mapGroups<Out extends object>(
    name: string,
    apply: (rows: R[], group: Flat<Key & Bounds>) => Iterable<Out>,
    options?: GroupOptions<R>,
  ): Kinds<Out>['stream'] {
    return gathering('mapGroups', name, [this], options, ([rows], group) =>
      apply(rows as R[], group as Flat<Key & Bounds>),
    )
  }

  /**
   * Calls a function with each key's rows from two inputs, either of which may have none. Give the window on this side
   * alone.
   *
   * @example
   * orders.groupBy('user').window(tumbling('1h')).coGroup('both', clicks.groupBy('user'), (bought, seen, { user }) => [
   *   { user, bought: bought.length, seen: seen.length },
   * ])
   */
  coGroup<Other, OtherKey, Out extends object>(
    name: string,
    other: Grouped<Other, OtherKey>,
    apply: (rows: R[], others: Other[], group: Flat<Key & Bounds>) => Iterable<Out>,
    options?: GroupOptions<NoInfer<R | Other>>,
  ): Kinds<Out>['stream'] {
    return gathering('coGroup', name, [this, other], options, ([rows, others], group) =>
      apply(rows as R[], others as Other[], group as Flat<Key & Bounds>),
    )
  }
}

/**
 * A stream's rows by key, as `groupBy` gives them. The next step keeps state for each key.
 *
 * @example
 * const byUser = orders.groupBy('user')
 * byUser.dedupe('first-order').to('new-buyers')
 */
export class Grouped<R, Key> extends Groups<R, Key, NoFields> {
  /**
   * Divides each key's rows into windows. With `early`, a live run also emits each open window's result so far, at
   * every checkpoint at which it has changed.
   *
   * @example
   * orders.groupBy('item').window(tumbling('1h'), { early: true }).aggregate('hourly', { sold: agg.count() })
   */
  window(window: Window, options: { readonly early?: boolean } = {}): Groups<R, Key, WindowBounds> {
    checkOptions('window', options, ['early'])
    if (typeof window?.kind !== 'string') throw new UsageError("window takes a window, such as tumbling('1m').")
    return new Groups(flowOf(this), { ...groupingOf(this), window, early: options.early ?? false })
  }

  /**
   * Gives the first `count` rows of each group so far, with a `rank` from 1, as a table that is keyed by group and rank.
   * The earlier row wins a tie. It keeps no other rows.
   *
   * @example
   * orders.groupBy('item').top('largest', 10, { by: '-cents' }).to('largest-orders')
   */
  top(name: string, count: number, options: TopOptions<R>): Kinds<With<R, { rank: number }>>['table'] {
    return handleOf(addTop(flowOf(this), name, groupingOf(this).keys, count, options as TopOptions<Row>))
  }

  /**
   * Passes each key's first row and drops the others. With `within`, the key is forgotten that long after the row that
   * passed.
   *
   * @example
   * orders.groupBy('id').dedupe('once', { within: '1h' })
   */
  dedupe(name: string, options: { readonly within?: Duration } = {}): Kinds<R>['stream'] {
    checkOptions(`Step "${name}"`, options, ['within'])
    const { within } = options
    const millis = within === undefined ? undefined : toPositiveMillis(within, 'within')
    const traits: StepTraits = {
      settings: { within: millis === undefined ? 'for ever' : formatDuration(millis) },
      details: millis === undefined ? [] : [`within ${formatDuration(millis)}`],
      measuresTime: millis !== undefined,
      reportsAbsence: false,
      rowType: 'input',
    }
    return adding(this, { kind: 'dedupe', ...common('dedupe', name, [this]), within: millis, traits })
  }

  /**
   * Runs your own logic for each key, with state and event-time timers. Rows and timers come in event order.
   *
   * @example
   * clicks.groupBy('user').process('gone-quiet', {
   *   onRecord: (_click, ctx) => ctx.setTimer('quiet', ctx.time + 60_000),
   *   onTimer: (_id, ctx) => ctx.emit({ user: ctx.key.user }),
   * })
   */
  process<State = unknown, Out extends object = Row>(
    name: string,
    options: ProcessOptions<R, Key, State, Out>,
  ): Kinds<Out>['stream'] {
    checkOptions(`Step "${name}"`, options, ['state', 'output', 'ttl', 'onRecord', 'onTimer'])
    if (typeof options?.onRecord !== 'function') throw new UsageError(`Step "${name}" needs an onRecord function.`)
    const { state, output, onRecord, onTimer } = options
    const ttl = options.ttl === undefined ? undefined : toPositiveMillis(options.ttl, 'ttl')
    const traits: StepTraits = {
      settings: {
        'time to live': ttl === undefined ? 'none' : formatDuration(ttl),
        state: state ? 'with a schema' : 'with no schema',
      },
      details: ttl === undefined ? [] : [`ttl ${formatDuration(ttl)}`],
      measuresTime: ttl !== undefined || onTimer !== undefined,
      reportsAbsence: onTimer !== undefined,
      rowType: output ? { ...asRecord(typeOfSchema(output.avro)), open: true } : UNKNOWN,
    }
    const step: ProcessStep = {
      kind: 'process',
      ...common('process', name, [this]),
      state,
      output,
      ttl,
      traits,
      onRecord: onRecord.bind(options) as ProcessStep['onRecord'],
      onTimer: onTimer?.bind(options) as ProcessStep['onTimer'],
    }
    return adding(this, step)
  }
}

function groupingOf(groups: object): Grouping {
  const grouping = groupings.get(groups)
  if (grouping === undefined)
    throw new UsageError("coGroup takes the result of a stream's groupBy. Put .versions() after a table.")
  return grouping
}

function common(
  operator: string,
  name: string,
  sides: readonly object[],
): Pick<KeyedStep, 'id' | 'operator' | 'inputs' | 'keys'> {
  const first = flowOf(sides[0])
  const keys = sides.map((side) => groupingOf(side).keys)
  return { id: first.graph.named(operator, name), operator, inputs: sides.map((side) => flowOf(side, first).id), keys }
}

function adding<Out>(groups: object, step: KeyedStep, table?: Flow['table']): Out {
  const { graph } = flowOf(groups)
  return handleOf({ graph, id: graph.add(step), table })
}

function aggregating<Out>(
  groups: object,
  operator: 'aggregate' | 'reduce',
  name: string,
  given: Record<string, Aggregation>,
): Out {
  const { keys, window, early } = groupingOf(groups)
  const base = common(operator, name, [groups])
  const spread = operator === 'reduce'
  const taken = spread ? [] : [...keys, ...(window ? WINDOW_FIELDS : [])]
  const columns = columnsOf(flowOf(groups), base.id, given, taken)
  const step: KeyedStep = { kind: 'aggregate', ...base, window, early, ...columns, spread, inEventTime: false }
  return adding(groups, step, window ? undefined : { key: keys, reference: false })
}

function gathering<Out>(
  operator: string,
  name: string,
  sides: readonly object[],
  options: { readonly sortBy?: string | readonly string[] } | undefined,
  apply: GroupsStep['apply'],
): Kinds<Out>['stream'] {
  const base = common(operator, name, sides)
  checkOptions(`Step "${base.id}"`, options, ['sortBy'])
  const { window, early, keys } = groupingOf(sides[0])
  if (early || (window !== undefined && !isFixed(window))) {
    throw new UsageError(`Step "${base.id}" takes a tumbling or hopping window with no early results, or no window.`)
  }
  if (sides.slice(1).some((side) => groupingOf(side).keys.length !== keys.length || groupingOf(side).window)) {
    throw new UsageError(
      `Step "${base.id}": group both sides by as many fields, and give the window on the first alone.`,
    )
  }
  const [sortBy] = sides.map((side) => sortFieldsOf(flowOf(side), base.id, options?.sortBy))
  return adding(sides[0], { kind: 'groups', ...base, window, sortBy, apply })
}
