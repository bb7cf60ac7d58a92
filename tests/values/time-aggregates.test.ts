import { agg } from 'tidemark'
import { expect, test } from 'vitest'
import { duck } from '../lake/support.js'
import { lines, replayed, resultOf, rowsLike, timestamp } from './support.js'

const Row = rowsLike({
  at: timestamp('millis'),
  fine: timestamp('micros'),
  finest: timestamp('nanos'),
  day: { type: 'int', logicalType: 'date' },
})
const row = (time: string, day: string) => ({ at: time, fine: time, finest: time, day })
const files = {
  'in.jsonl': lines(
    row('2024-01-01T10:00:00Z', '2024-01-01'),
    row('2024-01-01T10:00:01Z', '2024-01-02'),
    row('2024-01-01T10:00:04Z', '2024-01-08'),
  ),
}
const over =
  (columns: object, before = (rows: any) => rows) =>
  (t: any) =>
    before(t.source('in', Row)).groupBy().aggregate('all', columns).to('out')

test('an average or a percentile of times is a time, to the nearest of its unit', async () => {
  const columns = {
    at: agg.avg('at'),
    fine: agg.avg('fine'),
    day: agg.avg('day'),
    mid: agg.median('at'),
    late: agg.percentile('fine', 0.75),
  }
  expect(await resultOf(over(columns), files)).toEqual([
    {
      ...{ at: '2024-01-01T10:00:01.667Z', fine: '2024-01-01T10:00:01.666667Z', day: '2024-01-04' },
      ...{ mid: '2024-01-01T10:00:01.000Z', late: '2024-01-01T10:00:02.500000Z' },
    },
  ])
  const { path } = await replayed(over(columns), files, { into: 'out.parquet' })
  expect(await duck(`SELECT fine = TIMESTAMPTZ '2024-01-01 10:00:01.666667Z' AS same FROM '${path}'`)).toEqual([
    { same: true },
  ])
})

test.each([
  [agg.sum('at'), /at is a timestamp-millis, and a sum of times is no time/],
  [agg.approxPercentile('at', 0.5), /Use agg.percentile/],
  [agg.median('finest'), /cannot keep nanoseconds/],
])('what would be no time, or a wrong one, is refused', async (column, message) => {
  await expect(resultOf(over({ column }), files)).rejects.toThrow(message)
})

test('the ways out that the refusals name are open', async () => {
  const converted = (rows: any) => rows.convert({ day: 'number', finest: 'timestamp' })
  expect(await resultOf(over({ days: agg.sum('day'), mid: agg.median('finest') }, converted), files)).toEqual([
    { days: 3 * 19723 + 8, mid: '2024-01-01T10:00:01.000Z' },
  ])
})
