/** The steps of a plan: tagged plain data, apart from the user's functions. The builder makes them and `wiring` runs them. */

import type { Aggregation } from '../aggregates/aggregation.js'
import type { AnySchema, Format, Row } from '../records/schema.js'
import type { FixedWindow, Window } from '../time/windows.js'
import type { RowTypeLookup } from '../types/row-type-lookup.js'
import type { ValueType } from '../types/value-type.js'
import type { FieldTracker } from './field-tracker.js'
import type { MessageField } from './message-field.js'
import type { CollectionOptions, MapKey, StateList, StateMap } from './process-collections.js'

interface StepBase {
  /** `source:NAME`, `sink:NAME`, a stateful step's name, or `map#3`. Only names are ever stored. */
  readonly id: string
  /** The builder's method. */
  readonly operator: string
  readonly inputs: readonly string[]
}

export interface SourceStep extends StepBase {
  readonly kind: 'source'
  readonly name: string
  /** Its place among the sources as declared, which orders records of equal time. */
  readonly index: number
  readonly schema: AnySchema | undefined
  readonly formats: readonly Format[]
  readonly time: string | ((row: Row) => unknown) | undefined
  readonly grace: number | undefined
  readonly idle: number
  readonly closeAfterQuiet: number | false | undefined
  /** The key fields of a table. */
  readonly tableKey: readonly string[] | undefined
  readonly rowTypes: RowTypeLookup
  /** Of the fields that its schema lets the input leave out. */
  readonly fieldTracker: FieldTracker | undefined
  readonly meta: MessageField | undefined
  /** Those that it reads unless it is bound to others, as `--in` would give them. */
  readonly topics: string | undefined
  /** What becomes of a record of a type that its schema lacks. */
  readonly otherTypes: 'bad' | 'skip'
}

/** Stands among a sink's key fields for the value of its key function. */
export const FUNCTION_KEY = '$key'

export interface SinkStep extends StepBase {
  readonly kind: 'sink'
  readonly name: string
  readonly schema: AnySchema | undefined
  readonly formats: readonly Format[]
  readonly key: readonly string[] | undefined
  readonly keyOf: ((row: Row) => unknown) | undefined
  readonly headersOf: ((row: Row) => unknown) | undefined
  readonly topicOf: ((row: Row) => unknown) | undefined
  readonly timestamp: 'write' | 'event'
  readonly rowTypes: RowTypeLookup
}

export interface FunctionStep extends StepBase {
  readonly kind: 'map' | 'filter' | 'flatMap'
  readonly apply: (row: Row) => unknown
  /** The user's own functions, where `apply` is made of them. */
  readonly written?: readonly unknown[]
}

export type FieldType = 'string' | 'number' | 'integer' | 'long' | 'decimal' | 'boolean' | 'timestamp'

export interface ConvertStep extends StepBase {
  readonly kind: 'convert'
  readonly types: Readonly<Record<string, FieldType | `${FieldType}?`>>
}

export interface ReshapeStep extends StepBase {
  readonly kind: 'reshape'
  readonly schema: AnySchema
}

export interface MergeStep extends StepBase {
  readonly kind: 'merge'
}

/** Where a table becomes a stream. */
export type ToStreamStep = StepBase & ({ readonly kind: 'versions' } | { readonly kind: 'changes' })

/**
 * What the function of a `call` is given beside the row.
 *
 * @example
 * const charge = (order: Order, { signal, idempotencyKey }: CallContext) =>
 *   fetch(`https://pay.example.com/${order.id}`, { method: 'POST', signal, headers: { 'Idempotency-Key': idempotencyKey } })
 */
export interface CallContext {
  /** Aborted when the attempt times out or the run stops. */
  readonly signal: AbortSignal
  /** The same for every attempt at one record, also after a crash. */
  readonly idempotencyKey: string
  /** From 1. */
  readonly attempt: number
}

export interface CallStep extends StepBase {
  readonly kind: 'call'
  readonly apply: (row: Row, context: CallContext) => unknown
  readonly as: string
  readonly concurrency: number
  readonly timeout: number
  readonly retries: number
  readonly backoff: number
  readonly fallback: ((error: unknown, row: Row) => unknown) | undefined
}

interface KeyedBase extends StepBase {
  /** The key fields of each input. */
  readonly keys: readonly (readonly string[])[]
}

export interface AggregateStep extends KeyedBase {
  readonly kind: 'aggregate'
  readonly window: Window | undefined
  readonly early: boolean
  readonly columns: readonly string[]
  readonly aggregations: readonly Aggregation[]
  /** `reduce`: the one column holds the result's fields. */
  readonly spread: boolean
  /** With no window: it waits for the watermark, and gives its row after each record. */
  readonly inEventTime: boolean
}

interface TableBase extends KeyedBase {
  /** The key fields of the table that it gives. */
  readonly tableKey: readonly string[]
  /** Its changes are those of each event time, and wait for the watermark. Otherwise they are those of each round. */
  readonly inEventTime: boolean
}

/** Keeps the latest row of each key, and so knows the row that a new one replaces. */
export interface LatestStep extends TableBase {
  readonly kind: 'latest'
  /** Its input is a table, whose rows come with their key. A stream's rows have it in their fields. */
  readonly ofTable: boolean
  /** It gives the change that each record makes, and not their net change. */
  readonly eachRecord: boolean
}

export interface TableAggregateStep extends TableBase {
  readonly kind: 'tableAggregate'
  readonly columns: readonly string[]
  readonly aggregations: readonly Aggregation[]
}

export interface TableJoinStep extends TableBase, Pick<JoinStep, 'gives' | 'as' | 'leftFields'> {
  readonly kind: 'tableJoin'
  /** The key fields of each input's own rows. */
  readonly inputKeys: readonly (readonly string[])[]
  /** For each input: it is joined on its key, so that it has at most one row for each match. */
  readonly onKey: readonly [left: boolean, right: boolean]
  readonly keyedBy: 'left' | 'match' | 'both'
}

export interface SortField {
  readonly field: string
  readonly sign: number
}

export interface TopStep extends TableBase {
  readonly kind: 'top'
  /** Its input is a table, whose rows may be taken back. Of a stream's rows it keeps only the first. */
  readonly ofTable: boolean
  readonly count: number
  readonly by: readonly SortField[]
}

/** A join's old and new row of one key can come from two tasks. Here they meet, at the key's own task. */
export interface RekeyStep extends TableBase {
  readonly kind: 'rekey'
}

export type TableStep = LatestStep | TableAggregateStep | TableJoinStep | TopStep | RekeyStep

export type JoinReach =
  | { readonly kind: 'interval'; readonly lower: number; readonly upper: number }
  | { readonly kind: 'asOf'; readonly maxAge: number; readonly ties: 'include' | 'exclude' }
  /** With `final`, the table is any table, as it is once bounded input has ended. */
  | { readonly kind: 'reference'; readonly final?: boolean }
  /** With no window, the whole of bounded inputs. */
  | { readonly kind: 'window'; readonly window: FixedWindow | undefined }

export interface JoinStep extends KeyedBase {
  readonly kind: 'join'
  readonly reach: JoinReach
  /** Which rows come out: pairs, left rows with no match, right rows with no match. */
  readonly gives: { readonly matches: boolean; readonly left: boolean; readonly right: boolean }
  /** Undefined in an anti join, which adds no field. */
  readonly as: string | undefined
  /** The left rows' fields, as far as they are known, to be null in a row that has only a right side. */
  readonly leftFields: readonly string[]
}

export interface GroupsStep extends KeyedBase {
  readonly kind: 'groups'
  readonly window: FixedWindow | undefined
  readonly sortBy: readonly SortField[]
  /** Takes the rows of each input, and the group's key fields and window. */
  readonly apply: (rows: readonly Row[][], group: Row) => Iterable<unknown>
}

/**
 * What the functions of a `process` are given: the key's state, its timers, and a way to emit results.
 *
 * @example
 * function onRecord(order: Order, ctx: ProcessContext<number, { spent: number }, { user: string }>) {
 *   ctx.state = (ctx.state ?? 0) + order.cents
 *   ctx.emit({ spent: ctx.state })
 * }
 */
export interface ProcessContext<State, Out, Key> {
  /** The key fields. */
  readonly key: Key
  /** The event time of the record or timer. */
  readonly time: number
  /** Undefined at first and after the time to live. Change it in place, assign it, or set it to undefined to free it. */
  state: State | undefined
  /**
   * Gives the key's ordered map of this name. It and its scans are good until the function returns.
   *
   * @example
   * ctx.map<string, number>('last-bought', { ttl: '30d' }).set(order.item, ctx.time)
   */
  map<K extends MapKey = string, V = unknown>(name: string, options?: CollectionOptions): StateMap<K, V>
  /**
   * Gives the key's list of this name. It and its scans are good until the function returns.
   *
   * @example
   * ctx.list<Order>('recent', { ttl: '1h' }).push(order)
   */
  list<V = unknown>(name: string, options?: CollectionOptions): StateList<V>
  /**
   * Gives a result, at the time of the record or timer.
   *
   * @example
   * ctx.emit({ user: ctx.key.user, at: ctx.time })
   */
  emit(row: Out): void
  /**
   * Sets or moves the key's timer of this id, in event time. One in the past takes the current time.
   *
   * @example
   * ctx.setTimer('unpaid', ctx.time + 15 * 60_000)
   */
  setTimer(id: string, time: number): void
  /**
   * Removes the key's timer of this id, if it has one.
   *
   * @example
   * if (order.status === 'paid') ctx.clearTimer('unpaid')
   */
  clearTimer(id: string): void
}

/**
 * What the plan must know of a step that runs its own logic for each key. The builder states it in one place, so that no check,
 * type rule or printer needs a case for such a step.
 */
export interface StepTraits {
  /** What its state depends on, beside its key and input. An upgrade compares these texts, and they are stored: never reword them. */
  readonly settings: Readonly<Record<string, string>>
  /** For `tidemark plan` and the console. */
  readonly details: readonly string[]
  /** It measures lengths of event time. A step that needs only an order can also run on bounded input that has no time. */
  readonly measuresTime: boolean
  /** It gives results when nothing happens, so its sources must say what time does while they are quiet. */
  readonly reportsAbsence: boolean
  /** The type of its results. With `input` they are rows of its input as they came, and keep their headers. */
  readonly rowType: ValueType | 'input'
}

interface StepWithTraits extends KeyedBase {
  readonly traits: StepTraits
}

export interface ProcessStep extends StepWithTraits {
  readonly kind: 'process'
  readonly state: AnySchema | undefined
  readonly output: AnySchema | undefined
  readonly ttl: number | undefined
  readonly onRecord: (row: Row, context: ProcessContext<unknown, unknown, Row>) => unknown
  readonly onTimer: ((id: string, context: ProcessContext<unknown, unknown, Row>) => unknown) | undefined
}

export interface DedupeStep extends StepWithTraits {
  readonly kind: 'dedupe'
  readonly within: number | undefined
}

/** `orderBy`, `limit` or both, over the whole of bounded input. It has no key, so one task gets all its rows. */
export interface SortStep extends KeyedBase {
  readonly kind: 'sort'
  /** With none, rows stay in event order, and keep their times. */
  readonly by: readonly SortField[]
  readonly limit: number
}

export type KeyedStep = AggregateStep | SortStep | JoinStep | GroupsStep | ProcessStep | DedupeStep | TableStep
export type StatelessStep = FunctionStep | ConvertStep | ReshapeStep | MergeStep | CallStep | ToStreamStep
export type Step = SourceStep | SinkStep | StatelessStep | KeyedStep
