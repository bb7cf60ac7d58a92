import { join } from 'node:path'
import { agg, csv, hopping, json, jsonLines, topology, tumbling } from 'tidemark'
import { testDriver } from 'tidemark/testing'
import { describe, expect, test } from 'vitest'
import { viewOf } from '../../services/cli/terminal/print-plan.js'
import { planOf } from '../../services/engine/builder/topology.js'
import {
  avroLong,
  container,
  copying,
  lines,
  newFolder,
  record,
  replayed,
  resultOf,
  rowsLike,
  timestamp,
} from './support.js'

const [MILLIS, MICROS, NANOS] = ['millis', 'micros', 'nanos'].map(timestamp)
const NOON = Date.UTC(2025, 5, 9, 12)
const at = (text: string) => ({ 'in.jsonl': lines({ at: text }) })

describe('units', () => {
  test.each([
    [MICROS, MILLIS, '2025-06-09T12:00:00.250Z'],
    [MILLIS, NANOS, '2025-06-09T12:00:00.250000000Z'],
    [NANOS, ['null', MICROS], '2025-06-09T12:00:00.250000Z'],
    [MICROS, 'string', '2025-06-09T12:00:00.250000Z'],
  ])('%j is converted into %j', async (from, to, expected) => {
    expect(
      await resultOf(copying(rowsLike({ at: from }), rowsLike({ at: to })), at('2025-06-09T12:00:00.25Z')),
    ).toEqual([{ at: expected }])
  })

  test('digits that the sink has no room for are refused with their place, unless it truncates', async () => {
    const [from, to, input] = [rowsLike({ at: MICROS }), rowsLike({ at: MILLIS }), at('1969-12-31T23:59:59.999999Z')]
    await expect(resultOf(copying(from, to), input)).rejects.toThrow(/in.jsonl, line 1.*at: .*finer.*truncateTimes/)
    const truncating = (t) => t.source('in', from).to('out', to, { format: jsonLines({ truncateTimes: true }) })
    expect(await resultOf(truncating, input)).toEqual([{ at: '1969-12-31T23:59:59.999Z' }])
  })

  test('types pass through lists, maps, joins, windows and aggregates', async () => {
    const nested = (unit) => ({ k: 'string', at: unit, log: { type: 'array', items: { type: 'map', values: unit } } })
    const Out = rowsLike({ windowStart: MICROS, latest: MILLIS, same: record('Same', nested(MILLIS)) })
    const define = (t) => {
      const rows = t.source('in', rowsLike(nested(MICROS)), { time: 'at' })
      rows
        .join('self', rows, { on: 'k', as: 'other', within: ['0s', '0s'] })
        .groupBy()
        .window(tumbling('1h'))
        .aggregate('hourly', { latest: agg.max('at'), same: agg.last('other') })
        .to('out', Out)
    }
    const row = { k: 'a', at: '2025-06-09T12:30:00.000Z', log: [{ seen: '2001-02-03T04:05:06.007Z' }] }
    expect(await resultOf(define, { 'in.jsonl': lines(row) })).toEqual([
      { windowStart: '2025-06-09T12:00:00.000000Z', latest: row.at, same: row },
    ])
  })

  test('a merge, a reshape and a convert each give one unit, live too', async () => {
    const driver = await testDriver(
      topology('units', (t) => {
        const [coarse, fine] = [
          t.source('coarse', rowsLike({ at: MILLIS })),
          t.source('fine', rowsLike({ at: MICROS })),
        ]
        coarse
          .merge(fine)
          .map((row) => ({ ...row }))
          .to('merged')
        fine.reshape(rowsLike({ at: MILLIS })).to('reshaped')
        fine.convert({ at: 'timestamp' }).to('converted')
      }),
    )
    await driver.input('coarse').send({ at: NOON })
    await driver.input('fine').send({ at: NOON * 1000 })
    expect(driver.output('merged').rows()).toEqual([{ at: NOON * 1000 }, { at: NOON * 1000 }])
    expect([driver.output('reshaped').rows(), driver.output('converted').rows()]).toEqual([
      [{ at: NOON }],
      [{ at: NOON }],
    ])
  })

  test('after a function, a count that is plainly in another unit is refused', async () => {
    const mapped = (from, to) => (t) =>
      t
        .source('in', rowsLike({ at: from }), { time: 'at' })
        .map((row) => ({ when: row.at }))
        .to('out', rowsLike({ when: to }))
    await expect(resultOf(mapped(MICROS, MILLIS), at('2025-06-09'))).rejects.toThrow(
      /when: .*outside the years 1 to 9999/,
    )
    await expect(resultOf(mapped(MILLIS, MICROS), at('2025-06-09'))).rejects.toThrow(
      /when: .*is in millis.*micros are wanted/,
    )
    expect(await resultOf(mapped(MICROS, MICROS), at('1970-01-20T12:00Z'))).toEqual([
      { when: '1970-01-20T12:00:00.000000Z' },
    ])
  })

  test('Avro files with no schema keep their times, each in its own unit, also past a keyed step', async () => {
    const file = (unit, count) => container(record('Row', { at: unit }), avroLong(count))
    const files = {
      'in.1.avro': file(MILLIS, NOON),
      'in.2.avro': file(MICROS, NOON * 1000 + 1),
      'in.3.avro': file(MICROS, 253402300799000000n),
    }
    const spelt = ['2025-06-09T12:00:00.000000Z', '2025-06-09T12:00:00.000001Z', '9999-12-31T23:59:59.000000Z']
    expect(await resultOf(copying(), files)).toEqual(spelt.map((time) => ({ at: time })))
    const collecting = (t) =>
      t
        .source('in', { time: 'at' })
        .groupBy()
        .aggregate('all', { times: agg.collect('at') })
        .to('out')
    expect(await resultOf(collecting, files)).toEqual([{ times: spelt }])
    await expect(resultOf(copying(rowsLike({ at: MICROS })), files)).rejects.toThrow(
      /in.3.avro, record 1, field at.*"tsType": "bigint"/,
    )
  })

  test.each([
    ['io.debezium.time.MicroTimestamp', 'long', NOON * 1000, '2025-06-09T12:00:00.000000Z'],
    ['io.debezium.time.Timestamp', 'long', NOON, '2025-06-09T12:00:00.000Z'],
    ['io.debezium.time.MicroTime', 'long', 3_600_000_001, '01:00:00.000001'],
    ['org.apache.kafka.connect.data.Date', 'int', 20_248, '2025-06-09'],
  ])('%s is known by its name', async (name, type, count, expected) => {
    expect(
      await resultOf(copying(rowsLike({ at: { type, 'connect.name': name } })), { 'in.jsonl': lines({ at: count }) }),
    ).toEqual([{ at: expected }])
  })

  test("a writer's Connect type is converted into the source's own", async () => {
    const input = {
      'in.avro': container(
        record('Row', { at: { type: 'long', 'connect.name': 'io.debezium.time.MicroTimestamp' } }),
        avroLong(NOON * 1000),
      ),
    }
    const Local = rowsLike({ at: { type: 'long', logicalType: 'local-timestamp-millis' } })
    expect(await resultOf(copying(Local), input)).toEqual([{ at: '2025-06-09T12:00:00.000' }])
  })

  const Timed = rowsLike({ at: MILLIS, n: 'int' })
  const daily = (schema, format?) => (t) =>
    t
      .source('in', ...(schema ? [schema] : []), { time: 'at', format })
      .groupBy()
      .window(tumbling('1d'))
      .aggregate('days', { n: agg.count() })
      .to('out')
  describe.each([
    ['seconds', NOON / 1000 + 1],
    ['yyyymmdd', 20250609],
    ['micros', NOON * 1000],
  ] as const)('a column of %s', (epochUnit, count) => {
    const files = {
      csv: `at,n\n${count},1\n`,
      jsonl: lines({ at: count, n: 1 }),
      xml: `<rows><row><at>${count}</at><n>1</n></row></rows>`,
    }
    test.each(
      Object.entries(files).flatMap((file) => [
        [...file, Timed],
        [...file, undefined],
      ]) as any[],
    )('in %s is refused with the option that reads it (%#)', async (extension, content, schema) => {
      const input = { [`in.${extension}`]: content }
      await expect(resultOf(daily(schema), input)).rejects.toThrow(
        new RegExp(`in.${extension}.* at: .*epochUnit to '${epochUnit}'`),
      )
      expect(await resultOf(daily(schema, csv({ epochUnit })), input)).toMatchObject([
        { windowStart: '2025-06-09T00:00:00.000Z' },
      ])
    })
  })

  test('made-up times may grow through the counts that would look like dates or seconds', async () => {
    const rows = await resultOf(daily(undefined), {
      'in.jsonl': lines({ at: 5 }, { at: 20250609 }, { at: NOON / 1000 }),
    })
    expect(rows.map(({ n }) => n)).toEqual([2, 1])
  })

  test("an event time with no schema is read in its format's zone", async () => {
    const rows = await resultOf(daily(undefined, [json(), csv({ zone: 'Asia/Tokyo', dateOrder: 'day-first' })]), {
      'in.csv': 'at,n\n09/06/2025 08:00,1\n',
    })
    expect(rows[0].windowStart).toBe('2025-06-08T00:00:00.000Z')
  })

  test('the plan shows the types', () => {
    const plan = planOf(
      topology('shown', (t) =>
        t
          .source('in', rowsLike({ at: MICROS, tags: ['null', { type: 'array', items: 'string' }] }), { time: 'at' })
          .groupBy()
          .window(tumbling('1m'))
          .aggregate('last', { at: agg.last('at'), n: agg.count() })
          .map((row) => row)
          .to('out'),
      ),
    )
    expect(viewOf(plan, { appId: 'a', inputs: {}, outputs: {} } as any).types).toEqual({
      'source:in': '{ at: timestamp-micros, tags: list<text>? }',
      last: '{ windowStart: timestamp-millis, windowEnd: timestamp-millis, at: timestamp-micros, n: integer }',
      'map#1': 'unknown',
      'sink:out': 'unknown',
    })
  })
})

describe.each([
  ['with a schema', [rowsLike({ k: 'string', at: NANOS, v: 'int' })]],
  ['with none', []],
])('nanoseconds %s', (_, schema) => {
  const row = (nanos: number, v: number) => ({
    k: 'a',
    at: `2025-06-09T12:00:59.999999${String(nanos).padStart(3, '0')}Z`,
    v,
  })

  test('order records, and stay in their window', async () => {
    const define = (t) =>
      t
        .source('in', ...schema, { time: 'at' })
        .groupBy()
        .window(tumbling('1m'))
        .aggregate('all', { first: agg.first('v'), all: agg.collect('v') })
        .to('out')
    expect(await resultOf(define, { 'in.jsonl': lines(row(999, 3), row(2, 2), row(1, 1)) })).toMatchObject([
      { windowStart: '2025-06-09T12:00:00.000Z', first: 1, all: [1, 2, 3] },
    ])
  })

  test.each([
    ['include', [null, 1, 1, 2]],
    ['exclude', [null, null, 1, 1]],
  ])('decide an as-of join whose ties %s, also after another step', async (ties, expected) => {
    const define = (t) => {
      const table = t.table('versions', ...schema, { time: 'at', key: 'k' })
      t.source('in', ...schema, { time: 'at' })
        .groupBy('v')
        .dedupe('once')
        .leftJoin('as-of', table, { on: 'k', as: 'seen', ties })
        .map(({ v, seen }) => ({ v, seen: seen?.v ?? null }))
        .to('out')
    }
    const rows = await resultOf(define, {
      'versions.jsonl': lines(row(30, 2), row(10, 1)),
      'in.jsonl': lines(row(9, 0), row(10, 1), row(29, 2), row(30, 3)),
    })
    expect(rows.sort((a, b) => a.v - b.v).map(({ seen }) => seen)).toEqual(expected)
  })
})

describe('windows with an offset or a zone', () => {
  const boundsOf = async (window, ...times: string[]) => {
    const define = (t) =>
      t.source('in', { time: 'at' }).groupBy().window(window).aggregate('n', { n: agg.count() }).to('out')
    const rows = await resultOf(define, { 'in.jsonl': lines(...times.map((time) => ({ at: time }))) })
    return rows.map(({ windowStart, windowEnd, n }) => `${windowStart.slice(5, 16)} ${windowEnd.slice(5, 16)} ${n}`)
  }
  const zone = 'Europe/Berlin'

  test.each([
    [
      'an offset day',
      tumbling('1d', { offset: '5h' }),
      ['2025-06-09T04:59Z', '2025-06-09T05:00Z'],
      ['06-08T05:00 06-09T05:00 1', '06-09T05:00 06-10T05:00 1'],
    ],
    [
      'offset hops',
      hopping('1h', '30m', { offset: '-5m' }),
      ['2025-06-09T12:00Z'],
      ['06-09T11:25 06-09T12:25 1', '06-09T11:55 06-09T12:55 1'],
    ],
    ['an offset month', tumbling('1mo', { zone, offset: '6h' }), ['2025-04-01T03:00Z'], ['03-01T05:00 04-01T04:00 1']],
    [
      'hours in Nepal',
      tumbling('1h', { zone: 'Asia/Kathmandu' }),
      ['2025-06-09T12:14Z', '2025-06-09T11:15Z'],
      ['06-09T11:15 06-09T12:15 2'],
    ],
    [
      'an hour that repeats',
      tumbling('1h', { zone }),
      ['2025-10-26T00:30Z', '2025-10-26T01:30Z'],
      ['10-26T00:00 10-26T01:00 1', '10-26T01:00 10-26T02:00 1'],
    ],
    [
      'shifts over a change',
      tumbling('6h', { zone }),
      ['2025-03-30T00:30Z', '2025-03-30T03:30Z'],
      ['03-29T23:00 03-30T04:00 2'],
    ],
    [
      'a bound that is skipped',
      tumbling('2h', { zone }),
      ['2025-03-30T00:30Z', '2025-03-30T01:30Z'],
      ['03-29T23:00 03-30T01:00 1', '03-30T01:00 03-30T02:00 1'],
    ],
    [
      'local days that hop',
      hopping('2d', '1d', { zone }),
      ['2025-03-30T12:00Z'],
      ['03-28T23:00 03-30T22:00 1', '03-29T23:00 03-31T22:00 1'],
    ],
  ])('%s', async (_, window, times, expected) => {
    expect(await boundsOf(window, ...times)).toEqual(expected)
  })

  test('a length that fits no day is refused', () => {
    expect(() => tumbling('7h', { zone })).toThrow(/evenly through the day/)
  })
})

test.each([
  [
    timestamp('millis'),
    '2024-03-04T13:30:00.000Z',
    1000,
    /at: .*is in millis, to judge by its type before the function/,
  ],
  [
    { type: 'int', logicalType: 'date' },
    '2024-03-04',
    86_400e6,
    /at: .*is in days, to judge by its type before the function/,
  ],
])('a time that a function hands on as it is does not land in 1970 (%#)', async (type, text, factor, refusal) => {
  const define = (by: number) => (t) =>
    t
      .source('in', rowsLike({ at: type }))
      .map(({ at }) => ({ at: at * by }))
      .to('out', rowsLike({ at: timestamp('micros') }))
  await expect(resultOf(define(1), { 'in.csv': `at\n${text}\n` })).rejects.toThrow(refusal)
  expect((await resultOf(define(factor), { 'in.csv': `at\n${text}\n` }))[0].at).toMatch(/^2024-03-04T/)
})

test('a slice is refused where a sink would have the whole of a table with no time', async () => {
  const files = { 'shops.jsonl': '{"id":1}\n', 'in.jsonl': '{"id":1,"ts":5}\n{"id":1,"ts":50}\n' }
  const job = (t: any) => {
    const shops = t.table('shops', { key: 'id' })
    shops.to('out')
    t.source('in', { time: 'ts' }).join('shop', shops, { on: 'id', as: 'shop' }).to('joined')
  }
  const out = { out: join(newFolder(), 'out.csv'), joined: join(newFolder(), 'joined.csv') }
  await expect(replayed(job, files, { until: 10, out })).rejects.toThrow(
    'the sink "out" has only rows of tables with none',
  )
  const { report } = await replayed(job, files, { until: 10, out: { ...out, out: '/dev/null' } })
  expect(report.sinks.find(({ name }) => name === 'joined')?.written).toBe(1)
  await expect(
    replayed((t) => t.table('shops', { key: 'id' }).to('out'), { 'shops.jsonl': '' }, { from: 1 }),
  ).rejects.toThrow('source "shops" has none')
})
