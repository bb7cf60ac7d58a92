import { agg, Decimal, tumbling } from 'tidemark'
import { expect, test } from 'vitest'
import { drive } from '../engine/support.js'
import { decimal, lines, resultOf, rowsLike } from './support.js'

const counts = { n: agg.count() }
const STEPS: Record<string, (rows: any) => any> = {
  total: (rows) => rows.groupBy('id').aggregate('step', counts),
  'window by two fields': (rows) => rows.groupBy('ts', 'id').window(tumbling('1m')).aggregate('step', counts),
  dedupe: (rows) => rows.groupBy('id').dedupe('step'),
}

const grouping = (step: (rows: any) => any, ids: unknown[]) =>
  resultOf((t) => step(t.source('in', { time: 'ts' }).map(({ ts, at }) => ({ ts, id: ids[at] }))).to('out'), {
    'in.jsonl': lines(...ids.map((_, at) => ({ ts: 0, at }))),
  })

test.each([
  [1, '1'],
  [-2.5, '-2.5'],
  [1, Decimal.from('1.00')],
  [0.5, Decimal.from('0.50')],
  [1, 1n],
  [2n ** 60n, Decimal.from(2n ** 60n)],
  [2n ** 60n, String(2n ** 60n)],
  [true, 'true'],
])('%o and %o are never two groups', async (...ids) => {
  for (const step of Object.values(STEPS))
    await expect(grouping(step, ids)).rejects.toThrow(/id: is .*equal keys would be kept apart/)
})

test.each([
  [[1, 0.1, 2n ** 60n, Decimal.from('0.12345678901234567891'), 'none', '', '1.2.3', '2024-01-01', null, true]],
  [[1n, 2n ** 60n, 'none']],
  [['1', '007', 'a', 'true']],
])('keys that spell no other may be mixed', async (ids) => {
  for (const step of Object.values(STEPS)) expect(await grouping(step, ids)).toHaveLength(ids.length)
})

test('merged sources give one group once their ids have one type', async () => {
  const files = { 'a.jsonl': lines({ id: 1 }), 'b.csv': 'id\n1\n' }
  const typed = (t: any) => t.source('a', rowsLike({ id: 'int' })).merge(t.source('b', rowsLike({ id: decimal(5, 2) })))
  for (const merged of [typed, (t: any) => t.source('a').merge(t.source('b'))]) {
    await expect(resultOf((t) => STEPS.total(merged(t)).to('out'), files)).rejects.toThrow('with a schema or convert')
    const converted = (t: any) => STEPS.total(merged(t).convert({ id: 'integer' })).to('out')
    expect(await resultOf(converted, files)).toEqual([{ id: 1, n: 2 }])
  }
})

test.each(
  Object.entries({
    total: STEPS.total,
    'total by two fields': (rows: any) =>
      rows
        .groupBy('n', 'id')
        .aggregate('step', { count: agg.count() })
        .map(({ id, n }: any) => ({ id, n })),
    table: (rows: any) => rows.toTable('step', { key: 'id' }),
  }),
)(
  'live, a %s sets "1" aside, also after a restart, so that it overwrites nothing under the sink key of 1',
  async (_, step) => {
    const { job, out } = await drive((t) => step(t.source('in')).to('out'))
    await job.input('in').send({ id: 1, n: 1 })
    await job.crash()
    await job.input('in').send({ id: '1', n: 5 })
    expect(job.input('in').bad()).toMatchObject([{ reason: expect.stringContaining('has been a number') }])
    expect(out.rows()).toEqual([{ id: 1, n: 1 }])
  },
)
