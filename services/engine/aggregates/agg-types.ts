/** The types of `agg`, which give each column the type of its result and carry the docs that an editor shows. */
import type { Row } from '../records/schema.js'
import type { Decimal } from '../values/decimal.js'
import type { Aggregation } from './aggregation.js'

declare const types: unique symbol

/**
 * One column of an aggregate, which takes rows of type `R` and gives a `V`.
 *
 * @example
 * const paid: Aggregator<Order, number> = agg.count({ where: (order) => order.status === 'paid' })
 */
export interface Aggregator<R, V> extends Aggregation {
  readonly [types]?: (row: R) => V
}

/** Marks an aggregator that only a stream can have. */
export interface OnlyAdds {
  readonly 'cannot take back a row of a table'?: true
}

/** What an aggregator over a table must be. */
export interface TakesBack {
  readonly 'cannot take back a row of a table'?: never
}

export interface Where<R> {
  /** Only rows that pass are aggregated. */
  readonly where: (row: R) => boolean
}

export interface CustomAggregate<R, S, V> extends Partial<Where<R>> {
  init(): S
  add(state: S, row: R): S
  /** With it, parts are combined before the shuffle, and order must not matter. Without it, rows come in order. */
  merge?(state: S, other: S): S
  /** Undoes `add`. A table needs it, and gives its rows in no order. */
  remove?(state: S, row: R): S
  result?(state: S): V
}

/** A field, or a path into nested records, such as `user.id`. */
export type Field<R> = (keyof R & string) | Path<R>

/** Three levels deep at most, as a recursive record has paths without end. */
type Path<R, Levels extends unknown[] = [1, 2, 3]> = Levels extends [unknown, ...infer Deeper]
  ? {
      [K in keyof R & string]: Nested<R[K]> extends infer Inner
        ? [Inner] extends [never]
          ? never
          : `${K}.${(keyof Inner & string) | Path<Inner, Deeper>}`
        : never
    }[keyof R & string]
  : never

type Nested<V> = unknown extends V
  ? never
  : V extends readonly unknown[] | Uint8Array | Decimal | Date
    ? never
    : V extends object
      ? V
      : never

/** The value of a field or a path. It is null where a record on the way may be. */
export type ValueAt<R, K> = K extends keyof R
  ? R[K]
  : K extends `${infer Outer extends keyof R & string}.${infer Inner}`
    ? ValueAt<NonNullable<R[Outer]>, Inner> | NullFrom<R[Outer]>
    : never

/** Fields that hold numbers, or whose type is not known. */
export type NumericField<R> =
  | OwnNumericField<R>
  | { [K in Path<R>]: NonNullable<ValueAt<R, K>> extends number | bigint | Decimal ? K : never }[Path<R>]

type OwnNumericField<R> = {
  [K in keyof R & string]-?: unknown extends R[K] ? K : NonNullable<R[K]> extends number | bigint | Decimal ? K : never
}[keyof R & string]

type NumberIn<V> = unknown extends V ? number | bigint : NonNullable<V> extends number ? number : NonNullable<V>

/** A result is null when it had no value to work on, which takes a nullable field or a `where`. */
type NullFrom<V> = null extends V ? null : undefined extends V ? null : never

interface OverNumbers {
  <R = Row, K extends NumericField<R> = NumericField<R>>(
    field: K,
  ): Aggregator<R, NumberIn<ValueAt<R, K>> | NullFrom<ValueAt<R, K>>>
  <R = Row, K extends NumericField<R> = NumericField<R>>(
    field: K,
    options: Where<R>,
  ): Aggregator<R, NumberIn<ValueAt<R, K>> | null>
}

interface Average {
  <R = Row, K extends NumericField<R> = NumericField<R>>(field: K): Aggregator<R, number | NullFrom<ValueAt<R, K>>>
  <R = Row>(field: NumericField<R>, options: Where<R>): Aggregator<R, number | null>
}

/** Fields that hold numbers, times or text, or whose type is not known. */
type OrderedField<R> =
  NumericField<R> | { [K in Field<R>]: NonNullable<ValueAt<R, K>> extends string ? K : never }[Field<R>]

interface Extreme {
  <R = Row, K extends OrderedField<R> = OrderedField<R>>(
    field: K,
  ): Aggregator<R, NumberIn<ValueAt<R, K>> | NullFrom<ValueAt<R, K>>>
  <R = Row, K extends OrderedField<R> = OrderedField<R>>(
    field: K,
    options: Where<R>,
  ): Aggregator<R, NumberIn<ValueAt<R, K>> | null>
}

interface Percentile {
  <R = Row, K extends NumericField<R> = NumericField<R>>(
    field: K,
    fraction: number,
  ): Aggregator<R, number | NullFrom<ValueAt<R, K>>>
  <R = Row>(field: NumericField<R>, fraction: number, options: Where<R>): Aggregator<R, number | null>
}

type Spread = <R = Row>(field: NumericField<R>, options?: Where<R>) => Aggregator<R, number | null>

interface OneValue {
  <R = Row, K extends Field<R> = Field<R>>(
    field: K,
  ): Aggregator<R, Exclude<ValueAt<R, K>, undefined> | NullFrom<ValueAt<R, K>>> & OnlyAdds
  <R = Row, K extends Field<R> = Field<R>>(
    field: K,
    options: Where<R>,
  ): Aggregator<R, Exclude<ValueAt<R, K>, undefined> | null> & OnlyAdds
}

export interface RankingOptions<R> extends Partial<Where<R>> {
  /**
   * Also gives every row that ties with the last, as SQL's `WITH TIES` does. They must fit in memory.
   *
   * @example
   * orders.groupBy().window(tumbling('1m')).aggregate('largest', { orders: agg.top(1, 'cents', { withTies: true }) })
   */
  readonly withTies?: boolean
}

type Ranking = <R = Row>(count: number, by: NumericField<R>, options?: RankingOptions<R>) => Aggregator<R, R[]>

export interface Aggregators {
  /**
   * Counts rows, or with a field its values that are not null.
   *
   * @example
   * orders.groupBy('user').aggregate('counts', { all: agg.count(), paid: agg.count({ where: (o) => o.status === 'paid' }) })
   */
  readonly count: {
    <R>(options?: Where<R>): Aggregator<R, number>
    <R = Row>(field: Field<R>, options?: Where<R>): Aggregator<R, number>
  }
  /**
   * The exact sum. Doubles are rounded once, at the end, and longs and decimals never.
   *
   * @example
   * orders.groupBy('user').aggregate('totals', { cents: agg.sum('cents') })
   */
  readonly sum: OverNumbers
  /**
   * The exact sum divided by the count, as a double.
   *
   * @example
   * orders.groupBy('user').aggregate('means', { cents: agg.avg('cents') })
   */
  readonly avg: Average
  /**
   * The least number, time or text.
   *
   * @example
   * orders.groupBy('item').aggregate('cheapest', { cents: agg.min('cents') })
   */
  readonly min: Extreme
  /**
   * The greatest number, time or text.
   *
   * @example
   * orders.groupBy('user').aggregate('last-seen', { ts: agg.max('ts') })
   */
  readonly max: Extreme
  /**
   * The exact percentile, for a fraction from 0 to 1, interpolated between the two nearest values. It keeps every
   * distinct value.
   *
   * @example
   * orders.groupBy('item').aggregate('spread', { p95: agg.percentile('cents', 0.95) })
   */
  readonly percentile: Percentile
  /**
   * The exact percentile at 0.5.
   *
   * @example
   * orders.groupBy('item').aggregate('typical', { cents: agg.median('cents') })
   */
  readonly median: Average
  /**
   * The percentile of values that are each rounded by under 0.8%. It takes a few kilobytes for each group.
   *
   * @example
   * orders.groupBy('item').aggregate('spread', { p99: agg.approxPercentile('cents', 0.99) })
   */
  readonly approxPercentile: Percentile
  /**
   * The variance of a sample. It is null with fewer than two values.
   *
   * @example
   * orders.groupBy('item').aggregate('spread', { variance: agg.variance('cents') })
   */
  readonly variance: Spread
  /**
   * The standard deviation of a sample. It is null with fewer than two values.
   *
   * @example
   * orders.groupBy('item').aggregate('spread', { stddev: agg.stddev('cents') })
   */
  readonly stddev: Spread
  /**
   * Estimates the number of distinct values, with a standard error of 0.8%, in at most 16 kB for each group. It is for
   * streams only.
   *
   * @example
   * clicks.groupBy('page').aggregate('reach', { users: agg.approxCountDistinct('user') })
   */
  readonly approxCountDistinct: <R = Row>(field: Field<R>, options?: Where<R>) => Aggregator<R, number> & OnlyAdds
  /**
   * The value of the earliest record, by event time and then by origin. It is for streams only.
   *
   * @example
   * clicks.groupBy('user').window(session('30m')).aggregate('visits', { landing: agg.first('page') })
   */
  readonly first: OneValue
  /**
   * The value of the latest record, by event time and then by origin. It is for streams only.
   *
   * @example
   * clicks.groupBy('user').window(session('30m')).aggregate('visits', { exit: agg.last('page') })
   */
  readonly last: OneValue
  /**
   * The whole rows with the greatest values, greatest first. The earlier row wins a tie, unless `withTies` keeps both.
   *
   * @example
   * orders.groupBy('user').aggregate('largest', { orders: agg.top(3, 'cents') })
   */
  readonly top: Ranking
  /**
   * The whole rows with the least values, least first. The earlier row wins a tie, unless `withTies` keeps both.
   *
   * @example
   * orders.groupBy('user').aggregate('smallest', { orders: agg.bottom(3, 'cents') })
   */
  readonly bottom: Ranking
  /**
   * The exact number of distinct values. It keeps each of them.
   *
   * @example
   * orders.groupBy('item').aggregate('buyers', { users: agg.countDistinct('user') })
   */
  readonly countDistinct: <R = Row>(field: Field<R>, options?: Where<R>) => Aggregator<R, number>
  /**
   * A list of a field's values, or of whole rows, by event time and then by origin.
   *
   * @example
   * clicks.groupBy('user').window(session('30m')).aggregate('visits', { pages: agg.collect('page') })
   */
  readonly collect: {
    <R = Row>(options?: Where<R>): Aggregator<R, R[]>
    <R = Row, K extends Field<R> = Field<R>>(field: K, options?: Where<R>): Aggregator<R, NonNullable<ValueAt<R, K>>[]>
  }
  /**
   * An aggregator of your own. With `merge`, the order of rows must not matter. Over a table it needs `remove`.
   *
   * @example
   * const squares = agg.custom({ init: () => 0, add: (sum, order: Order) => sum + order.cents ** 2, merge: (a, b) => a + b })
   * orders.groupBy('user').aggregate('squares', { squares })
   */
  readonly custom: {
    <R, S, V = S>(definition: CustomAggregate<R, S, V> & { remove(state: S, row: R): S }): Aggregator<R, V>
    <R, S, V = S>(definition: CustomAggregate<R, S, V>): Aggregator<R, V> & OnlyAdds
  }
}
