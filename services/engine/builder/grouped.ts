import { type Aggregation, type Aggregator, agg } from '../aggregates/agg.js'
import { WINDOW_FIELDS } from '../aggregates/result-rows.js'
import { type Duration, toPositiveMillis } from '../duration.js'
import { UsageError } from '../errors.js'
import { checkOptions } from '../options.js'
import type { GroupsStep, KeyedStep, ProcessStep } from '../plan/steps.js'
import type { Row } from '../schema.js'
import { isFixed, type Window } from '../time/windows.js'
import { columnsOf, sortFieldsOf } from './columns.js'
import { attach, type Flow, flowOf, handleOf } from './flow.js'
import type { Stream } from './stream.js'
import type { Table } from './table.js'
import type { Flat, GroupOptions, NoFields, ProcessOptions, Results, WindowBounds, With } from './types.js'

/** With no window, an aggregate is a table. */
type Result<Bounds, R> = Bounds extends WindowBounds ? Stream<R> : Table<R>

export interface Grouping {
  readonly keys: readonly string[]
  readonly window: Window | undefined
  readonly early: boolean
}

const groupings = new WeakMap<object, Grouping>()

/** Rows by key, and perhaps by window. `Bounds` is what a window adds to each result. */
export class Groups<R, Key, Bounds> {
  constructor(flow: Flow, grouping: Grouping) {
    attach(this, flow)
    groupings.set(this, grouping)
  }

  /** One row for each group: its key fields, its window's bounds, and a column for each aggregator. With no window it is a table. */
  aggregate<A extends Record<string, Aggregator<R, unknown>>>(
    name: string,
    columns: A,
  ): Result<Bounds, Flat<Key & Bounds & Results<A>>> {
    return aggregating(this, 'aggregate', name, columns)
  }

  /** Folds each group's rows in event order, from the first row or from `initial`. The result has the state's fields. */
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

  /** Calls a function with each whole group, when its window closes or bounded input ends. */
  mapGroups<Out extends object>(
    name: string,
    apply: (rows: R[], group: Flat<Key & Bounds>) => Iterable<Out>,
    options?: GroupOptions<R>,
  ): Stream<Out> {
    return gathering('mapGroups', name, [this], options, ([rows], group) =>
      apply(rows as R[], group as Flat<Key & Bounds>),
    )
  }

  /** The same over two inputs, either of which may have no rows for a key. The window is this side's. */
  coGroup<Other, OtherKey, Out extends object>(
    name: string,
    other: Grouped<Other, OtherKey>,
    apply: (rows: R[], others: Other[], group: Flat<Key & Bounds>) => Iterable<Out>,
    options?: GroupOptions<NoInfer<R | Other>>,
  ): Stream<Out> {
    return gathering('coGroup', name, [this, other], options, ([rows, others], group) =>
      apply(rows as R[], others as Other[], group as Flat<Key & Bounds>),
    )
  }
}

export class Grouped<R, Key> extends Groups<R, Key, NoFields> {
  /** With `early`, a live run also emits each open window's result so far, at every checkpoint at which it has changed. */
  window(window: Window, options: { readonly early?: boolean } = {}): Groups<R, Key, WindowBounds> {
    checkOptions('window', options, ['early'])
    if (typeof window?.kind !== 'string') throw new UsageError("window takes a window, such as tumbling('1m').")
    return new Groups(flowOf(this), { ...groupingOf(this), window, early: options.early ?? false })
  }

  /** Passes each key's first row. With `within`, the key is forgotten once that long after the row has passed. */
  dedupe(name: string, options: { readonly within?: Duration } = {}): Stream<R> {
    checkOptions(`Step "${name}"`, options, ['within'])
    const { within } = options
    const millis = within === undefined ? undefined : toPositiveMillis(within, 'within')
    return adding(this, { kind: 'dedupe', ...common('dedupe', name, [this]), within: millis })
  }

  /** The user's own logic for each key, with state and event-time timers. Rows and timers come in event order. */
  process<State = unknown, Out extends object = Row>(
    name: string,
    options: ProcessOptions<R, Key, State, Out>,
  ): Stream<Out> {
    checkOptions(`Step "${name}"`, options, ['state', 'output', 'ttl', 'onRecord', 'onTimer'])
    if (typeof options?.onRecord !== 'function') throw new UsageError(`Step "${name}" needs an onRecord function.`)
    const { state, output, ttl, onRecord, onTimer } = options
    const step: ProcessStep = {
      kind: 'process',
      ...common('process', name, [this]),
      state,
      output,
      ttl: ttl === undefined ? undefined : toPositiveMillis(ttl, 'ttl'),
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
): Stream<Out> {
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
