import { checkOptions } from '../diagnostics/check-options.js'
import { UsageError } from '../diagnostics/errors.js'
import type { Row } from '../records/schema.js'
import { copyValue } from '../values/codec.js'
import { ranksAsText } from '../values/ranks.js'
import { type Accumulator, averaging, collecting, counting, outermost, summing } from './accumulators.js'
import type { Aggregators, CustomAggregate, RankingOptions, Where } from './agg-types.js'
import type { Aggregation, FieldFacts } from './aggregation.js'
import { countingDistinct } from './distinct.js'
import { extreme } from './extremes.js'
import { estimatingDistinct } from './hyperloglog.js'
import { approxPercentile, percentile } from './percentiles.js'
import { ranking, rankingOnTable } from './ranking.js'
import {
  collectOnTable,
  countDistinctOnTable,
  countOnTable,
  customOnTable,
  sumOnTable,
  type TableColumn,
} from './table-columns.js'
import { stddev, variance } from './variance.js'

type Options = Partial<Where<Row>> | undefined

function whereOf(kind: string, options: Options): Aggregation['where'] {
  checkOptions(`agg.${kind}`, options, ['where'])
  return options?.where
}

type Ways = Pick<Aggregation, 'accumulator' | 'onTable' | 'fraction' | 'readText' | 'forType'>

const overField =
  (name: string, waysOf: (field: string) => Ways, kind = name) =>
  (field: string, options: Options): Aggregation => {
    if (typeof field !== 'string') throw new UsageError(`agg.${name} takes the name of a field.`)
    return { kind, field, where: whereOf(name, options), ...waysOf(field) }
  }

/** For ways that depend on one thing about the field, which is found out when they first ask. */
const byType =
  (kind: string, judge: (facts: FieldFacts) => boolean, waysOf: (field: string, holds: () => boolean) => Ways) =>
  (field: string, options: Options): Aggregation => {
    const forType = (facts: FieldFacts): Aggregation => {
      let holds: boolean | undefined
      return overField(kind, () => ({ ...waysOf(field, () => (holds ??= judge(facts))), forType }))(field, options)
    }
    return forType({ typeOf: () => undefined, mayBeComputed: () => true })
  }

const extremeOf = (kind: string, sign: number): ReturnType<typeof byType> =>
  byType(
    kind,
    ({ typeOf }) => ranksAsText(typeOf()),
    (field, isText) => extreme(field, sign, isText),
  )

/** A function's numbers are doubles, where input with no schema has whole numbers of any size. */
function holdsDoubles({ typeOf, mayBeComputed }: FieldFacts): boolean {
  const kind = typeOf()?.kind ?? 'unknown'
  return kind === 'double' || (kind === 'unknown' && mayBeComputed())
}

const sum = byType('sum', holdsDoubles, (field, isDouble) => {
  const accumulator = summing(field, isDouble)
  return { accumulator, onTable: sumOnTable(field, accumulator) }
})

const atFraction =
  (name: string, waysOf: (field: string, fraction: number) => Ways) =>
  (field: string, fraction: number, options: Options): Aggregation => {
    if (typeof fraction !== 'number' || !(fraction >= 0 && fraction <= 1))
      throw new UsageError(`agg.${name} takes a field and a fraction from 0 to 1, such as 0.95, not ${fraction}.`)
    return overField(name, () => waysOf(field, fraction), `${name}(${fraction})`)(field, options)
  }

const ofField = <A extends Accumulator>(
  kind: string,
  accumulatorOf: (field: string) => A,
  onTableOf?: (field: string, accumulator: A) => TableColumn,
): ReturnType<typeof overField> =>
  overField(kind, (field) => {
    const accumulator = accumulatorOf(field)
    return { accumulator, onTable: onTableOf?.(field, accumulator) }
  })

const ofFieldOrRows =
  (kind: string, accumulator: Accumulator, onTable: TableColumn) =>
  (first: string | Options, second: Options): Aggregation =>
    typeof first === 'string'
      ? { kind, field: first, where: whereOf(kind, second), accumulator, onTable }
      : { kind, field: undefined, where: whereOf(kind, first), accumulator, onTable }

const ranked =
  (kind: string, sign: number) =>
  (count: number, by: string, options?: RankingOptions<Row>): Aggregation => {
    if (!Number.isInteger(count) || count < 1)
      throw new UsageError(`agg.${kind} takes a count of 1 or more, not ${count}.`)
    if (typeof by !== 'string') throw new UsageError(`agg.${kind} takes a count and the name of a field.`)
    checkOptions(`agg.${kind}`, options, ['where', 'withTies'])
    const { where, withTies = false } = options ?? {}
    const rule = { count, by, sign, withTies }
    const ways = { accumulator: ranking(rule), onTable: rankingOnTable(rule) }
    return { kind: `${kind}(${count}, ${by}${withTies ? ', with ties' : ''})`, field: undefined, by, where, ...ways }
  }

function custom(definition: CustomAggregate<Row, unknown, unknown>): Aggregation {
  checkOptions('agg.custom', definition, ['init', 'add', 'remove', 'merge', 'result', 'where'])
  const { init, add, remove, merge, result, where } = definition
  const accumulator: Accumulator = {
    init: () => copyValue(init()),
    add: (state, row) => add(state, copyValue({ ...(row as Row) })),
    merge,
    result: (state) => (result ? result(copyValue(state)) : copyValue(state)),
  }
  return { kind: 'custom', field: undefined, where, accumulator, onTable: remove && customOnTable(accumulator, remove) }
}

/**
 * The aggregators, each of which makes one column of an `aggregate`. They skip nulls, and take `{ where }` to look at
 * only some rows.
 *
 * @example
 * orders.groupBy('user').aggregate('spending', { orders: agg.count(), cents: agg.sum('cents') })
 */
export const agg = {
  count: ofFieldOrRows('count', counting, countOnTable),
  sum,
  avg: ofField('avg', averaging, sumOnTable),
  min: extremeOf('min', -1),
  max: extremeOf('max', 1),
  percentile: atFraction('percentile', percentile),
  median: overField('median', (field) => percentile(field, 0.5), 'percentile(0.5)'),
  approxPercentile: atFraction('approxPercentile', approxPercentile),
  variance: overField('variance', variance),
  stddev: overField('stddev', stddev),
  approxCountDistinct: ofField('approxCountDistinct', () => estimatingDistinct),
  first: ofField('first', () => outermost(-1)),
  last: ofField('last', () => outermost(1)),
  top: ranked('top', 1),
  bottom: ranked('bottom', -1),
  countDistinct: ofField(
    'countDistinct',
    () => countingDistinct,
    () => countDistinctOnTable,
  ),
  collect: ofFieldOrRows('collect', collecting, collectOnTable),
  custom,
} as Aggregators
