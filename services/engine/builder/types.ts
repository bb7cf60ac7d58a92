/** The options and row types of the builder. */
import type { Aggregator, Field, ValueAt } from '../aggregates/agg-types.js'
import type { FieldType, ProcessContext } from '../plan/steps.js'
import type { Format, Schema } from '../records/schema.js'
import type { Duration } from '../time/duration.js'
import type { FixedWindow } from '../time/windows.js'
import type { Decimal } from '../values/decimal.js'

/** Shows a row as its fields in editors and errors. */
export type Flat<T> = { [K in keyof T]: T[K] } & {}

/** `Omit`, but it keeps the index signature and the known fields of a row with no schema. */
type Without<R, Names> = { [K in keyof R as K extends Names ? never : K]: R[K] }

export type With<R, Added> = Flat<Without<R, keyof Added> & Added>

export type Fields<R> = Field<R> | readonly Field<R>[]

/** The key fields of a group. */
export type KeyOf<R, K extends string> = Flat<Pick<R, K & keyof R> & { [P in Exclude<K, keyof R>]: ValueAt<R, P> }>

export type Results<A> = { -readonly [K in keyof A]: A[K] extends Aggregator<never, infer V> ? V : never }

export interface WindowBounds {
  windowStart: number
  windowEnd: number
}

export type NoFields = Record<never, never>

type Misfits<R, W> = {
  [K in keyof W]-?: K extends keyof R
    ? unknown extends R[K]
      ? never
      : [R[K]] extends [W[K] | (null extends W[K] ? undefined : never)]
        ? never
        : K
    : NoFields extends Pick<W, K>
      ? never
      : K
}[keyof W]

/** Nothing if rows of `R` can be written as `W`, and otherwise a type that names the fields at fault. */
export type Fits<R, W> = [R] extends [W]
  ? unknown
  : [Misfits<R, W>] extends [never]
    ? unknown
    : { 'fields that are missing or of another type': Misfits<R, W> }

export interface SourceOptions<R> {
  /** The event time: a field, or a function that gives milliseconds. */
  readonly time?: Field<R> | ((row: R) => number | bigint | Date | string | null | undefined)
  /** How far out of order a partition's records may be before they are late. A live run needs it. */
  readonly grace?: Duration
  /** How long an empty partition holds time back. The default is 30 s. */
  readonly idle?: Duration
  /** After all input has been quiet this long, the wall clock carries time on. With false it never does. */
  readonly closeAfterQuiet?: Duration | false
  /** Several topics, by their names, in which `*` is any text, or by a pattern. The default is the source's own name. */
  readonly topics?: readonly string[] | RegExp
  /** Whether a record of a type that the schema lacks is bad, which is the default, or is counted and passed over. */
  readonly otherTypes?: 'bad' | 'skip'
  /** For files, for topics, or one of each. */
  readonly format?: Format | readonly Format[]
}

export interface TableOptions<R> extends SourceOptions<R> {
  readonly key: Fields<R>
}

export interface SinkOptions<R> {
  /** The fields of the Kafka key, or a function that gives it. The default is the key of the last group or join, or else the record's own. */
  readonly key?: Fields<R> | ((row: R) => string | number | bigint | boolean | object | null | undefined)
  /** All of a message's headers. The default is those of the record that the row came from. */
  readonly headers?: (row: R) => { readonly [name: string]: string | Uint8Array | null | undefined }
  /** The whole name of the topic that a row goes to. In a replay it names the row's file. */
  readonly topic?: (row: R) => string
  /** The Kafka timestamp. Retention counts from it, so the default is the time of writing. */
  readonly timestamp?: 'write' | 'event'
  readonly format?: Format | readonly Format[]
}

/** Fields of the same name on both sides, or left fields with the right field that each equals. */
export type JoinKeys<L, R> =
  (Field<L> & Field<R>) | readonly (Field<L> & Field<R>)[] | { readonly [K in Field<L>]?: Field<R> }

export interface JoinOptions<L, R, W = FixedWindow | undefined> {
  readonly on: NoInfer<JoinKeys<L, R>>
  /** Right rows from the first duration to the second after the left row, both included. */
  readonly within?: readonly [Duration, Duration]
  /** Rows that share a window. */
  readonly window?: W
  /** Of a table: rows older than this match nothing. Inclusive. */
  readonly maxAge?: Duration
  /** Of a table: whether a row of the record's own time counts. The default is to include it. */
  readonly ties?: 'include' | 'exclude'
  /** Of a table: every row meets it as it is at the end of bounded input, as in `{ on: 'user', as: 'all', final: true }`. */
  readonly final?: boolean
}

export interface JoinAs<L, R, As, W> extends JoinOptions<L, R, W> {
  /** The field that takes the other side's row. */
  readonly as: As
}

export type BoundsIf<W> = [W] extends [undefined] ? NoFields : WindowBounds

export type Joined<L, As extends string, Right, W> = With<L, Record<As, Right> & BoundsIf<W>>

/** The left side of a row that may have none. Its fields are then null, or absent where only a function knows their names. */
export type Unmatched<L> = { [K in keyof L]: L[K] | null | undefined }

interface Converted {
  string: string
  number: number
  integer: number
  long: bigint
  decimal: Decimal
  boolean: boolean
  timestamp: number
}

export type Conversions<R> = { readonly [K in Field<R>]?: FieldType | `${FieldType}?` }

export type ConvertedFields<C> = {
  -readonly [K in keyof C]: C[K] extends FieldType
    ? Converted[C[K]]
    : C[K] extends `${infer T extends FieldType}?`
      ? Converted[T] | null
      : never
}

export interface CallOptions<R, As, Fallback> {
  /** The field that takes the answer. */
  readonly as: As
  /** How many calls a worker thread has open at once. The default is 16. */
  readonly concurrency?: number
  /** For each attempt. The default is 10 s. */
  readonly timeout?: Duration
  /** Attempts after the first. The default is 5. */
  readonly retries?: number
  /** The pause before the first retry, which then doubles up to 30 s. The default is 200 ms. */
  readonly backoff?: Duration
  /** The answer when every attempt has failed. Without it the run fails, and nothing is lost. */
  readonly fallback?: (error: unknown, row: R) => Fallback
}

export interface ProcessOptions<R, Key, State, Out> {
  /** Gives the state its type, and a stored state the defaults of fields added later. */
  readonly state?: Schema<State, unknown>
  /** Gives the results their type. */
  readonly output?: Schema<Out, unknown>
  /** The state is freed this long, in event time, after the key's last record. */
  readonly ttl?: Duration
  onRecord(row: R, context: ProcessContext<State, Out, Key>): void
  onTimer?(id: string, context: ProcessContext<State, Out, Key>): void
}

export interface GroupOptions<R> {
  /** Fields to sort each group by; `'-price'` is descending. The default, and the order of ties, is event order. */
  readonly sortBy?: SortBy<R> | readonly SortBy<R>[]
}

export interface TopOptions<R> {
  /** Fields to rank by; `'-cents'` puts the greatest first. Ties break by a table's keys, or by a stream's event order. */
  readonly by: SortBy<R> | readonly SortBy<R>[]
}

export interface TableJoinOptions<L, R> {
  readonly on: NoInfer<JoinKeys<L, R>>
}

export type SortBy<R> = Field<R> | `-${Field<R>}`
