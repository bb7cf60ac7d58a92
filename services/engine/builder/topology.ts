/**
 * The builder starts here. A topology is a function that adds steps to a `Graph`, through the methods of streams and
 * tables. It is run anew for each plan, on every thread. Topologies are compiled without checking types, so each method
 * also checks its arguments.
 */

import { checkOptions } from '../diagnostics/check-options.js'
import { messageOf, TidemarkError, UsageError } from '../diagnostics/errors.js'
import { atUserCode } from '../diagnostics/user-stack.js'
import { optionalFieldsOf } from '../plan/missing-fields.js'
import { type Param, type ParamTexts, refuseUnknownParams, resolveParam } from '../plan/params.js'
import type { OnError, Plan } from '../plan/plan.js'
import { MAX_SOURCES } from '../records/order.js'
import { type AnySchema, type Row, type Schema, statedOption } from '../records/schema.js'
import { toLength, toPositiveMillis } from '../time/duration.js'
import { checkFields, listOf, schemaAndOptions } from './flow.js'
import { checkName, type Flow, Graph } from './graph.js'
import { type MetaOption, messageFieldOf, topicsText, type WithMeta } from './messages.js'
import { Stream } from './stream.js'
import { Table, TableRows } from './table.js'
import { addLatest } from './table-steps.js'
import type { SourceOptions, TableOptions } from './types.js'

const DEFAULT_IDLE = '30s'

/**
 * A counter of your own, shown in a run's summary and metrics. It counts where the function runs, so a record that is
 * worked on again after a crash counts again.
 *
 * @example
 * const seen: Counter = t.counter('seen')
 */
export interface Counter {
  /**
   * Adds `amount`, or 1. A counter only goes up.
   *
   * @example
   * const free = t.counter('free')
   * orders.filter((order) => {
   *   if (order.cents === 0) free.add()
   *   return order.cents > 0
   * })
   */
  add(amount?: number): void
}

interface Meta<M> {
  /** Adds a field of this name, with each message's key, headers, topic, partition, offset and timestamp. */
  readonly meta?: M
}

type AnyMeta = MetaOption | undefined

/**
 * What a topology's function is given, to declare its sources, parameters and counters.
 *
 * @example
 * const readOrders = (t: TopologyBuilder) => t.source('orders', Order, { time: 'ts', grace: '5s' })
 */
export interface TopologyBuilder {
  /**
   * Declares a stream of records, which is read from a topic in a live run and from files in a replay.
   *
   * @example
   * const orders = t.source('orders', Order, { time: 'ts', grace: '5s' })
   */
  source<R, const M extends AnyMeta = AnyMeta>(
    name: string,
    schema: Schema<R, unknown>,
    options?: SourceOptions<NoInfer<WithMeta<R, M>>> & Meta<M>,
  ): Stream<WithMeta<R, M>>
  /**
   * Declares a stream with no schema. CSV cells are then text, and JSON is as it comes.
   *
   * @example
   * const clicks = t.source<{ ts: number; page: string }>('clicks', { time: 'ts', grace: '5s' })
   */
  source<R = Row, const M extends AnyMeta = AnyMeta>(
    name: string,
    options?: SourceOptions<NoInfer<WithMeta<R, M>>> & Meta<M>,
  ): Stream<WithMeta<R, M>>
  /**
   * Declares rows that replace one another by key. With a `time`, a stream is joined to it as of each record's time.
   * Without, it is reference data.
   *
   * @example
   * const orders = t.table('orders', Order, { key: 'id' })
   */
  table<R, const M extends AnyMeta = AnyMeta>(
    name: string,
    schema: Schema<R, unknown>,
    options: TableOptions<NoInfer<WithMeta<R, M>>> & Meta<M>,
  ): Table<WithMeta<R, M>>
  table<R = Row, const M extends AnyMeta = AnyMeta>(
    name: string,
    options: TableOptions<NoInfer<WithMeta<R, M>>> & Meta<M>,
  ): Table<WithMeta<R, M>>
  /**
   * Declares a parameter, and gives the value of `--param name=...`.
   *
   * @example
   * const least = t.param('least', param.integer({ default: 100 }))
   */
  param<T>(name: string, declared: Param<T>): T
  /**
   * Declares a counter, which is shown in the run's summary and metrics.
   *
   * @example
   * const dropped = t.counter('dropped')
   */
  counter(name: string): Counter
}

/**
 * The third argument of `topology`.
 *
 * @example
 * const options: TopologyOptions = { onError: 'dead-letter' }
 */
export interface TopologyOptions {
  /**
   * For a result that fails in a `map`, a sink or the like after a keyed step or a `call`. By default the run stops. With
   * `dead-letter` the row is kept among the job's dead letters, or a replay's rejects, and the run goes on.
   */
  readonly onError?: OnError
}

/**
 * What `topology()` gives. `run`, `replay` and `testDriver` take one.
 *
 * @example
 * const copyOf = (name: string): Topology => topology(`copy-${name}`, (t) => t.source(name).to(`${name}-copy`))
 */
export interface Topology extends TopologyOptions {
  readonly kind: 'topology'
  readonly name: string
  readonly define: (builder: TopologyBuilder) => void
}

/**
 * Declares a topology: its sources, steps and sinks. Make it a module's default export, and the same code runs live, in
 * a replay and in tests.
 *
 * @example
 * export default topology('orders-a-minute', (t) => {
 *   t.source('orders', Order, { time: 'ts', grace: '5s' })
 *     .groupBy('user')
 *     .window(tumbling('1m'))
 *     .aggregate('per-minute', { orders: agg.count() })
 *     .to('counts')
 * })
 */
export function topology(
  name: string,
  define: (builder: TopologyBuilder) => void,
  options: TopologyOptions = {},
): Topology {
  checkOptions('A topology', options, ['onError'])
  const { onError = 'stop' } = options
  if (!['stop', 'dead-letter'].includes(onError))
    throw new UsageError("A topology's onError is 'stop' or 'dead-letter'.")
  return { kind: 'topology', name: checkName('topology', name), define, onError }
}

/** `origin` says where the value came from, for the error. */
export function asTopology(value: unknown, origin: string): Topology {
  if ((value as Topology | undefined)?.kind === 'topology') return value as Topology
  throw new UsageError(`${origin} is not a topology. Its default export must be topology('name', (t) => { ... }).`)
}

export function planOf({ name, define, onError = 'stop' }: Topology, params: ParamTexts = {}): Plan {
  const graph = new Graph(handleFor)
  const declared = new Map<string, string>()
  const builder: TopologyBuilder = {
    source: (...given: SourceArguments) => addSource(graph, 'source', ...given),
    table: (...given: SourceArguments) => addSource(graph, 'table', ...given),
    param(paramName, param) {
      const value = resolveParam(paramName, param, params)
      declared.set(paramName, String(value))
      return value
    },
    counter(counterName) {
      const cell = { name: checkName('counter', counterName), value: 0 }
      graph.counters.push(cell)
      return {
        add(amount = 1) {
          if (!(amount >= 0)) throw new RangeError(`counter "${counterName}" only goes up, and was given ${amount}`)
          cell.value += amount
        },
      }
    },
  } as TopologyBuilder
  try {
    define(builder)
  } catch (error) {
    if (error instanceof TidemarkError) throw error
    throw new TidemarkError(
      `Topology "${name}" failed while it was being built: ${messageOf(error)}${atUserCode(error)}`,
      { cause: error },
    )
  }
  refuseUnknownParams(`Topology "${name}"`, [...declared.keys()], params)
  return graph.toPlan(name, onError, Object.fromEntries([...declared].sort()))
}

type AnyOptions = Partial<TableOptions<Row>> & Meta<MetaOption>
type SourceArguments = [name: string, second?: AnySchema | AnyOptions, third?: AnyOptions]

function addSource(graph: Graph, operator: 'source' | 'table', ...[name, second, third]: SourceArguments): object {
  const [schema, options = {}] = schemaAndOptions(second, third)
  const { time, grace, idle = DEFAULT_IDLE, closeAfterQuiet, otherTypes = 'bad' } = options
  const id = `source:${checkName(operator, name)}`
  const shared = ['time', 'grace', 'idle', 'closeAfterQuiet', 'format', 'meta', 'topics', 'otherTypes'] as const
  checkOptions(`The ${operator} "${name}"`, options, operator === 'table' ? ['key', ...shared] : [...shared])
  const index = graph.steps.filter((step) => step.kind === 'source').length
  if (index === MAX_SOURCES) throw new UsageError(`A topology has at most ${MAX_SOURCES} sources.`)

  const tableKey = operator === 'table' ? listOf(options.key) : undefined
  if (tableKey?.length === 0) throw new UsageError(`Table "${name}" needs its key fields, as in { key: 'id' }.`)
  if (otherTypes !== 'bad' && otherTypes !== 'skip')
    throw new UsageError(`The otherTypes of "${name}" are 'bad' or 'skip'.`)
  const graceMillis = grace === undefined ? undefined : toLength(grace, `The grace of "${name}"`)
  graph.add({
    kind: 'source',
    id,
    operator,
    inputs: [],
    name,
    index,
    schema,
    formats: listOf(options.format),
    time,
    grace: graceMillis,
    idle: toPositiveMillis(idle, `The idle time of "${name}"`),
    closeAfterQuiet:
      closeAfterQuiet === undefined || closeAfterQuiet === false
        ? closeAfterQuiet
        : toLength(closeAfterQuiet, 'closeAfterQuiet'),
    tableKey,
    meta: messageFieldOf(name, options.meta, schema),
    topics: topicsText(name, options.topics),
    otherTypes,
    rowTypes: graph.rowTypes,
    fieldTracker: schema && optionalFieldsOf(id, schema, tableKey),
  })
  checkFields({ graph, id }, id, [...(tableKey ?? []), ...(typeof time === 'function' ? [] : listOf(time))])
  const flow: Flow = { graph, id, table: tableKey && { key: tableKey, reference: time === undefined } }
  const formats = listOf(options.format)
  const isCaptured = formats.some(({ kind }) => kind === 'debezium')
  if (isCaptured && !tableKey)
    throw new UsageError(
      `Source "${name}" has the format debezium(), which is for t.table. Its .changes() are a stream.`,
    )
  if (statedOption(formats, 'refresh') !== undefined && !flow.table?.reference)
    throw new UsageError(`Source "${name}" has a query with \`refresh\`, which is for a t.table with no time.`)
  // Only a step that has all the rows can delete them when the database's table is truncated.
  return handleFor(isCaptured && tableKey ? addLatest(flow, `${id}#rows`, 'latest', tableKey) : flow)
}

function handleFor(flow: Flow): object {
  return flow.table ? new Table(flow) : flow.fromTable ? new TableRows(flow) : new Stream(flow)
}
