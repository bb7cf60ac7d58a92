import type { Field, ValueAt } from '../aggregates/agg.js'
import { toLength, toPositiveMillis } from '../duration.js'
import { UsageError } from '../errors.js'
import { checkOptions } from '../options.js'
import type { CallContext, CallStep, ConvertStep, FunctionStep } from '../plan/steps.js'
import type { AnySchema, Row, Schema } from '../schema.js'
import type { FixedWindow } from '../time/windows.js'
import { noteDeclared } from '../user-code.js'
import { attach, checkFields, type Flow, flowOf } from './flow.js'
import { Grouped } from './grouped.js'
import { type AnyJoinOptions, addJoin, type JoinOperator } from './joins.js'
import { addSink } from './sinks.js'
import type {
  BoundsIf,
  CallOptions,
  Conversions,
  ConvertedFields,
  Fits,
  Flat,
  JoinAs,
  Joined,
  JoinOptions,
  SinkOptions,
  Unmatched,
  With,
} from './types.js'

const FIELD_TYPE = /^(string|number|integer|long|decimal|boolean|timestamp)\??$/

/**
 * Rows of type `R`. Each call adds a step and gives a new stream, so one stream can feed several. A table is a stream whose
 * rows replace one another by key. Functions must not change the rows that they are given.
 */
export class Stream<R> {
  constructor(flow: Flow) {
    attach(this, flow)
  }

  map<Out extends object>(apply: (row: R) => Out extends PromiseLike<unknown> ? never : Out): Stream<Out> {
    return applying(this, 'map', 'map', apply)
  }

  filter<Kept extends R>(passes: (row: R) => row is Kept): Stream<Kept>
  filter(passes: (row: R) => boolean): Stream<R>
  filter(passes: (row: R) => boolean): Stream<R> {
    return applying(this, 'filter', 'filter', passes)
  }

  flatMap<Out extends object>(apply: (row: R) => Iterable<Out>): Stream<Out> {
    return applying(this, 'flatMap', 'flatMap', apply, { table: undefined })
  }

  /** A row that fails the check is a bad record, or fails the run if a keyed step came before. */
  assert(holds: (row: R) => boolean, message: string): Stream<R> {
    return applying(this, 'filter', 'assert', (row: R) => {
      if (!holds(row)) throw new Error(message)
      return true
    })
  }

  /** Keeps the fields that the schema has, by name, and gives the others their defaults. */
  reshape<Read, Write>(schema: Schema<Read, Write> & Fits<R, Write>): Stream<Read> {
    const flow = flowOf(this)
    const id = flow.graph.numbered('reshape')
    flow.graph.add({ kind: 'reshape', id, operator: 'reshape', inputs: [flow.id], schema })
    return new Stream({ ...flow, id })
  }

  /** Gives fields a type. With `?` after the type an empty field is null, and otherwise it makes the record bad. */
  convert<const C extends Conversions<R>>(types: C): Stream<With<R, ConvertedFields<C>>> {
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
    return new Stream({ ...flow, id })
  }

  /** Each row goes to the first branch whose test it passes, or else to `rest`. A branch may be left unused. */
  branch<Name extends string>(tests: Record<Name, (row: R) => boolean>): Record<Name | 'rest', Stream<R>> {
    if ('rest' in tests)
      throw new UsageError('branch gives the rows that pass no test as "rest". Name the test otherwise.')
    const all: [string, (row: R) => boolean][] = [...Object.entries<(row: R) => boolean>(tests), ['rest', () => true]]
    const branches = all.map(([name], index) => {
      const takes = (row: R): boolean => all.findIndex(([, passes], at) => at > index || passes(row)) === index
      return [name, applying(this, 'filter', 'branch', takes)]
    })
    return Object.fromEntries(branches)
  }

  merge(...others: readonly Stream<R>[]): Stream<R> {
    const flow = flowOf(this)
    const flows = [flow, ...others.map((other) => flowOf(other, flow))]
    const { graph } = flow
    const id = graph.add({
      kind: 'merge',
      id: graph.numbered('merge'),
      operator: 'merge',
      inputs: flows.map(({ id }) => id),
    })
    return new Stream({ graph, id, table: undefined })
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
  groupBy<K extends Field<R> = never>(
    ...fields: readonly (K | readonly K[])[]
  ): Grouped<R, Flat<Pick<R, K & keyof R> & { [P in Exclude<K, keyof R>]: ValueAt<R, P> }>> {
    const flow = flowOf(this)
    const keys = fields.flat() as string[]
    checkFields(flow, 'groupBy', keys)
    return new Grouped(flow, { keys, window: undefined, early: false, streamOf: (next) => new Stream(next) })
  }

  /** Joins a stream `within` an interval or in a `window`, a table as of each row's time, or the whole of bounded input. */
  join<Other, const As extends string, W extends FixedWindow | undefined = undefined>(
    name: string,
    other: Stream<Other>,
    options: JoinAs<R, Other, As, W>,
  ): Stream<Joined<R, As, Other, W>> {
    return joining('join', name, this, other, options)
  }

  /** Also gives each row that matches nothing, with null for the other side. */
  leftJoin<Other, const As extends string, W extends FixedWindow | undefined = undefined>(
    name: string,
    other: Stream<Other>,
    options: JoinAs<R, Other, As, W>,
  ): Stream<Joined<R, As, Other | null, W>> {
    return joining('leftJoin', name, this, other, options)
  }

  /** Also gives each of the other's rows that matches nothing, with its key in this side's key fields and null in the rest. */
  rightJoin<Other, const As extends string, W extends FixedWindow | undefined = undefined>(
    name: string,
    other: Stream<Other>,
    options: JoinAs<R, Other, As, W>,
  ): Stream<Joined<Unmatched<R>, As, Other, W>> {
    return joining('rightJoin', name, this, other, options)
  }

  outerJoin<Other, const As extends string, W extends FixedWindow | undefined = undefined>(
    name: string,
    other: Stream<Other>,
    options: JoinAs<R, Other, As, W>,
  ): Stream<Joined<Unmatched<R>, As, Other | null, W>> {
    return joining('outerJoin', name, this, other, options)
  }

  /** Gives only the rows that match nothing, as they are. */
  antiJoin<Other, W extends FixedWindow | undefined = undefined>(
    name: string,
    other: Stream<Other>,
    options: JoinOptions<R, Other, W> & { readonly as?: string },
  ): Stream<With<R, BoundsIf<W>>> {
    return joining('antiJoin', name, this, other, options)
  }

  /** Writes the rows to a sink. Fields that the schema lacks are left out. */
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
  changes?: Partial<Flow>,
): Stream<Out> {
  if (typeof apply !== 'function') throw new UsageError(`${operator} takes a function.`)
  noteDeclared(apply)
  const flow = flowOf(from)
  const id = flow.graph.numbered(operator)
  flow.graph.add({ kind, id, operator, inputs: [flow.id], apply: apply as (row: Row) => unknown })
  return new Stream({ ...flow, id, ...changes })
}

function joining<Out>(operator: JoinOperator, name: string, left: object, right: object, options: object): Stream<Out> {
  const flow = flowOf(left)
  return new Stream(addJoin(operator, name, flow, flowOf(right, flow), { ...options } as AnyJoinOptions))
}
